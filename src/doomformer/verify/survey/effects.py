"""What a line's or a script's special can do to the circuit. One that is not listed here is a finding."""

from collections.abc import Sequence
from dataclasses import dataclass

from doomformer.wad.specials import Special as S

Known = frozenset[int] | None
"""All that a value can be, or None if it could be anything."""

CALLS = {S.ACS_EXECUTE, S.ACS_EXECUTE_ALWAYS, S.ACS_EXECUTE_WITH_RESULT}
LIGHTS = {S.LIGHT_RAISE_BY_VALUE, S.LIGHT_LOWER_BY_VALUE, S.LIGHT_CHANGE_TO_VALUE, S.LIGHT_FADE}
INTERRUPTS = {
    *(S.TELEPORT, S.TELEPORT_NO_FOG, S.THING_MOVE),
    *(S.THING_PROJECTILE, S.THING_SPAWN, S.THING_SPAWN_NO_FOG),
}
"""On a doll's way, these cancel the other lines of the same step."""
_HARMLESS = {
    *(S.LINE_HORIZON, S.ACS_TERMINATE, S.NOISE_ALERT, S.THING_SET_TRANSLATION, S.SET_PLAYER_PROPERTY),
    *(S.SECTOR_SET_COLOR, S.CHANGE_CAMERA, S.EXIT_NORMAL, S.HEAL_THING),
}
_THRUSTS = {S.THRUST_THING: 3}
_ALTERS = dict.fromkeys(
    (
        *(S.THING_STOP, S.THING_DAMAGE, S.THING_MOVE, S.THRUST_THING_Z, S.THING_ACTIVATE),
        *(S.THING_DEACTIVATE, S.THING_REMOVE, S.THING_DESTROY, S.THING_CHANGE_TID, S.THING_HATE),
    ),
    0,
)
"""With the place of the TID among the arguments."""
_GIVES_TID = {S.THING_CHANGE_TID: 1, S.THING_SPAWN: 3, S.THING_SPAWN_NO_FOG: 3}
MOVERS = {special for special in S if special.name.startswith(("DOOR_", "FLOOR_", "CEILING_"))} - {
    S.FLOOR_TRANSFER_TRIGGER
}
"""With no tag these act on the sector behind their line. The others then act on all that have no tag."""
_RESHAPES = {
    **dict.fromkeys((*MOVERS, S.FLOOR_TRANSFER_TRIGGER, S.SCROLL_FLOOR), 1),
    **dict.fromkeys((S.SECTOR_SET_FRICTION, S.SECTOR_SET_CURRENT), 1),
    S.SECTOR_SET_LINK: 2,
}
"""With how many of the first arguments are sectors' tags."""
_KNOWN = {*CALLS, *LIGHTS, *INTERRUPTS, *_HARMLESS, *_THRUSTS, *_ALTERS, *_RESHAPES}


@dataclass(frozen=True)
class Guarded:
    """What nothing but the circuit may touch."""

    dolls: frozenset[int]
    """By TID."""
    inputs: frozenset[int]
    """Those that may be pushed all the same."""
    tags: frozenset[int]
    """Of the sectors that they touch, belts among them."""
    steering: frozenset[int]
    """The tags of planes and controls."""

    def harm_to(self, tids: Known, doll_activates: bool, pushes: bool) -> str | None:
        if tids is None:
            return "acts on a TID that is worked out in the game"
        if 0 in tids and doll_activates:
            return "acts on its activator, which can be a doll"
        if hit := (tids & self.dolls) - (self.inputs if pushes else frozenset()):
            return f"acts on the doll with TID {min(hit)}{', which is no input' if pushes else ''}"
        return None

    def harm(self, special: int, args: Sequence[Known], doll_activates: bool) -> str | None:
        if special not in _KNOWN:
            return f"has special {special}, whose effect is not known"
        action = S(special)
        for tags in args[: _RESHAPES.get(action, 0)]:
            if tags is None or tags & self.tags:
                return f"can change the dolls' sector with {action.name}"
            if tags & self.steering:
                return f"can change a plane or a control with {action.name}"
        if action in (S.TELEPORT, S.TELEPORT_NO_FOG) and doll_activates:
            return "can teleport a doll"
        harms = [
            self.harm_to(args[places[action]], activator, pushes)
            for places, activator, pushes in (
                (_THRUSTS, doll_activates, True),
                (_ALTERS, doll_activates, False),
                (_GIVES_TID, False, False),
            )
            if action in places
        ]
        return next((f"{harm}, with {action.name}" for harm in harms if harm), None)
