"""Both ends of the host's port: the scripts that write the input dolls and dump all dolls, and their codes.

They only move data. A write moves input dolls by amounts that the host names; a dump logs positions.
"""

import binascii
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.errors import EngineError
from doomformer.wad import acs
from doomformer.wad.specials import Special

LINK, WRITE, DUMP = 901, 902, 903
HOSTED = 900
"""The script that says whether a host has written, after which a level should leave the inputs to it."""
UNIT = 1 << 16
"""One map unit, in the fixed point of a dump."""

BATCH = 1024
"""Dolls to a script call and to a line of the log, since the engine ends a script that runs too long."""
_PADDING, _HEX_DIGITS = 0x10000000, 8
"""Added to a coordinate, it makes exactly so many hex digits."""
_STRAY = re.compile(rb"y([0-9A-F]{8})")
_ZERO, _BITS = ord("<"), 6
"""A digit is a character from "<" to "{". None of them is special to the console."""
_DIGITS = bytes(_ZERO + byte % 2**_BITS for byte in range(256))
_PIECE = 1024
"""The most characters in one console variable. The engine measures a string again for each that is read."""
_CVAR = "df_changes"


class _Code(NamedTuple):
    """A change is an input's number and its move, in so many digits. As many dots part two rows."""

    number_digits: int
    move_digits: int
    lowest_bit: int
    """Of a move in fixed point. Those below it are 0."""

    @classmethod
    def of(cls, netlist: Netlist) -> Self:
        inputs = netlist.input_dolls
        number_digits = math.ceil(max(inputs.size - 1, 1).bit_length() / _BITS)
        return cls(number_digits, 6, 0) if netlist.grain[inputs].any() else cls(number_digits, 3, 16)

    @property
    def width(self) -> int:
        return self.number_digits + self.move_digits


class Writer:
    """Spells moves of the input dolls as console commands. `scale` is each doll's count in fixed point."""

    def __init__(self, netlist: Netlist, scale: Ints) -> None:
        code = _Code.of(netlist)
        self._width, self._shifts = code.width, _BITS * np.arange(code.width)
        self._numbers = np.arange(netlist.input_dolls.size)
        self._scale = scale[netlist.input_dolls] >> code.lowest_bit << _BITS * code.number_digits

    def commands(self, moves: Ints, gap: int) -> bytes:
        """For moves in counts, with a row a pass: the first in the next tic, the others `gap` tics apart."""
        changed = moves.astype(bool)
        changes = (moves * self._scale + self._numbers)[changed]
        text = (changes[:, None] >> self._shifts).astype(np.uint8).tobytes().translate(_DIGITS)
        if len(moves) > 1:
            ends = np.cumulative_sum(changed.sum(1) * self._width, include_initial=True).tolist()
            text = (b"." * self._width).join([text[start:end] for start, end in pairwise(ends)])
        size = _PIECE - _PIECE % self._width
        starts = range(0, len(text), size)
        lines = [b"set %b%d %b" % (_CVAR.encode(), n, text[at : at + size]) for n, at in enumerate(starts)]
        lines.append(b"special %d %d %d %d" % (Special.ACS_EXECUTE_WITH_RESULT, WRITE, len(starts), gap))
        return b"\n".join(lines)


def add_scripts(module: acs.Module, tids: Ints, netlist: Netlist) -> None:
    all_tids, lanes = module.array(tids.tolist()), module.array(tids.size)
    _add_link(module, all_tids, lanes)
    _add_dump(module, all_tids, lanes)
    _add_write(module, module.array(tids[netlist.input_dolls].tolist()), _Code.of(netlist))


def _add_link(module: acs.Module, tids: acs.Array, lanes: acs.Array) -> None:
    """Point each doll at the next, so that a dump needs no search by TID. Log the y of each, and keep it."""
    with _batches(module, module.script(number=LINK), len(tids)) as script, script.log_line():
        first, end, _ = script.args
        script.write("lanes from ", first, f" of {len(tids)}: ")
        script.do(acs.set_activator(tids[first]))
        with script.count(end, start=first) as doll:
            script.set(lanes[doll], acs.get_actor_y(0))
            script.write(acs.Hex(acs.get_actor_y(0) + _PADDING))
            with script.if_(doll + 1 < end):
                script.do(acs.set_pointer(acs.AAPTR_TRACER, tids[doll + 1]))
                script.do(acs.set_activator(0, acs.AAPTR_TRACER))


