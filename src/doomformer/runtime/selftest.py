"""A map that feeds itself inputs and logs every doll, so that any engine can be checked with no host."""

import numpy as np
from numpy.typing import ArrayLike

from doomformer.backend import port as dumps
from doomformer.backend.boot import BOOT_DRIFT, BOOT_TICS
from doomformer.circuit import Simulator
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.level import build_level
from doomformer.engine.game import Game
from doomformer.engine.ports import find_port, log_of_port
from doomformer.errors import InputError, Mismatch, MismatchError
from doomformer.files import PathLike
from doomformer.nets.desk import DeskNet
from doomformer.nets.net import Net, Values, stack_passes
from doomformer.wad import acs
from doomformer.wad.specials import Special
from doomformer.world.world import World, WorldBuilder

_LAST_LINE = "self-test over"
_PATIENCE = 120
"""Seconds, with one more for each megabyte of the map and each row."""


class SelfTest:
    """Row after row of `x` goes in, and all dolls are dumped after each. `world` adds rooms around it."""

    def __init__(
        self,
        net: Net,
        x: ArrayLike,
        opt: int = DEFAULT_OPT,
        world: WorldBuilder | None = None,
        weights: Weights = "auto",
    ) -> None:
        self._net, self._rows, netlist = (
            net,
            np.atleast_2d(net.check(x)),
            net.netlist(opt, weights, in_world=True),
        )
        if not len(self._rows):
            raise InputError("a self-test needs an input; give at least one row")
        self._digits = netlist.input_digits(net.drive_batch(self._rows))

        def build(w: World) -> None:
            if world:
                world(w)
            self._add_script(w)

        self.level = build_level(
            netlist, opt >= 3, build, labels=net.labels if isinstance(net, DeskNet) else None
        )

    def run(self, port: PathLike | None = None) -> Values:
        """In that engine, or else in ViZDoom with no command sent. Gives the checked values of all rows."""
        if port is not None:
            port, wad = find_port(port), cached_wad(self.level)
            seconds = _PATIENCE + wad.stat().st_size / 1e6 + len(self._rows)
            return self.check(log_of_port(port, wad, _LAST_LINE.encode(), seconds))
        with Game(cached_wad(self.level)) as game:
            return self.check(game.advance(self._tic_of(len(self._rows))))

    def check(self, log: bytes) -> Values:
        """Every doll against the simulator, and every named value against the net's reference."""
        netlist, placement, log = self.level.netlist, self.level.placement, log.replace(b"\r\n", b"\n")
        simulator, reference, passes = Simulator(netlist), self._net.start_reference(), []
        lanes = dumps.read_lanes(log, netlist.size)
        for index, row in enumerate(self._rows):
            tic, y = self._tic_of(index), lanes / dumps.UNIT
            (x,), strays = dumps.read_dumps(log, index + 1, range(tic, tic + 1), netlist.size)
            for (_, doll), stray in strays.items():
                y[doll] = stray / dumps.UNIT
            doom = (x / dumps.UNIT - placement.zero) / placement.scale
            expected = simulator.run(self._net.drive(row))
            astray = np.flatnonzero((doom != expected) | (np.abs(y - placement.y) > BOOT_DRIFT)).tolist()
            wrong = [
                Mismatch(netlist.describe(doll), float(doom[doll]), int(expected[doll])) for doll in astray
            ]
            values = {name: value.read(doom.astype(np.int64)) for name, value in netlist.values.items()}
            if wrong := wrong or _differences(values, reference(row)):
                raise MismatchError(wrong, index)
            passes.append(values)
        return stack_passes(passes, {})

    def _tic_of(self, row: int) -> int:
        return BOOT_TICS + (row + 1) * self.level.netlist.tics

    def _add_script(self, world: World) -> None:
        rows, width = self._digits.shape
        digits, script = (
            world.scripts.array(self._digits.ravel().tolist()),
            world.scripts.script(kind=acs.OPEN),
        )
        script.delay(BOOT_TICS - 2)
        script.special(Special.ACS_EXECUTE_WITH_RESULT, dumps.LINK)
        script.delay(1)
        with script.count(rows) as row:
            with script.count(width) as doll:
                world.taps.set_input(script, doll, digits[row * width + doll])
            script.delay(world.netlist.tics)
            script.special(Special.ACS_EXECUTE_WITH_RESULT, dumps.DUMP, row + 1)
        script.log(_LAST_LINE)


def _differences(values: Values, reference: Values) -> list[Mismatch]:
    return [
        Mismatch(f"{name}[{at}]", int(doom), int(wanted))
        for name in values
        for at, (doom, wanted) in enumerate(zip(values[name].flat, np.ravel(reference[name]), strict=True))
        if doom != wanted
    ]
