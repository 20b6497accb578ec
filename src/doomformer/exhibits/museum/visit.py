"""The two checks of the museum: a tour by key presses, and a self-test that needs no player."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from doomformer.arrays import Ints
from doomformer.backend.site import Point
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.engine.camera import Size
from doomformer.errors import EngineError, Mismatch, MismatchError
from doomformer.exhibits.museum import building, names
from doomformer.exhibits.museum.building import MIDDLE, pad_middle
from doomformer.exhibits.museum.reader import LABELS, lit, reader
from doomformer.exhibits.verdict import all_exact
from doomformer.film.footage import SIZE, Film
from doomformer.nets.ensemble import Ensemble
from doomformer.nets.net import Net, Values, stack_passes
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.runtime.pilot import Pilot
from doomformer.runtime.selftest import SelfTest
from doomformer.world.art import SEGMENTS
from doomformer.world.world import Staged, World, WorldBuilder

_BESIDE = 64
_REACH = 52
_USUAL_TICS, _NAMES_TICS = 1250, 500
_CASES = [*((pads, False) for pads in SEGMENTS), ("abc", True), ("abc", False)]
"""The self-test's pads, and whether the weight is mutated."""


@dataclass(frozen=True)
class Reading:
    pads: str
    mutated: bool
    scores: Ints
    reads: int


@dataclass(frozen=True)
class Verdict:
    engine: str
    readings: list[Reading]
    names: list[str]
    exact: bool
    tics: int
    dolls: int


def museum(opt: int = DEFAULT_OPT, weights: Weights = "auto", with_names: bool = True) -> Brain:
    net, world = exhibits(with_names)
    return compile(net, opt, weights=weights, world=world)


def tour(brain: Brain, film_path: Path | None = None, size: Size = SIZE) -> Verdict:
    """Light a 7, read it, mutate, read, restore, read, light the rest for an 8, and ask for two names."""
    with Film(
        brain, film_path, speed=2, size=size, tics=_USUAL_TICS + _NAMES_TICS * isinstance(brain.net, Ensemble)
    ) as film:
        first_tic, earlier = brain.session.game.tic, brain.info.passes
        guide = _Guide(brain, film)
        guide.toggle("cba", building.AISLE)
        guide.read()
        for switch, mutated in ((building.MUTATE, True), (building.RESTORE, False)):
            guide.operate(switch, mutated)
            guide.read()
        guide.toggle("defg", -building.AISLE)
        guide.read()
        written = guide.ask_for_names(2) if isinstance(brain.net, Ensemble) else []
        tics = brain.session.game.tic - first_tic
        exact = all_exact(brain.info.passes - earlier, tics)
        return Verdict("ViZDoom", guide.readings, written, exact, tics, brain.info.dolls)


def self_test(opt: int = DEFAULT_OPT, weights: Weights = "auto", with_names: bool = True) -> SelfTest:
    net, world = exhibits(with_names)
    return SelfTest(net, _rows(with_names), opt, world, weights)


def _rows(with_names: bool) -> list[list[int]]:
    """The hall of names writes one name unasked. The last case is held until it must have finished."""
    rows = [[*lit(pads), mutated, *[0] * with_names] for pads, mutated in _CASES]
    return rows + rows[-1:] * with_names * names.writer().net.context


def in_port(
    port: Path | None, opt: int = DEFAULT_OPT, weights: Weights = "auto", with_names: bool = True
) -> Verdict:
    test = self_test(opt, weights, with_names)
    values = test.run(port)
    readings = [
        Reading(pads, mutated, scores, int(winner.argmax()))
        for (pads, mutated), scores, winner in zip(_CASES, values["score"], values["y"], strict=False)
    ]
    written = [_name_in(values)] if with_names else []
    tics = len(_rows(with_names))
    exact = all_exact(len(values["y"]), tics)
    return Verdict(str(port or "ViZDoom"), readings, written, exact, tics, test.level.netlist.size)


