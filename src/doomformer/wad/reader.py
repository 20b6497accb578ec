"""A TEXTMAP lump, read into columns. A large map repeats few distinct fields, so each is parsed once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from doomformer.arrays import INT32_MAX, Bools, Floats, Ints
from doomformer.errors import InputError, RangeError
from doomformer.wad.udmf import Kind

MAX_KEYS = 4096
_CHUNK = 1 << 20
_INTEGER, _FLOAT, _BOOL, _TEXT = range(4)
_KINDS: dict[bytes, int] = {kind.encode(): index for index, kind in enumerate(get_args(Kind))}
_NO_KIND = -1

# As the engine's scanner has it, any quote after a backslash stays inside its string.
_ASIDE = re.compile(rb'"(?:\\"|[^"])*+"?|/(?:/[^\n]*|\*.*?(?:\*/|\Z))', re.DOTALL)
_FIELD = re.compile(
    rb"\s*+(\})?\s*+(?:(\w++)\s*+\{\s*+)?([a-z_]\w*+)\s*+=\s*+"
    rb"(?:([-+]?(?:[1-9]\d{0,9}|0x[\da-f]{1,8}|0))|([-+]?(?:\d++\.\d*+|\.\d++)(?:e[-+]?\d++)?)"
    rb'|(true|false)|"(\d+)")\s*+'
)

_TAGS = re.compile(rb'"(?:\s*+[1-9]\d{0,8}\b)*+\s*+"')

_Part = tuple[NDArray[np.int32], Floats, NDArray[np.int8]]
"""Some blocks' indices, with a value and its type for each."""


class Blocks:
    """All blocks of one kind. Each method gives one field of every block."""

    def __init__(self, kind: str, strings: dict[bytes, int]) -> None:
        self.kind, self._strings = kind, strings
        self.count = 0
        self.fields: defaultdict[str, list[_Part]] = defaultdict(list)

    def integers(self, key: str, default: int = 0) -> Ints:
        return self._column(key, np.int64(default), [_INTEGER], "a whole number")

    def floats(self, key: str) -> Floats:
        return self._column(key, np.float64(0), [_INTEGER, _FLOAT], "a number")

    def flags(self, key: str) -> Bools:
        return self._column(key, np.False_, [_BOOL], "true or false")

    def every_integer(self, key: str) -> tuple[Ints, Ints]:
        """For a field whose repeats all count: the block and the value of each."""
        self.integers(key)
        parts = [(np.empty(0), np.empty(0)), *(part[:2] for part in self.fields.get(key, ()))]
        blocks, values = (np.concatenate(column).astype(np.int64) for column in zip(*parts, strict=True))
        return blocks, values

    def lists(self, key: str) -> tuple[Ints, Ints]:
        """For a field that lists tags in a string: the block and the value of each item."""
        strings, column = list(self._strings), self._column(key, np.int64(-1), [_TEXT], "a string")
        (blocks,), lists = np.nonzero(column >= 0), []
        for block in blocks.tolist():
            if not _TAGS.fullmatch(text := strings[column[block]]):
                raise _damaged(f"the {key} of {self.kind} {block} is not a list of plain positive numbers")
            lists.append(np.array(text[1:-1].split(), np.int64))
        return blocks.repeat([own.size for own in lists]), np.concatenate([blocks[:0], *lists])

    def sets(self, key: str) -> Bools:
        """Which blocks have this field as anything but `false`."""
        column = np.zeros(self.count, bool)
        for rows, values, types in self.fields.get(key, ()):
            column[rows] = (types != _BOOL) | (values != 0)
        return column

    def _column(self, key: str, default: np.generic, allowed: list[int], wanted: str) -> NDArray[Any]:
        column = np.full(self.count, default)
        for rows, values, types in self.fields.get(key, ()):
            if (wrong := ~np.isin(types, allowed)).any():
                raise _damaged(f"the {key} of {self.kind} {rows[wrong][0]} is not {wanted}")
            column[rows] = values
        return column