def _add_dump(module: acs.Module, tids: acs.Array, lanes: acs.Array) -> None:
    """A dump has the x of each doll, and the y of any that has left its lane."""
    dump = module.script(args=4, number=DUMP)
    stamp, more, gap, wait = dump.args
    dump.delay(wait)
    with dump.do_while(more >= 0):
        with _batches(module, dump, len(tids), stamp) as script, script.log_line():
            doll, _, own_stamp = script.args
            script.write("dump ", own_stamp, " at ", acs.timer(), " from ", doll, f" of {len(tids)}: ")
            script.do(acs.set_activator(tids[doll]))
            with script.do_while(acs.set_activator(0, acs.AAPTR_TRACER)):
                script.write(acs.Hex(acs.get_actor_x(0) + _PADDING))
                with script.if_(acs.get_actor_y(0) != lanes[doll]):
                    script.write("y", acs.Hex(acs.get_actor_y(0) + _PADDING))
                script.set(doll, doll + 1)
        with dump.if_(more):
            dump.delay(gap)
        dump.set(more, more - 1)


def _add_write(module: acs.Module, input_tids: acs.Array, code: _Code) -> None:
    # This one makes the changes up to the next dot or the end of its text, and says where that is.
    push = module.script(args=2)
    text, at = push.args
    first = push.local(acs.get_char(text, at))

    def field(start: int, digits: int, lowest_bit: int = 0) -> acs.Expr:
        shifts = [lowest_bit + _BITS * place for place in range(digits)]
        lowest, *rest = (
            (acs.get_char(text, at + place) if place else first) << shift
            for place, shift in enumerate(shifts, start)
        )
        return sum(rest, lowest) - int(np.int64(sum(_ZERO << shift for shift in shifts)).astype(np.int32))

    with push.while_(first >= _ZERO):
        move = field(code.number_digits, code.move_digits, code.lowest_bit)
        push.do(acs.set_actor_velocity(input_tids[field(0, code.number_digits)], move, 0, 0))
        push.set(at, at + code.width)
        push.set(first, acs.get_char(text, at))
    push.stop(at)

    # It starts before the dolls' turns, and wakes after them: a delay of one ends in the same tic.
    write = module.script(args=2, number=WRITE)
    pieces, gap = write.args
    write.set(hosted := module.variable(), 1)
    module.script(number=HOSTED).stop(hosted)
    with write.count(pieces) as number:
        piece = write.local(acs.get_cvar_string(acs.string(_CVAR, number)))
        reached = write.local(acs.execute_with_result(push, piece, 0))
        with write.while_(acs.get_char(piece, reached)):
            write.delay(gap)
            write.set(reached, acs.execute_with_result(push, piece, reached + code.width))


@contextmanager
def _batches(
    module: acs.Module, caller: acs.Script, count: int, extra: acs.Value = 0
) -> Iterator[acs.Script]:
    """A script that takes a range and one more argument, which `caller` runs over all of range(count)."""
    script = module.script(args=3)
    yield script
    for first in range(0, count, BATCH):
        caller.special(
            Special.ACS_EXECUTE_WITH_RESULT, script.number, first, min(first + BATCH, count), extra
        )


def link_command() -> bytes:
    return b"special %d %d" % (Special.ACS_EXECUTE_WITH_RESULT, LINK)


class Dumps(NamedTuple):
    """Positions in fixed point."""

    x: Ints
    """A row a dump and a column a doll."""
    strays: dict[tuple[int, int], int]
    """By row and doll, each y that is not the one which the link logged."""


def read_lanes(log: bytes, count: int) -> Ints:
    """Every doll's y in fixed point, from the tic in which they were linked."""
    return _read(log, [(b"lanes", "their lanes")], count).x.ravel()


def read_dumps(log: bytes, stamp: int, tics: range, count: int) -> Dumps:
    """The dumps with this stamp that were made in these tics."""
    return _read(log, [(b"dump %d at %d" % (stamp, tic - 1), f"tic {tic}") for tic in tics], count)


def _read(log: bytes, titles: list[tuple[bytes, str]], count: int) -> Dumps:
    lines, strays, end = [], {}, 0
    for row, (title, what) in enumerate(titles):
        for first in range(0, count, BATCH):
            head = b"%b from %d of %d: " % (title, first, count)
            if (start := log.find(head, end)) < 0 and not first:
                raise EngineError(
                    f"the level gave no dump of {count:,} dolls for {what}, or a stale one: it has ended or "
                    "was not built for this net and opt; build it again"
                )
            line = log[start + len(head) : (end := log.find(b"\n", start))]
            if b"y" in line:
                for earlier, y in enumerate(_STRAY.finditer(line)):
                    doll = first + (y.start() - earlier * len(y[0])) // _HEX_DIGITS - 1
                    strays[row, doll] = int(y[1], 16) - _PADDING
                line = _STRAY.sub(b"", line)
            if min(start, end) < 0 or len(line) != _HEX_DIGITS * min(BATCH, count - first):
                raise EngineError(
                    f"the dump of {what} is cut short; check the free space for temporary files"
                )
            lines.append(line)
    try:
        padded = np.frombuffer(binascii.unhexlify(b"".join(lines)), ">u4")
    except binascii.Error:
        raise EngineError("a dump holds more than numbers; build the map again") from None
    return Dumps((padded.astype(np.int64) - _PADDING).reshape(len(titles), count), strays)