def exhibits(with_names: bool) -> tuple[Net, WorldBuilder]:
    if not with_names:
        return reader(), Staged(building.main_hall, LABELS)
    writer = names.writer()

    def world(w: World) -> None:
        building.main_hall(w)
        names.hall_of_names(w, writer)

    return Ensemble(reader(), names=writer), Staged(world, LABELS)


def _name_in(tics: Values) -> str:
    return names.writer().vocabulary.decode(tics["names/token"][tics["names/running"] == 1].tolist())


class _Guide:
    """He knows what he has switched on, and holds the level's announcements to that."""

    def __init__(self, brain: Brain, film: Film) -> None:
        self._brain, self._film, self._log = brain, film, b""
        self._tics: list[Values] = []
        self._pads: set[str] = set()
        self._mutated = False
        self.readings: list[Reading] = []
        self._pilot = Pilot(brain, self._listen)

    def toggle(self, letters: str, side: int) -> None:
        """From the aisle that runs north on one side of the pads, and back to the consoles."""
        self._film.caption = "Each pad is an input doll, and the screen shows the dolls"
        aisle = MIDDLE + side
        self._walk((aisle, building.START[1]))
        for letter in letters:
            x, y = pad_middle(letter)
            self._walk((aisle, y), (x, y), (aisle, y))
            self._pads ^= {letter}
        self._walk((aisle, building.START[1]))

    def operate(self, console: Point, mutated: bool) -> None:
        self._film.caption = f"{'MUTATE' if mutated else 'RESTORE'} turns one weight in the running level"
        self._press((console[0], console[1] - _REACH), 90)
        self._film.hold(1.5)
        self._mutated = mutated

    def read(self) -> None:
        self._press((building.READ[0], building.READ[1] - _REACH), 90)
        reads, *scores = map(int, self._announced(building.ANNOUNCEMENT).split())
        pads = "".join(sorted(self._pads))
        wanted = reader().reference([*lit(pads), self._mutated])
        labels = ["the reading", *(f"the announced score[{digit}]" for digit in range(10))]
        rows = zip(
            labels, [reads, *scores], [int(wanted["y"].argmax()), *wanted["score"].tolist()], strict=True
        )
        if wrong := [Mismatch(*row) for row in rows if row[1] != row[2]]:
            raise MismatchError(wrong)
        self.readings.append(Reading(pads, self._mutated, np.array(scores), reads))
        self._film.caption = f"DOOM reads {reads}"
        self._film.hold(2)

    def ask_for_names(self, count: int) -> list[str]:
        self._film.caption = "A transformer of dolls writes a letter a tic"
        aisle = MIDDLE - building.AISLE
        self._walk((aisle, building.START[1]), (aisle, names.MIDDLE), (names.EAST - _BESIDE, names.MIDDLE))
        written = []
        for _ in range(count):
            self._press((names.SWITCH[0] + _REACH, names.SWITCH[1]), 180)
            self._walk((names.EAST - _BESIDE, names.MIDDLE))
            self._pilot.face(180)
            written.append(_name_in(stack_passes(self._tics, {})))
            if (shown := self._announced(names.ANNOUNCEMENT)) != written[-1]:
                raise EngineError(
                    f"the wall says {shown!r} and the dolls {written[-1]!r}; build the museum again"
                )
            self._film.hold(1.5)
        return written

    def _announced(self, prefix: str) -> str:
        """Since the last press of a switch."""
        said: list[str] = re.findall(rf"^{prefix}(.*)$", self._log.decode(), re.MULTILINE)
        if len(said) != 1:
            raise EngineError(f"one press of a switch gave {len(said)} answers; build the museum again")
        return said[0]

    def _walk(self, *stops: Point) -> None:
        for stop in stops:
            self._pilot.walk_to(*stop, within=28)

    def _press(self, at: Point, angle: int) -> None:
        self._pilot.walk_to(*at)
        self._pilot.face(angle, -building.PITCH)
        self._log, self._tics = b"", []
        self._pilot.use()

    def _listen(self, values: Values) -> None:
        self._tics.append(values)
        self._log += self._brain.session.log
