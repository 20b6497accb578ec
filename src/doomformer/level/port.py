"""Both ends of the host's port: the scripts that write the input dolls and dump all dolls, and their codes.

They only move data. A write moves input dolls by amounts that the host names; a dump logs positions.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np

from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.errors import EngineError
from doomformer.wad import acs
from doomformer.wad.specials import Special

LINK, WRITE, DUMP = 901, 902, 903
UNIT = 1 << 16
"""One map unit, in the fixed point of a dump."""

BATCH = 256
"""Dolls or changes to a script call, since the engine ends a script that runs too long."""
_PADDING = 0x10000000
"""Added to a coordinate, it makes exactly eight hex digits."""
# A change is an input's number and a move, in characters from "<" to "[", none special to the console.
_ZERO, _BITS, _NUMBER_DIGITS = ord("<"), 5, 4
_CVAR = "df_changes"


class _Code(NamedTuple):
    """How a move is written: as so many characters, that stand for its fixed-point value from a bit on."""

    digits: int
    lowest_bit: int

    @classmethod
    def of(cls, netlist: Netlist) -> Self:
        return cls(7, 0) if netlist.grain[netlist.input_dolls].any() else cls(4, 16)


def add_scripts(module: acs.Module, tids: Ints, netlist: Netlist) -> None:
    all_tids = module.array(tids.tolist())
    _add_link(module, all_tids)
    _add_dump(module, all_tids)
    _add_write(module, module.array(tids[netlist.input_dolls].tolist()), _Code.of(netlist))


def _add_link(module: acs.Module, tids: acs.Array) -> None:
    """Point each doll at the next, so that a dump costs the same for a doll however many share its chain."""
    with _batches(module, module.script(number=LINK), len(tids)) as (script, first, end):
        script.do(acs.set_activator(tids[first]))
        with script.count(end, start=first + 1) as doll:
            script.do(acs.set_pointer(acs.AAPTR_TRACER, tids[doll]))
            script.do(acs.set_activator(0, acs.AAPTR_TRACER))


def _add_dump(module: acs.Module, tids: acs.Array) -> None:
    dump = module.script(args=1, number=DUMP)
    (stamp,) = dump.args
    dump.log("dump ", stamp, " at ", acs.timer(), " of ", len(tids))
    with _batches(module, dump, len(tids)) as (script, first, end):
        script.do(acs.set_activator(tids[first]))
        with script.log_line(), script.count(end, start=first):
            script.write(acs.Hex(acs.get_actor_x(0) + _PADDING), acs.Hex(acs.get_actor_y(0) + _PADDING))
            script.do(acs.set_activator(0, acs.AAPTR_TRACER))
    dump.log("end ", stamp)


def _add_write(module: acs.Module, input_tids: acs.Array, code: _Code) -> None:
    script = module.script(args=2, number=WRITE)
    batch, length = script.args
    text, at = script.local(acs.get_cvar_string(acs.string(_CVAR, batch))), script.local()

    def field(start: int, digits: int, lowest_bit: int = 0) -> acs.Expr:
        shifts = [shift for k in range(digits) if (shift := lowest_bit + _BITS * k) < 32]
        first, *rest = (acs.get_char(text, at + (start + k)) << shift for k, shift in enumerate(shifts))
        return sum(rest, first) - int(np.int64(sum(_ZERO << shift for shift in shifts)).astype(np.int32))

    with script.while_(at < length):
        move = field(_NUMBER_DIGITS, *code)
        script.do(acs.set_actor_velocity(input_tids[field(0, _NUMBER_DIGITS)], move, 0, 0))
        script.set(at, at + (_NUMBER_DIGITS + code.digits))


@contextmanager
def _batches(
    module: acs.Module, caller: acs.Script, count: int
) -> Iterator[tuple[acs.Script, acs.Variable, acs.Variable]]:
    """A script with a range as its arguments, which `caller` runs over all of range(count)."""
    script = module.script(args=2)
    yield script, script.args[0], script.args[1]
    for first in range(0, count, BATCH):
        caller.special(Special.ACS_EXECUTE_WITH_RESULT, script.number, first, min(first + BATCH, count))


def link_command() -> bytes:
    return b"special %d %d" % (Special.ACS_EXECUTE_WITH_RESULT, LINK)


def write_commands(netlist: Netlist, inputs: Ints, moves: Ints) -> bytes:
    """Console commands that move these inputs, by their number, before the dolls' turns of the next tic.

    The moves are in fixed point.
    """
    digits, lowest_bit = _Code.of(netlist)
    numbers = inputs[:, None] >> _BITS * np.arange(_NUMBER_DIGITS)
    fields = np.hstack([numbers, moves[:, None] >> lowest_bit + _BITS * np.arange(digits)])
    text = ((fields & (1 << _BITS) - 1) + _ZERO).astype(np.uint8).tobytes()
    size = BATCH * fields.shape[1]
    parts = (text[start : start + size] for start in range(0, len(text), size))
    return b"\n".join(
        b"set %b%d %b;special %d %d %d %d"
        % (_CVAR.encode(), batch, part, Special.ACS_EXECUTE_WITH_RESULT, WRITE, batch, len(part))
        for batch, part in enumerate(parts)
    )


def read_dump(log: bytes, stamp: int, tic: int, count: int) -> Ints:
    """Every doll's x and y in fixed point, from the dump with this stamp that was made in this tic."""
    _, found, rest = log.partition(b"dump %d at %d of %d\n" % (stamp, tic - 1, count))
    body, ended, _ = rest.partition(b"end %d\n" % stamp)
    if not found:
        raise EngineError(
            f"the level gave no dump of {count:,} dolls for tic {tic}, or a stale one: it has ended or was "
            "not built for this net and opt; build it again"
        )
    if not ended or len(body) != 16 * count + -(-count // BATCH):
        raise EngineError(f"the dump of tic {tic} is cut short; check the free space for temporary files")
    coordinates = np.frombuffer(bytes.fromhex(body.decode()), ">u4").astype(np.int64)
    return (coordinates - _PADDING).reshape(count, 2)