def read_textmap(text: bytes) -> tuple[str, dict[Kind, Blocks]]:
    """The namespace and the blocks. Keys come in lower case, and of a repeated one the last counts."""
    parser = _Parser()
    text = _ASIDE.sub(parser.set_aside, text)
    end = text.rfind(b";") + 1
    for fields in _chunks(text, end):
        parser.take(fields)
    if text[end:].strip() != (b"}" if parser.depth else b""):
        raise _damaged("it ends in the middle of a block")
    return parser.namespace, dict(zip(get_args(Kind), parser.blocks, strict=True))


def _chunks(text: bytes, end: int) -> Iterator[list[bytes]]:
    start = 0
    while start < end:
        stop = text.index(b";", min(start + _CHUNK, end - 1))
        yield text[start:stop].lower().split(b";")
        start = stop + 1


class _Parser:
    def __init__(self) -> None:
        self.namespace = ""
        self.depth = 0
        self._kind = _NO_KIND
        self._keys: dict[bytes, int] = {b"namespace": 0}
        self._strings: dict[bytes, int] = {}
        self.blocks = [Blocks(kind, self._strings) for kind in get_args(Kind)]

    def set_aside(self, match: re.Match[bytes]) -> bytes:
        """A comment becomes a space and a string its number, so that every semicolon left ends a field."""
        if match[0].startswith(b"/"):
            return b" "
        return b'"%d"' % self._strings.setdefault(match[0], len(self._strings))

    def take(self, fields: list[bytes]) -> None:
        distinct = {field: place for place, field in enumerate(dict.fromkeys(fields))}
        places = np.fromiter(map(distinct.__getitem__, fields), np.int64, len(fields))
        *codes, values = np.array(list(map(self._parse, distinct))).T
        closes, opens, keys, types = (column.astype(np.int16)[places] for column in codes)
        values, begins = values[places], opens != _NO_KIND

        depth = self.depth + np.cumsum(begins - closes)
        if depth.max() > 1 or (depth - begins).min() < 0:
            raise _damaged("its braces do not match")
        kinds = np.append(self._kind, opens[begins])[np.cumsum(begins)]
        self.depth, self._kind = int(depth[-1]), int(kinds[-1])
        for number in values[(depth == 0) & (keys == 0) & (types == _TEXT)][:1]:
            self.namespace = list(self._strings)[int(number)].strip(b'"').decode("latin-1").lower()

        names = list(self._keys)
        for kind, blocks in enumerate(self.blocks):
            (own,) = np.nonzero((kinds == kind) & (depth == 1))
            rows = (blocks.count - 1 + np.cumsum(begins[own])).astype(np.int32)
            blocks.count += int(begins[own].sum())
            for key in np.flatnonzero(np.bincount(keys[own])):
                chosen = keys[own] == key
                part = rows[chosen], values[own[chosen]], types[own[chosen]].astype(np.int8)
                blocks.fields[names[key].decode()].append(part)

    def _parse(self, field: bytes) -> tuple[bool, int, int, int, float]:
        """Whether it closes a block, the kind that it opens, and its key, type and value."""
        if not (match := _FIELD.fullmatch(field)):
            raise _damaged(f"{field.strip()[:40].decode('latin-1')!r} is no field")
        closes, kind, key, integer, decimal, truth, string = match.groups()
        if kind and kind not in _KINDS:
            raise _damaged(f"it has a block of the unknown kind {kind[:40].decode()!r}")
        if (number := self._keys.setdefault(key, len(self._keys))) >= MAX_KEYS:
            raise RangeError(f"the map has over {MAX_KEYS:,} different keys; remove the custom ones")
        value: float
        if integer:
            type_, value = _INTEGER, int(integer, 0)
        elif decimal:
            type_, value = _FLOAT, float(decimal)
        else:
            type_, value = (_BOOL, truth == b"true") if truth else (_TEXT, int(string))
        if not -INT32_MAX - 1 <= value <= INT32_MAX:
            raise _damaged(f"{field.strip()[:40].decode()!r} is past 32 bits")
        return bool(closes), _KINDS.get(kind, _NO_KIND), number, type_, value


def _damaged(cause: str) -> InputError:
    return InputError(f"the map's TEXTMAP is damaged: {cause}; build it again")
