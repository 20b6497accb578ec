"""ACS scripts, and the module that assembles them into a BEHAVIOR lump."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from itertools import accumulate, count
from typing import SupportsIndex

from doomformer.errors import InputError, RangeError
from doomformer.wad.expressions import (
    LOCAL,
    SHARED,
    Array,
    Command,
    Expr,
    Part,
    Value,
    Variable,
    Word,
    fixed,
    printed,
    push,
    word,
)
from doomformer.wad.opcodes import Op

MAX_ARGUMENTS = 4
MAX_SPECIAL_ARGUMENTS = 5
MAX_VARIABLES = 128
MAX_SCRIPT_NUMBER = 32_767
FIRST_FREE_NUMBER = 1000
"""Scripts that are given no number count from here, which leaves the lower ones to be fixed."""
_DEFAULT_LOCALS = 20
_HEADER_BYTES = 8


class ScriptKind(IntEnum):
    CLOSED = 0
    """Runs when it is called."""
    OPEN = 1
    """Starts with the level, and has no activator."""
    DEATH = 3
    ENTER = 4
    """Starts when the player enters, with him as its activator."""


class _Label:
    """A place in a script's code, in words from its start."""

    place = 0


class Script:
    """Each method appends a statement. The engine ends a script after 2,000,000 steps without a delay."""

    def __init__(self, number: int, kind: ScriptKind, args: int) -> None:
        self.number, self.kind = number, kind
        self.args = tuple(Variable(LOCAL, slot) for slot in range(args))
        self.slots = args
        self._code: list[Word | _Label] = []
        self._after_if: _Label | None = None

    def local(self, initial: Value | None = None) -> Variable:
        """A variable of this script. It is 0 when the script starts, and is set to `initial` here."""
        variable = Variable(LOCAL, self.slots)
        self.slots += 1
        if initial is not None:
            self.set(variable, initial)
        return variable

    def set(self, variable: Variable, value: Value) -> None:
        self._emit(*variable.assignment(value))

    def do(self, call: Expr | Command) -> None:
        """Run a builtin for its effect."""
        self._emit(*call.code)
        if isinstance(call, Expr):
            self._emit(Op.DROP)

    def special(self, special: int, *args: Value) -> None:
        if len(args) > MAX_SPECIAL_ARGUMENTS:
            raise InputError(f"a special takes up to {MAX_SPECIAL_ARGUMENTS} arguments, not {len(args)}")
        args = args or (0,)
        constants = [word(arg) for arg in args if not isinstance(arg, Expr)]
        if len(constants) == len(args):
            self._emit(Op(Op.LSPEC1_DIRECT + len(args) - 1), special, *constants)
        else:
            self._emit(*push(*args), Op(Op.LSPEC1 + len(args) - 1), special)

    def delay(self, tics: Value) -> None:
        self._emit(*((*tics.code, Op.DELAY) if isinstance(tics, Expr) else (Op.DELAY_DIRECT, word(tics))))

    def stop(self, result: Value | None = None) -> None:
        """End the script. `execute_with_result` gives its caller the result."""
        if result is not None:
            self._emit(*push(result), Op.SET_RESULT_VALUE)
        self._emit(Op.TERMINATE)

    @contextmanager
    def if_(self, condition: Value) -> Iterator[None]:
        after = _Label()
        self._emit(*push(condition), Op.IF_NOT_GOTO, after)
        yield
        self._mark(after)
        self._after_if = after

    @contextmanager
    def else_(self) -> Iterator[None]:
        otherwise, after = self._after_if, _Label()
        if otherwise is None:
            raise InputError("else_() must come straight after the block of an if_()")
        self._emit(Op.GOTO, after)
        self._mark(otherwise)
        yield
        self._mark(after)

    @contextmanager
    def while_(self, condition: Value) -> Iterator[None]:
        body, test = _Label(), _Label()
        self._emit(Op.GOTO, test)  # with the test at the bottom, a round costs one jump
        self._mark(body)
        yield
        self._mark(test)
        self._emit(*push(condition), Op.IF_GOTO, body)

    @contextmanager
    def do_while(self, condition: Value) -> Iterator[None]:
        """The block runs once before the condition is first worked out."""
        self._mark(body := _Label())
        yield
        self._emit(*push(condition), Op.IF_GOTO, body)

    @contextmanager
    def count(self, stop: Value, *, start: Value = 0) -> Iterator[Variable]:
        """Loop from `start` to just below `stop`, which is worked out afresh for every round."""
        index = self.local(start)
        with self.while_(index < stop):
            yield index
            self.set(index, index + 1)

    def log(self, *parts: Part) -> None:
        """Write a line to the console and the log file. Expressions are shown in decimal."""
        with self.log_line():
            self.write(*parts)

    @contextmanager
    def log_line(self) -> Iterator[None]:
        """Log all that the block's `write` statements give as one line. The block must not delay."""
        self._emit(Op.BEGIN_PRINT)
        yield
        self._emit(Op.END_LOG)

    def write(self, *parts: Part) -> None:
        """Add to the line of the `log_line` block around this statement."""
        self._emit(*printed(*parts))

    def print(self, *parts: Part) -> None:
        """Show a message in the middle of the screen."""
        self._emit(Op.BEGIN_PRINT, *printed(*parts), Op.END_PRINT_BOLD)

    def hud(
        self,
        *parts: Part,
        id: Value = 0,
        x: float | Expr = 0.5,
        y: float | Expr = 0.5,
        colour: str = "white",
        seconds: float = 0,
    ) -> None:
        """Show a message in place of the last with this `id`, if that is not 0. For 0 seconds, it stays.

        `x` and `y` run from 0 to 1 across the screen, or are pixels after `set_hud_size`.
        """
        named_colour = 0x40000000
        place = [value if isinstance(value, Expr) else fixed(value) for value in (x, y)]
        options = push(named_colour, id, colour, *place, fixed(seconds))
        self._emit(Op.BEGIN_PRINT, *printed(*parts), Op.MORE_HUD_MESSAGE, *options, Op.END_HUD_MESSAGE_BOLD)

    def link(self, address: int) -> list[Word]:
        """The finished code, if it starts at this byte of the lump."""
        code = [address + 4 * item.place if isinstance(item, _Label) else item for item in self._code]
        return [*code, Op.TERMINATE]

    def _emit(self, *code: Word | _Label) -> None:
        self._code += code
        self._after_if = None

    def _mark(self, label: _Label) -> None:
        label.place = len(self._code)
        self._after_if = None


