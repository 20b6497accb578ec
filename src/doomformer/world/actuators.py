"""What an agent can do. Each acts in the tics in which its action wins, and they are `df.act`."""

from dataclasses import dataclass

from doomformer.errors import InputError
from doomformer.wad import acs
from doomformer.wad.specials import Special
from doomformer.world import weapons
from doomformer.world.actions import Statements
from doomformer.world.fixtures import DOOR_SPEED, Doorway
from doomformer.world.things import PLAYER_TID
from doomformer.world.world import World


@dataclass(frozen=True)
class Actuator:
    def rest(self, world: World, script: acs.Script) -> None:
        """Statements for every tic, before the winner acts."""

    def act(self, world: World, script: acs.Script) -> None:
        """Statements for a tic in which it has won."""


@dataclass(frozen=True)
class Wait(Actuator):
    pass


@dataclass(frozen=True)
class Turn(Actuator):
    """Degrees to the left."""

    degrees: float

    def __post_init__(self) -> None:
        if not -180 <= self.degrees <= 180:
            raise InputError(f"a turn of {self.degrees} degrees is too far; keep within ±180")

    def act(self, world: World, script: acs.Script) -> None:
        script.do(acs.set_actor_angle(PLAYER_TID, _heading(self.degrees)))


@dataclass(frozen=True)
class Move(Actuator):
    """Units a tic, at `angle` degrees to the left of the way he faces. Running is about 16."""

    speed: float = 8
    angle: float = 0

    def __post_init__(self) -> None:
        if not (abs(self.speed) <= 30 and abs(self.angle) <= 360):
            raise InputError("a move takes up to 30 units a tic and an angle within ±360; give less")

    def rest(self, world: World, script: acs.Script) -> None:
        script.do(acs.set_actor_velocity(PLAYER_TID, 0, 0, acs.get_actor_velocity_z(PLAYER_TID), 0, 1))

    def act(self, world: World, script: acs.Script) -> None:
        x, y = (
            acs.fixed_mul(part(_heading(self.angle)), acs.fixed(self.speed)) for part in (acs.cos, acs.sin)
        )
        script.do(acs.set_actor_velocity(PLAYER_TID, x, y, 0, 1, 1))


@dataclass(frozen=True)
class Fire(Actuator):
    """Holds the trigger of a "pistol", "shotgun" or "chaingun". He starts with it, and with `rounds` more."""

    weapon: str = "chaingun"
    rounds: int = 200

    def __post_init__(self) -> None:
        if self.weapon not in weapons.WEAPONS:
            raise InputError(f"an agent cannot fire {self.weapon!r}; choose {', '.join(weapons.WEAPONS)}")

    def rest(self, world: World, script: acs.Script) -> None:
        world.lumps["DECORATE"] = weapons.DECORATE
        weapon = weapons.WEAPONS[self.weapon]
        script.do(acs.take_inventory(weapons.TRIGGER, 1))
        with script.if_(acs.check_inventory(weapon.name) == 0):
            script.do(acs.give_inventory(weapon.name, 1))
            script.do(acs.give_inventory(weapon.ammo, self.rounds))
            script.do(acs.set_weapon(weapon.name))

    def act(self, world: World, script: acs.Script) -> None:
        script.do(acs.set_weapon(weapons.WEAPONS[self.weapon].name))
        script.do(acs.give_inventory(weapons.TRIGGER, 1))


@dataclass(frozen=True)
class Open(Actuator):
    """Opens a door of the world, which then stays open."""

    door: str

    def act(self, world: World, script: acs.Script) -> None:
        script.special(Special.DOOR_OPEN, world.site.named(self.door, Doorway, "door").sector.tag, DOOR_SPEED)


@dataclass(frozen=True)
class Script(Actuator):
    """Your own ACS, with the marine as activator."""

    statements: Statements

    def act(self, world: World, script: acs.Script) -> None:
        self.statements(own := world.scripts.script())  # so that a delay in it holds up nothing else
        script.special(Special.ACS_EXECUTE_WITH_RESULT, own.number)


def _heading(degrees: float) -> acs.Expr:
    return (acs.get_actor_angle(PLAYER_TID) + acs.fixed(degrees / 360)) & (acs.fixed(1) - 1)
