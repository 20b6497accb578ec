"""The north wall shows the policy's hidden units, and the level can switch them off.

A unit goes off when a script sets the input of its gate doll. The shutter only follows that input.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import doomformer as df
from demos.brainlevel.arena import CENTRE, NORTH_WALL
from doomformer import Edge, acs

SITE = "L0.h"
GATES = f"{SITE}.controls"
PITCH, _WIDTH, _SILL, _LINTEL = 32, 28, 8, 88
_SHUTTER_SPEED = 32
NORTH, SOUTH = 1, 3
"""Among the edges of a box."""

TRIGGERS = {
    "near": df.sense.Sensor("near", lambda around: around.target(seen=False).distance < 160),
    "ahead": df.sense.Sensor(
        "ahead", lambda around: ((t := around.target(seen=False)).tid != 0) & (t.bearing * t.bearing <= 9)
    ),
}


def at_tic(tic: int) -> df.sense.Sensor:
    """The level's own clock, counting decisions from 0."""

    def read(around: df.sense.Surroundings) -> acs.Value:
        clock = around.world.variable()
        around.script.set(clock, clock + 1)
        return clock > tic

    return df.sense.Sensor("due", read)


def with_gates(net: df.Net) -> df.Patched:
    return df.Patched.able_to(net, SITE)


def units_off(decision: df.Decision) -> list[int]:
    """A patched net's input begins with its gates."""
    return [unit for unit in range(decision.values[SITE].size) if decision.inputs[unit]]


def niche_x(unit: int, units: int) -> int:
    """Its middle."""
    return CENTRE[0] + (2 * unit + 1 - units) * PITCH // 2


@dataclass(frozen=True)
class Wall:
    """A niche for each unit, lit by its activity. It needs a net `with_gates` if anything is to go off."""

    lesion: Sequence[int] = ()
    when: df.sense.Sensor | None = None
    """The lesion comes the first time that this is not 0, and stays."""
    shootable: df.sense.Sensor | None = None
    """While this is not 0, a shot into a niche switches its unit off."""

    def __call__(self, world: df.World) -> None:
        units = world.taps.find(SITE).dolls.size
        if strays := [unit for unit in self.lesion if unit not in range(units)]:
            raise df.InputError(f"there is no unit {strays[0]}; choose from 0 to {units - 1}")
        hit = self._hit(world) if self.shootable else None
        for unit in range(units):
            _niche(world, unit, niche_x(unit, units), hit)
        if self.when:
            script = world.every_tic()
            with script.if_(self.when.measure(df.sense.Surroundings(world, script))):
                for unit in self.lesion:
                    world.write(script, GATES, 1, unit)

    def _hit(self, world: df.World) -> acs.Script:
        assert self.shootable
        script = world.scripts.script(args=1)
        with script.if_(self.shootable.measure(df.sense.Surroundings(world, script))):
            world.write(script, GATES, 1, script.args[0])
        return script


def _niche(world: df.World, unit: int, x: int, hit: acs.Script | None) -> None:
    west, east, name = x - _WIDTH // 2, x + _WIDTH // 2, f"unit {unit}"
    looks = {"floor": _SILL, "ceiling": _LINTEL, "floor_texture": "FLAT23", "ceiling_texture": "FLAT23"}

    def layer(near: int, far: int, name: str | None, edges: dict[int, Edge], wall: str) -> int:
        box = west, NORTH_WALL + near, east, NORTH_WALL + far
        sector = world.room(box, name, wall=wall, light=224, **looks)  # type: ignore[arg-type]
        world.paint(box, sector, edges)
        return sector.tag

    mouth = Edge(texture="STONE2", line={"dontpegtop": True})
    if hit:
        line = {**mouth.line, "impact": True, "repeatspecial": True}
        mouth = replace(
            mouth, special=acs.Special.ACS_EXECUTE_WITH_RESULT, args=(hit.number, unit), line=line
        )
    layer(0, 2, None, {SOUTH: mouth}, "SHAWN2")
    shutter = layer(2, 4, f"shutter {unit}", {}, "DOORRED")
    layer(4, 8, name, {NORTH: world.panel(str(unit), _WIDTH, _LINTEL - _SILL)}, "SHAWN2")
    world.on((SITE, unit), df.Light(name, dark=128, span=(0, 6)))
    if GATES in world.netlist.inputs:
        close = df.Run(on=lambda script: script.special(acs.Special.DOOR_CLOSE, shutter, _SHUTTER_SPEED))
        world.on((GATES, unit), close)
