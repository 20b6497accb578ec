"""What a value of the net can do to the world. Each action follows its value, on and off."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.wad import acs
from doomformer.wad.plan import Sector
from doomformer.wad.specials import Special
from doomformer.world.fixtures import DOOR_SPEED, BarChart, Doorway, Screen
from doomformer.world.mirrors import Mirror
from doomformer.world.taps import Source, Table
from doomformer.world.things import PLAYER_TID

if TYPE_CHECKING:
    from doomformer.world.world import World

Statements = Callable[[acs.Script], object]
"""Appends to the script that it is given."""
Span = tuple[int, int] | None
_AT_ONCE = 30_000
_HEADROOM = 56


class Action(ABC):
    @abstractmethod
    def attach(self, world: "World", source: Source) -> None:
        """Make the world follow these dolls."""


@dataclass(frozen=True)
class Door(Action):
    """Keeps a door open while the value is `at_least` so much, and shut otherwise."""

    name: str
    at_least: int = 1

    def attach(self, world: "World", source: Source) -> None:
        doorway = world.site.named(self.name, Doorway, "door")
        leaf = doorway.sector
        world.claim(leaf, "door", self.name)
        script = world.every_tic()
        gap = (acs.get_sector_ceiling_z(leaf.tag) >> 16) - leaf.floor
        # A moving door takes no orders, so they are repeated until it is where it should be.
        with script.if_(_reaches(world, source, self.at_least)), script.if_(gap < doorway.opening):
            script.special(Special.DOOR_OPEN, leaf.tag, DOOR_SPEED)
        with script.else_(), script.if_(gap > 0):
            script.special(Special.DOOR_CLOSE, leaf.tag, DOOR_SPEED)


@dataclass(frozen=True)
class Light(Action):
    """A room's light goes from `dark` to `bright` as the value goes over `span`, or else its whole lane."""

    name: str
    dark: int = 96
    bright: int = 255
    span: Span = None

    def attach(self, world: "World", source: Source) -> None:
        room = world.site.named(self.name, Sector, "room")
        world.claim(room, "light", self.name)
        if not (0 <= self.dark <= 255 and 0 <= self.bright <= 255):
            raise InputError(f"the light of {self.name!r} is out of range; give levels from 0 to 255")
        table = _ramp(source, self.span, self.dark, self.bright)
        world.site.change(room, light=int(world.taps.follow(room.tag, source, table)[1]))
        world.mirrors.append(Mirror.of("light", room.tag, source, table))


@dataclass(frozen=True)
class Lift(Action):
    """A room's floor rises by up to `height` as the value goes over `span`."""

    name: str
    height: int = 64
    span: Span = None

    def attach(self, world: "World", source: Source) -> None:
        room = world.site.named(self.name, Sector, "room")
        if room.floor + self.height + _HEADROOM > room.ceiling:
            raise InputError(f"the floor of {self.name!r} would crush the marine; raise the ceiling")
        _lift(world, room, self.name, source, _ramp(source, self.span, room.floor, room.floor + self.height))


@dataclass(frozen=True)
class Bars(Action):
    """Each element of the value raises one bar of a chart. All share one `span`."""

    name: str
    span: Span = None

    def attach(self, world: "World", source: Source) -> None:
        chart = world.site.named(self.name, BarChart, "bar chart")
        _same_size(source, len(chart.bars), self.name)
        for bar, element in zip(chart.bars, source.elements(), strict=True):
            _lift(
                world, bar, self.name, element, _ramp(source, self.span, bar.floor, bar.floor + chart.height)
            )


@dataclass(frozen=True)
class Show(Action):
    """Each element picks the digit or glyph of one cell. A single cell can also show where a one-hot is 1."""

    name: str

    def attach(self, world: "World", source: Source) -> None:
        screen, script = world.site.named(self.name, Screen, "display"), world.every_tic()
        world.claim(screen, "picture", self.name)
        elements = source.elements()
        if len(screen.lines) == 1 < len(elements) and source.lo.min() >= 0 and source.hi.max() <= 1:
            screen.show(script, 0, world.gauge(source, np.arange(len(elements)) + 1) - 1)
            return
        _same_size(source, len(screen.lines), self.name)
        for cell, element in enumerate(elements):
            screen.show(script, cell, world.gauge(element))


@dataclass(frozen=True)
class Shove(Action):
    """Pushes the marine in every tic in which the value is `at_least` so much.

    `angle` is in degrees anticlockwise from east or, if `relative`, from the way he faces. A `force` of 1 is
    about a walk. `up` throws him into the air whenever he is on the ground, and `turn` turns him left.
    """

    angle: float = 0
    force: float = 1
    up: float = 0
    turn: float = 0
    relative: bool = False
    at_least: int = 1

    def attach(self, world: "World", source: Source) -> None:
        if max(abs(self.force), abs(self.up)) > 30:
            raise InputError("a shove's force and `up` go to 30 units a tic; push more gently")
        script, force = world.every_tic(), acs.fixed(self.force)
        with script.if_(_reaches(world, source, self.at_least)):
            if self.turn:
                script.do(
                    acs.set_actor_angle(PLAYER_TID, acs.get_actor_angle(0) + acs.fixed(self.turn / 360))
                )
            way = acs.get_actor_angle(0) * int(self.relative) + acs.fixed(self.angle % 360 / 360)
            x, y = acs.fixed_mul(acs.cos(way), force), acs.fixed_mul(acs.sin(way), force)
            grounded = acs.get_actor_z(0) <= acs.get_actor_floor_z(0)
            script.do(acs.set_actor_velocity(PLAYER_TID, x, y, grounded * acs.fixed(self.up), 1))


@dataclass(frozen=True)
class Run(Action):
    """Your own ACS, with the marine as activator: when the value comes `on`, goes `off`, and `during`."""

    on: Statements | None = None
    off: Statements | None = None
    during: Statements | None = None
    at_least: int = 1

    def attach(self, world: "World", source: Source) -> None:
        world.follow(_reaches(world, source, self.at_least), self.on, self.off, self.during)


def _reaches(world: "World", source: Source, threshold: int) -> acs.Expr:
    if threshold > (most := source.single().hi[0]):
        raise InputError(f"{source.label} is at most {most} and never reaches {threshold}; lower `at_least`")
    return world.gauge(source, table=lambda values: (values >= threshold).astype(np.int64))


def _ramp(source: Source, span: Span, start: int, end: int) -> Table:
    lo, hi = span or (int(source.lo.min()), max(int(source.hi.max()), int(source.lo.min()) + 1))
    if lo >= hi:
        raise InputError(f"the span {span} of {source.label} is empty; give (lowest, highest)")

    def table(values: Ints) -> Ints:
        levels: Ints = start + (values.clip(lo, hi) - lo) * (end - start) // (hi - lo)
        return levels

    return table


def _lift(world: "World", sector: Sector, name: str, source: Source, table: Table) -> None:
    world.claim(sector, "floor", name)
    script, height = world.every_tic(), world.gauge(source, table=table)
    with script.if_(acs.get_sector_floor_z(sector.tag) >> 16 != height):
        script.special(Special.FLOOR_MOVE_TO_VALUE, sector.tag, _AT_ONCE, height)
    world.site.change(sector, floor=int(table(world.netlist.rest[source.dolls] // source.divisor)[0]))
    world.mirrors.append(Mirror.of("floor", sector.tag, source, table))


def _same_size(source: Source, places: int, name: str) -> None:
    if source.dolls.size != places:
        raise InputError(
            f"{name!r} shows {places} values and {source.label} has {source.dolls.size}; match them"
        )
