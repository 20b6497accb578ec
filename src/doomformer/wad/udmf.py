"""A map in the Universal Doom Map Format, held as arrays and turned into text only on the way out."""

import hashlib
import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from doomformer.errors import InputError

Kind = Literal["vertex", "linedef", "sidedef", "sector", "thing"]
Scalar = bool | int | float | str
Column = NDArray[np.integer[Any] | np.floating[Any]]


class Lists(NamedTuple):
    """A column of lists of whole numbers, such as a sector's further tags. List i is from ends[i] on."""

    numbers: NDArray[np.integer[Any]]
    ends: NDArray[np.integer[Any]]

    def texts(self, start: int, stop: int) -> list[bytes]:
        lists = (self.numbers[first:last].tolist() for first, last in pairwise(self.ends[start : stop + 1]))
        return [b"%d " * len(numbers) % tuple(numbers) for numbers in lists]


Field = Scalar | np.generic | Column | Lists

_CHUNK_ROWS = 8192
_UNSAFE = re.compile(r'["\\\x00-\x1f]')


class Rows:
    """A run of blocks of one kind. A scalar field is the same in every block; a column has a value for each.

    Without a column the run is one block. Columns are not copied, so leave them as they are.
    """

    def __init__(self, kind: Kind, /, **fields: Field) -> None:
        self.kind = kind
        self.scalars: dict[str, Scalar] = {}
        self.columns: dict[str, Column] = {}
        self.lists: dict[str, Lists] = {}
        for name, value in fields.items():
            if not (name.isascii() and name.isidentifier()):
                raise InputError(f"{name!r} cannot name a {kind}'s field; use letters, digits and _")
            if isinstance(value, np.ndarray):
                if value.ndim != 1 or value.dtype.kind not in "iuf" or not np.isfinite(value).all():
                    raise InputError(f"a {kind}'s {name} must be a flat column of finite numbers")
                self.columns[name] = value
            elif isinstance(value, Lists):
                self.lists[name] = value
            else:
                self.scalars[name] = value.item() if isinstance(value, np.generic) else value
        lengths = {*map(len, self.columns.values()), *(len(own.ends) - 1 for own in self.lists.values())} or {
            1
        }
        if len(lengths) > 1:
            raise InputError(f"a {kind}'s columns must have one length, but have {sorted(lengths)}")
        (self._length,) = lengths
        constant = "".join(f"{name}={_literal(value)};" for name, value in self.scalars.items())
        varying = "".join(
            f"{name}=%{'r' if column.dtype.kind == 'f' else 'd'};" for name, column in self.columns.items()
        )
        varying += "".join(f'{name}="%b";' for name in self.lists)
        self._template = f"{kind}{{{varying}{constant.replace('%', '%%')}}}\n".encode()

    def __len__(self) -> int:
        return self._length

    def chunks(self) -> Iterator[bytes]:
        width = len(self.columns) + len(self.lists)
        for start in range(0, len(self), _CHUNK_ROWS):
            count = min(_CHUNK_ROWS, len(self) - start)
            flat: list[Any] = [0] * (count * width)
            for place, column in enumerate(self.columns.values()):
                flat[place::width] = column[start : start + count].tolist()
            for place, lists in enumerate(self.lists.values(), len(self.columns)):
                flat[place::width] = lists.texts(start, start + count)
            yield self._template * count % tuple(flat)

    def digest(self) -> bytes:
        content = hashlib.sha256(b"%d %b" % (len(self), self._template))
        for column in (*self.columns.values(), *(part for own in self.lists.values() for part in own)):
            content.update(np.ascontiguousarray(column, "<f8" if column.dtype.kind == "f" else "<i8").data)
        return content.digest()


class TextMap:
    """A TEXTMAP lump. Blocks refer to each other by their index among the blocks of their kind."""

    def __init__(self) -> None:
        self.runs: list[Rows] = []
        self._counts: dict[Kind, int] = dict.fromkeys(get_args(Kind), 0)

    def add(self, kind: Kind, /, **fields: Field) -> int:
        """Append a run of blocks, and return the index of its first."""
        rows, first = Rows(kind, **fields), self.count(kind)
        self.runs.append(rows)
        self._counts[kind] += len(rows)
        return first

    def count(self, kind: Kind) -> int:
        return self._counts[kind]

    def chunks(self) -> Iterator[bytes]:
        yield b'namespace="zdoom";\n'
        for rows in self.runs:
            yield from rows.chunks()

    def digest(self) -> str:
        """A hash of the content, far quicker than rendering it. Maps with one digest have one text."""
        return hashlib.sha256(b"".join(rows.digest() for rows in self.runs)).hexdigest()


def _literal(value: Scalar) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, str):
        # Hex escapes, because the engine's scanner reads on past a closing quote that follows a backslash.
        return '"' + _UNSAFE.sub(lambda unsafe: f"\\x{ord(unsafe[0]):02x}", value) + '"'
    if isinstance(value, float) and math.isfinite(value):
        return repr(value)
    raise InputError(f"a map cannot hold {value!r}; give a finite number, a bool, text or a NumPy column")