class Module:
    """All the scripts of a map, and the variables and arrays that they share."""

    def __init__(self) -> None:
        self.scripts: dict[int, Script] = {}
        self._initial: list[Word] = []
        self._arrays: list[tuple[Array, list[Word]]] = []
        self._numbers = (number for number in count(FIRST_FREE_NUMBER) if number not in self.scripts)

    def script(
        self, args: int = 0, kind: ScriptKind = ScriptKind.CLOSED, number: int | None = None
    ) -> Script:
        number = next(self._numbers) if number is None else number
        if number in self.scripts or not 1 <= number <= MAX_SCRIPT_NUMBER:
            raise InputError(f"a script cannot be {number}; give a free number, 1 to {MAX_SCRIPT_NUMBER:,}")
        if not 0 <= args <= MAX_ARGUMENTS:
            raise InputError(f"a script takes up to {MAX_ARGUMENTS} arguments, not {args}; use an array")
        self.scripts[number] = Script(number, kind, args)
        return self.scripts[number]

    def variable(self, initial: SupportsIndex | str = 0) -> Variable:
        if len(self._initial) == MAX_VARIABLES:
            raise RangeError(f"a module holds {MAX_VARIABLES} variables and arrays; join some in one array")
        self._initial.append(word(initial))
        return Variable(SHARED, len(self._initial) - 1)

    def array(self, content: int | Iterable[SupportsIndex | str]) -> Array:
        """An array of so many zeros, or of these numbers or strings."""
        values = [word(value) for value in content] if isinstance(content, Iterable) else []
        size = len(values) if isinstance(content, Iterable) else content
        if size < 0:
            raise InputError(f"an array cannot have {size} items; give a size from 0 on")
        array = Array(self.variable().slot, size)
        self._arrays.append((array, values))
        return array

    def assemble(self) -> bytes:
        """The BEHAVIOR lump, in ZDoom's enhanced format with 32-bit opcodes."""
        strings = {"": 0}  # so that a variable which was never set reads as no text

        def packed(words: Iterable[Word]) -> bytes:
            numbers = [strings.setdefault(w, len(strings)) if isinstance(w, str) else w for w in words]
            return struct.pack(f"<{len(numbers)}I", *[number & 0xFFFFFFFF for number in numbers])

        code, pointers, slots = bytearray(), bytearray(), bytearray()
        for script in self.scripts.values():
            address = _HEADER_BYTES + len(code)
            code += packed(script.link(address))
            pointers += struct.pack("<hHII", script.number, script.kind, address, len(script.args))
            slots += struct.pack("<hH", script.number, max(script.slots, _DEFAULT_LOCALS))
        chunks = [
            (b"SPTR", bytes(pointers)),
            (b"SVCT", bytes(slots)),
            (b"MINI", packed([0, *self._initial])),
            (b"ARAY", b"".join(packed([array.slot, array.size]) for array, _ in self._arrays)),
            *((b"AINI", packed([array.slot, *values])) for array, values in self._arrays if values),
            (b"STRL", _string_table(strings)),
        ]
        body = b"".join(name + struct.pack("<I", len(data)) + data for name, data in chunks if data)
        return b"ACSE" + struct.pack("<I", _HEADER_BYTES + len(code)) + code + body


def _string_table(strings: Iterable[str]) -> bytes:
    texts = [text.replace("\\", "\\\\").encode() + b"\0" for text in strings]
    offsets = accumulate(map(len, texts[:-1]), initial=4 * (3 + len(texts)))
    table = struct.pack(f"<{3 + len(texts)}I", 0, len(texts), 0, *offsets) + b"".join(texts)
    return table + bytes(-len(table) % 4)
