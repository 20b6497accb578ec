"""Lights and floors that mirror a value, and how the host reads them back."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import EngineError, Mismatch
from doomformer.wad import acs
from doomformer.world.taps import Source, Table

REPORT = 905


class Mirror(NamedTuple):
    kind: Literal["light", "floor"]
    tag: int
    label: str
    doll: int
    lo: int
    levels: list[int]
    """One for each value of the doll, from `lo` on."""
    divisor: int

    @classmethod
    def of(cls, kind: Literal["light", "floor"], tag: int, source: Source, table: Table) -> Self:
        doll, lo, hi = (int(column[0]) for column in (source.dolls, source.lo, source.hi))
        return cls(kind, tag, source.label, doll, lo, table(np.arange(lo, hi + 1)).tolist(), source.divisor)


def add_report(module: acs.Module, mirrors: Sequence[Mirror]) -> None:
    script = module.script(args=1, number=REPORT)
    with script.log_line():
        script.write("mirrors ", script.args[0], ":")
        for kind, tag, *_ in mirrors:
            light, floor = acs.get_sector_light_level(tag), acs.get_sector_floor_z(tag) >> 16
            script.write(" ", light if kind == "light" else floor)


def wrong_mirrors(
    mirrors: Sequence[Mirror], log: bytes, stamp: int, now: Ints, before: Ints
) -> list[Mismatch]:
    """Floors move after the report is made, so they are compared with the values of the tic before."""
    if not mirrors:
        return []
    report = re.search(rb"^mirrors %d:(.*)$" % stamp, log, re.MULTILINE)
    if not report or len(found := report[1].split()) != len(mirrors):
        raise EngineError("the level did not report its lights and floors; build it again with this world")
    wrong = []
    for mirror, level in zip(mirrors, map(int, found), strict=True):
        wanted = mirror.levels[
            (now if mirror.kind == "light" else before)[mirror.doll] // mirror.divisor - mirror.lo
        ]
        if level != wanted:
            wrong.append(Mismatch(f"the {mirror.kind} of {mirror.label}", level, wanted))
    return wrong
