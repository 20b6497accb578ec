"""A probe's map: a bare arena, a few dolls, and a script that pushes them and logs what it sees."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from doomformer.backend.triggers import Triggers, thrust
from doomformer.engine.game import Game, Setup
from doomformer.files import PathLike, atomic
from doomformer.verify.survey.start import CONVEYOR, FRICTION_BIT, PLAYER_START
from doomformer.wad import acs
from doomformer.wad.container import write_wad
from doomformer.wad.plan import NORTH, Edge, Plan, Sector, rectangle
from doomformer.wad.specials import Special
from doomformer.wad.udmf import Field, TextMap

READY = 6
"""The dolls have their TIDs and stand still after this many tics."""
LAST_LINE = "the probe is over"
PLAYER = 128, -64
ARENA_TAG, DOOR_TAG = 1, 2
BOOTED_FLOOR = "FLAT14"
_WIDTH, _DEPTH = 31_900, 1024

Host = Callable[[Game], Sequence[object]]


class Doll(NamedTuple):
    tid: int
    x: int
    y: int

    @property
    def moved(self) -> acs.Expr:
        """How far east of its start it is, in fixed point."""
        return acs.get_actor_x(self.tid) - acs.fixed(self.x)


class Rig:
    """A probe adds dolls and lines, and then its story: `push`, `tic` and `expect`, in the order of time."""

    def __init__(self) -> None:
        self.mapinfo, self.has_scripts = "nocrouch", True
        self.window = Edge(line={"blockeverything": True})
        self.friction = FRICTION_BIT
        self.floor = Sector(ceiling=256, tag=ARENA_TAG, special=CONVEYOR + FRICTION_BIT)
        self.textmap, self.module = TextMap(), acs.Module()
        self.triggers = Triggers(self.textmap, self.floor)
        self.story = self.module.script(kind=acs.OPEN)
        self.story.delay(READY)
        self.tics = READY
        self.expected: list[object] = []
        self.host: Host | None = None
        self.setup: Setup | None = None
        self._dolls: list[Doll] = []

    def doll(self, x: int = PLAYER[0], y: int | None = None, tid: int | None = None) -> Doll:
        """The next in the order of turns, by default in a row of its own."""
        self._dolls.append(Doll(tid or 100 + len(self._dolls), x, y or 64 + 64 * len(self._dolls)))
        return self._dolls[-1]

    def lines(
        self,
        doll: Doll,
        at: int,
        count: int = 1,
        eastward: bool = True,
        by: Triggers | None = None,
        north: int = 8,
        **fields: Any,
    ) -> None:
        """They fire when the doll has moved by `at`, or else when it falls back from there."""
        south = self.textmap.add("vertex", x=doll.x + at - 0.5, y=np.array([doll.y, doll.y + north]))
        v1, v2 = np.full(count, south + eastward), np.full(count, south + (not eastward))
        (by or self.triggers).lay(v1, v2, repeatspecial=True, firstsideonly=True, **fields)

    def rail(self, doll: Doll, west: int, east: int, tag: int, *more: int) -> None:
        """A sector with these tags that is only a line under the doll, from `west` to `east` of it."""
        belt = replace(self.floor, tag=tag, special=0, extra={"moreids": " ".join(map(str, more))})
        first = self.textmap.add("vertex", x=doll.x + np.array([west, east]), y=doll.y - 8)
        Triggers(self.textmap, belt).lay(np.array([first]), np.array([first + 1]))

    def hidden_sector(self, tag: int, floor: int = 0) -> int:
        """One with no area, out in the void. Gives its sidedef."""
        sector = self.textmap.add("sector", **Sector(floor=floor, ceiling=16_001, tag=tag).fields())
        self.hidden_line(side := self.textmap.add("sidedef", sector=sector))
        return side

    def hidden_line(self, side: int, length: float = 1, **fields: Field) -> None:
        first = self.textmap.add("vertex", x=2048 + np.array([0.0, length]), y=-192)
        ends: dict[str, Field] = {"v1": first, "v2": first + 1, "sidefront": side, "sideback": side}
        self.textmap.add("linedef", **ends, twosided=True, **fields)

    def wire(self, source: Doll, at: int, target: Doll, forces: ArrayLike) -> None:
        each = np.atleast_1d(forces)
        for eastward, force in ((True, each), (False, -each)):
            fields: dict[str, Any] = thrust(force, np.full(each.size, target.tid))
            self.lines(source, at, each.size, eastward, **fields)

    def push(self, doll: Doll, force: int) -> None:
        """And wait for the tic in which it moves."""
        self.story.special(Special.THRUST_THING, 0, force, 1, doll.tid)
        self.tic()

    def tic(self, count: int = 1) -> None:
        self.story.delay(count)
        self.tics += count

    def expect(self, value: acs.Expr, wanted: int = 1) -> None:
        self.story.log("saw ", value)
        self.expected.append(wanted)

    def expect_at(self, doll: Doll, units: int) -> None:
        self.expect(doll.moved, acs.fixed(units))

    def expect_of_host(self, *wanted: object) -> Callable[[Host], None]:
        """Decorates a function that drives the started game from Python, and gives what it saw."""

        def keep(host: Host) -> None:
            self.host, self.expected = host, list(wanted)

        return keep

    def save(self, path: PathLike) -> None:
        """It finishes the map, so call it once."""
        plan, textmap = Plan(), self.textmap
        plan.paint(rectangle(0, 0, _WIDTH, _DEPTH), self.floor)
        plan.paint(rectangle(0, -256, 1024, 0), Sector(ceiling=256), {NORTH: self.window})
        plan.paint(rectangle(0, -288, 128, -256), Sector(ceiling=0, tag=DOOR_TAG))
        nodes = plan.draw(textmap)
        tid, x, y = np.array([*self._dolls, (0, 64, _DEPTH - 64)]).T
        textmap.add("thing", x=x, y=y, type=PLAYER_START, single=True)
        textmap.add("thing", x=PLAYER[0], y=PLAYER[1], angle=90, type=PLAYER_START, single=True)
        self.triggers.northward(x[:-1], y[:-1] + 0.1, special=Special.THING_CHANGE_TID, arg1=tid[:-1])
        booted = Triggers(
            textmap, replace(self.floor, tag=0, special=self.friction, floor_texture=BOOTED_FLOOR)
        )
        booted.northward(
            x[-1:], y[-1:] - 1.0, special=Special.SECTOR_SET_FRICTION, arg0=ARENA_TAG, arg1=-1000
        )
        booted.northward(x[-1:], y[-1:] + 0.3, special=Special.FLOOR_TRANSFER_TRIGGER, arg0=ARENA_TAG)
        self.story.log(LAST_LINE)
        lumps: list[tuple[str, bytes | Iterable[bytes]]] = [
            ("MAP01", b""),
            ("TEXTMAP", textmap.chunks()),
            ("ZNODES", nodes),
        ]
        lumps += [("BEHAVIOR", self.module.assemble())] * self.has_scripts
        lumps += [("ENDMAP", b""), ("MAPINFO", f'map MAP01 "Probe" {{ {self.mapinfo} }}\n'.encode())]
        with atomic(path) as file:
            write_wad(file, lumps)


@dataclass(frozen=True)
class Probe:
    name: str
    claim: str
    build: Callable[[Rig], None]
    any_port: bool


def probe(claim: str, any_port: bool = True) -> Callable[[Callable[[Rig], None]], Probe]:
    return lambda build: Probe(build.__name__.replace("_", "-"), claim, build, any_port)
