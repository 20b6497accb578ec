"""What an agent can know of its world. It is `df.sense`.

Scripts measure. Where a net reads a sensor's `bands` or `flags`, dolls work those out from the measurement.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from doomformer.arrays import Ints, integers, whole
from doomformer.backend.site import Box
from doomformer.errors import InputError
from doomformer.wad import acs
from doomformer.world.things import PLAYER_TID
from doomformer.world.world import World

FAR = 2047
"""The distance of a monster that is farther than this, or is not there."""
_TURN = acs.fixed(1)
_KILLED_MONSTERS = 8


class Target(NamedTuple):
    tid: acs.Variable
    """0 if there is none."""
    distance: acs.Variable
    bearing: acs.Variable


class Surroundings:
    """What a sensor reads from. It may add statements to `script`, which runs in every tic."""

    def __init__(self, world: World, script: acs.Script) -> None:
        self.world, self.script = world, script

    def distance_to(self, x: acs.Value, y: acs.Value) -> acs.Expr:
        """In units, from the marine to a point in fixed point."""
        return acs.vector_length(x - acs.get_actor_x(PLAYER_TID), y - acs.get_actor_y(PLAYER_TID)) >> 16

    def bearing_of(self, x: acs.Value, y: acs.Value) -> acs.Expr:
        """In whole degrees to his left, from -180 to 180."""
        way = acs.vector_angle(x - acs.get_actor_x(PLAYER_TID), y - acs.get_actor_y(PLAYER_TID))
        from_behind = (way - acs.get_actor_angle(PLAYER_TID) + _TURN // 2) & (_TURN - 1)
        return ((from_behind * 360 + _TURN // 2) >> 16) - 180

    def each_monster(self, statements: Callable[[acs.Variable], object]) -> None:
        """Run statements for the TID of each one that lives."""
        with self.script.count(len(self._monsters)) as index:
            tid = self.script.local(self._monsters[index])
            with self.script.if_(acs.get_actor_property(tid, acs.APROP_HEALTH) > 0):
                statements(tid)

    def target(self, seen: bool) -> Target:
        """The nearest living monster, or the nearest that is `seen`. Each is looked for once a tic."""
        if seen not in self._targets:
            script = self.script
            self._targets[seen] = Target(script.local(0), script.local(FAR), script.local(0))
            self.each_monster(partial(self._consider, self._targets[seen], seen))
        return self._targets[seen]

    def _consider(self, best: Target, seen: bool, tid: acs.Variable) -> None:
        script, place = self.script, (acs.get_actor_x(tid), acs.get_actor_y(tid))
        distance = script.local(self.distance_to(*place))
        with script.if_(distance < best.distance), script.if_(_sees(tid) if seen else 1):
            for variable, value in zip(best, (tid, distance, self.bearing_of(*place)), strict=True):
                script.set(variable, value)

    @cached_property
    def _monsters(self) -> acs.Array:
        return self.world.scripts.array(self.world.monsters)

    @cached_property
    def _targets(self) -> dict[bool, Target]:
        return {}


class Stairs(NamedTuple):
    """A function of a measurement: `values[k]`, where k is how many of the rising `edges` it reaches."""

    source: "Sensor"
    edges: Ints
    values: Ints

    def of(self, measurement: int) -> int:
        return int(self.values[np.searchsorted(self.edges, measurement, "right")])


@dataclass(frozen=True, eq=False)
class _Derived:
    """The `read` of bands and flags. Only a world's own scripts call it, since a net's dolls use `stairs`."""

    stairs: Stairs

    def __call__(self, around: Surroundings) -> acs.Value:
        source, edges, values = self.stairs
        measured, total = source.measure(around), around.script.local(int(values[0]))
        for edge, rise in zip(edges.tolist(), np.diff(values).tolist(), strict=True):
            around.script.set(total, total + (measured >= edge) * rise)
        return total


@dataclass(frozen=True)
class Sensor:
    """A whole number that the level measures in every tic. It stops at `lo` and `hi`."""

    name: str
    read: Callable[[Surroundings], acs.Value]
    lo: int = 0
    hi: int = 1

    def __post_init__(self) -> None:
        whole(self.hi, f"the highest {self.name}", whole(self.lo, "lo", -(2**30), 2**30), 2**30)

    @property
    def levels(self) -> int:
        return self.hi - self.lo + 1

    @property
    def stairs(self) -> Stairs | None:
        """How bands or a flag follow from a measurement. A sensor that is itself measured has none."""
        if not isinstance(self.read, _Derived):
            return None
        return self.read.stairs._replace(values=self.read.stairs.values.clip(self.lo, self.hi))

    def measure(self, around: Surroundings) -> acs.Variable:
        script = around.script
        value = script.local(self.read(around))
        for beyond, end in (value < self.lo, self.lo), (value > self.hi, self.hi):
            with script.if_(beyond):
                script.set(value, end)
        return value

    def bands(self, *edges: int) -> "Sensor":
        """How many of these edges the value reaches: 0 below the first, and so on."""
        marks = integers(edges, f"the edges of {self.name}").tolist()
        if not marks or any(a >= b for a, b in pairwise([self.lo, *marks, self.hi + 1])):
            raise InputError(f"{self.name} goes from {self.lo} to {self.hi}; give rising edges within that")
        return self._derived(self.name, marks, np.arange(len(marks) + 1))

    def flags(self) -> list["Sensor"]:
        """A sensor for each value, which is 1 while this one has it."""
        whole(self.levels, f"the number of flags for {self.name} (take its `bands` first)", 1, 256)
        return [
            self._derived(f"{self.name} {level}", [level, level + 1], np.array([0, 1, 0]))
            for level in range(self.lo, self.hi + 1)
        ]

    def _derived(self, name: str, edges: list[int], values: Ints) -> "Sensor":
        stairs = Stairs(self, np.array(edges), values)
        if earlier := self.stairs:
            stairs = earlier._replace(values=np.array([stairs.of(value) for value in earlier.values]))
        return Sensor(name, _Derived(stairs), 0, int(values.max()))


def bearing(seen: bool = False) -> Sensor:
    """Degrees to the left at which the nearest monster stands, or the nearest `seen`. 0 if there is none."""
    return Sensor("bearing", lambda around: around.target(seen).bearing, -180, 180)


def distance(seen: bool = False) -> Sensor:
    """Units to that monster, or FAR."""
    return Sensor("distance", lambda around: around.target(seen).distance, 0, FAR)


def sight() -> Sensor:
    """Whether no wall stands between him and the nearest monster, whichever way he faces."""

    def read(around: Surroundings) -> acs.Value:
        tid = around.target(seen=False).tid
        return (tid != 0) & _sees(tid)

    return Sensor("sight", read)


def monsters() -> Sensor:
    """How many are alive."""

    def read(around: Surroundings) -> acs.Value:
        alive = around.script.local(0)
        around.each_monster(lambda _: around.script.set(alive, alive + 1))
        return alive

    return Sensor("monsters", read, 0, 255)


def kills() -> Sensor:
    """Monsters that have died since the level began."""
    return Sensor("kills", lambda _: acs.get_level_info(_KILLED_MONSTERS), 0, 2**30)


def health() -> Sensor:
    return Sensor("health", lambda _: acs.get_actor_property(PLAYER_TID, acs.APROP_HEALTH), 0, 200)


def ammo(kind: str = "bullets") -> Sensor:
    """Of "bullets" or "shells"."""
    if (item := {"bullets": "Clip", "shells": "Shell"}.get(kind)) is None:
        raise InputError(f"there is no ammunition {kind!r}; choose bullets or shells")
    return Sensor("ammo", lambda _: acs.check_inventory(item), 0, 400)


def x() -> Sensor:
    return Sensor("x", lambda _: acs.get_actor_x(PLAYER_TID) >> 16, -(2**15), 2**15 - 1)


def y() -> Sensor:
    return Sensor("y", lambda _: acs.get_actor_y(PLAYER_TID) >> 16, -(2**15), 2**15 - 1)


def facing() -> Sensor:
    """Degrees anticlockwise from east."""
    return Sensor("facing", lambda _: acs.get_actor_angle(PLAYER_TID) * 360 >> 16, 0, 359)


def inside(box: Box, name: str = "inside") -> Sensor:
    """Whether he is in a box, such as a room's."""
    return Sensor(name, lambda around: around.world.inside(box))


def _sees(tid: acs.Value) -> acs.Expr:
    return acs.check_sight(PLAYER_TID, tid)
