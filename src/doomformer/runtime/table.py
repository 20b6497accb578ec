"""Rows of numbers and categories in text, as people, spreadsheets, NumPy and pandas write them.

Below the header, every line that is not blank is one row, or an error that names it.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from doomformer.errors import InputError
from doomformer.nets.columns import Frame, Names, listed, places, plain
from doomformer.nets.encoding import Key
from doomformer.runtime.header import COMMENT, NUMBER, SEPARATORS, Line, Top, counting, find_top, has_index
from doomformer.runtime.words import MISSING, TRUTH, category_reader
from doomformer.text import plural

DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1,234 is a thousand and more in some countries, and little more than one in others."""
_OPEN_QUOTE = re.compile(r'(^|[,;\t|])"(?:[^"]|"")*+$')


class Wanted(NamedTuple):
    """What a row is to hold."""

    width: int
    features: Names = ()
    categories: Mapping[int, Sequence[Key]] = {}
    """Of the features that are text."""
    unused: Set[int] = frozenset()
    gaps: bool = False
    """Whether a number may be missing."""
    label: str | None = None
    """The name of a further column, or its number from 1."""


class Columns(NamedTuple):
    """Where a row has the net's inputs."""

    separator: str
    total: int
    chosen: list[int]
    names: Names
    gaps: bool

    def cells(self, row: Line) -> list[str]:
        cells = row.cells(self.separator)
        if len(cells) < self.total or any(map(str.strip, cells[self.total :])):
            count = len(row.trimmed(self.separator))
            fix = "remove any column of labels or row numbers"
            raise InputError(
                f"line {row.number} has {plural(count, 'value')}, but should have {self.total}; "
                + (fix if count > self.total else "write one whole input on each line")
            )
        return [cells[column] for column in self.chosen]


def parse_table(texts: Iterable[str], wanted: Wanted, check_count: Callable[[int], None]) -> Frame:
    """Under a header, features that have names are found by them, and other columns are left out.

    `check_count` may refuse the number of values before they are parsed.
    """
    lines = list(_lines(texts))
    width, known = wanted.width, chain(*wanted.categories.values())
    words = {plain(key) for key in known if isinstance(key, str)} | set(TRUTH)
    declared = DECLARED_SEPARATOR.fullmatch(lines[0].text) if lines else None
    separator = declared[1] if declared else _separator(lines, words)
    # Between tabs, as between commas, there are cells that lack their values.
    lines = [line for line in lines[bool(declared) :] if separator == "\t" or line.text.strip()]
    needed = tuple(name for at, name in enumerate(wanted.features) if at not in wanted.unused)
    top = find_top(lines, separator, width + bool(wanted.label), needed, words)
    if not (rows := lines[top.length :]):
        raise InputError(f"there are no rows of numbers in it; write {plural(width, 'value')} on each line")
    every, label = _columns(top, lines[top.length - 1], separator, wanted)
    numeric = [at for at in range(width) if at not in wanted.categories and at not in wanted.unused]
    columns = every._replace(chosen=[every.chosen[at] for at in numeric])
    _check_first(rows, top, columns)
    check_count(len(rows) * width)

    values = numbers = _matrix(rows, columns)
    if len(numeric) < width:
        values = np.full((len(rows), width), np.nan, object)
        values[:, numeric] = numbers
        readers = {at: category_reader(keys) for at, keys in wanted.categories.items()}
        for own, cells in zip(values, map(every.cells, rows), strict=True):
            own[list(readers)] = np.array([read(cells[at]) for at, read in readers.items()], object)
    labels = [] if label is None else [row.cells(separator)[label] for row in rows]
    return Frame(values, every.names, [row.number for row in rows], labels)


def _lines(texts: Iterable[str]) -> Iterator[Line]:
    """Those that are not blank. A quoted cell may go on in the next."""
    numbered = enumerate(texts, 1)
    for number, text in numbered:
        parts = [text]
        if text.count('"') % 2 and _OPEN_QUOTE.search(text):
            for _, more in numbered:
                parts.append(more)
                if more.count('"') % 2:
                    break
            else:
                raise InputError(f"line {number} opens a quote that is never closed; close it")
        if (text := " ".join(parts).replace("−", "-").replace("\N{NO-BREAK SPACE}", " ")).strip(" "):
            yield Line(number, text)


def _matrix(rows: list[Line], columns: Columns) -> NDArray[Any]:
    numbers = np.empty((len(rows), len(columns.chosen)))
    for at, row in enumerate(rows):
        try:
            numbers[at] = [cell.replace(",", ".").replace("_", "?") for cell in columns.cells(row)]
        except ValueError:
            numbers[at] = _numbers(row, columns)
    for at in np.flatnonzero(~np.isfinite(numbers).all(1) | (not columns.chosen)).tolist():
        numbers[at] = _numbers(rows[at], columns)
    _refuse_thousands(rows, columns)
    return numbers


def _separator(lines: list[Line], words: Set[str]) -> str:
    """The one that yields the most values in the last lines, where a decimal comma is part of its number."""
    samples = [line._replace(text=line.text[:10_000]) for line in lines[len(lines) // 2 :][-20:]]

    def values(separator: str) -> int:
        cells = (cell for line in samples for cell in line.trimmed(separator))
        return sum(bool(NUMBER.fullmatch(cell)) or plain(cell) in words for cell in cells)

    used = [mark for mark in SEPARATORS if any(mark in line.text.strip(" ") for line in samples)]
    return max(used, key=values, default=",")


def _columns(top: Top, line: Line, separator: str, wanted: Wanted) -> tuple[Columns, int | None]:
    """With the column of labels, if one is wanted."""
    header, features, width = top.header, wanted.features, wanted.width + bool(wanted.label)
    what, total = f"the header (line {line.number})", len(header) or width
    label = _label_column(wanted.label, header, total, what) if wanted.label else None
    index = has_index(header, width) and label != 0
    is_numbered = header[index:] == counting(width)
    if header and features and not (is_numbered and set(features) != set(header[index:])):
        return Columns(
            separator, total, places(features, header, what, wanted.unused), features, wanted.gaps
        ), label
    if len(header) == width and not header[0]:
        raise InputError(
            f"the first column has no name, like an index, which leaves {width - 1} of the {width} values "
            "that the net takes; name it if it is an input"
        )
    if total != width + index:
        fix = "remove any column of labels or row numbers" if total > width else "give a column each"
        raise InputError(
            f"{what} has {plural(total, 'column')}, but the net takes {plural(wanted.width, 'value')}"
            f"{' beside the label' * bool(wanted.label)}; {fix}, or start the line with '# ' if it is a title"
        )
    chosen = [at for at in range(index, total) if at != label]
    names = tuple(header[at] for at in chosen) if header and not is_numbered else ()
    return Columns(separator, total, chosen, names, wanted.gaps), label


def _label_column(label: str, header: list[str], total: int, what: str) -> int:
    found = [at for at, name in enumerate(header) if name == label]
    found = found or [at for at, name in enumerate(header) if plain(name) == plain(label)]
    if len(found) == 1 or (not found and label.isdecimal() and 0 < int(label) <= total):
        return found[0] if found else int(label) - 1
    cause = f"{what} has {listed(header)}" if header else "there is no header"
    raise InputError(
        f"no one column is called {label!r}: {cause}; give its name, or its number from 1 to {total}"
    )


def _check_first(rows: list[Line], top: Top, columns: Columns) -> None:
    """What is wrong with the first row may be that it is no row."""
    first = rows[0]
    cells = first.trimmed(columns.separator)
    try:
        _numbers(first, columns)
    except InputError as error:
        is_wording = 2 * sum(cell[:1].isalpha() for cell in cells) >= len(cells) > 0
        if not is_wording:
            raise
        if top.header:
            fix = "If it is the header, start the titles above it with '# '"
        else:
            fix = "If it is a title or a header, start it with '# '"
        raise InputError(f"{error}. {fix}") from None
    if not top.header and len(rows) > 1 and cells == counting(columns.total):
        shown = columns.separator.join(cells if len(cells) <= 4 else [*cells[:3], "..."])
        raise InputError(
            f"line {first.number} ({shown}) could be an input or a header of column numbers; delete it if it "
            "is a header (header=False in pandas), or write its 0 as 0.0 if it is an input"
        )


def _numbers(row: Line, columns: Columns) -> list[float]:
    """The slow way, which names what is wrong."""
    if COMMENT.match(row.text):
        raise InputError(f"line {row.number} is a comment among the rows; delete it or move it to the top")
    if not any(row.trimmed(columns.separator)):
        raise InputError(
            f"line {row.number} has no values; fill them in, or delete the line if it is no input"
        )
    numbers = []
    for column, cell in zip(columns.chosen, map(str.strip, columns.cells(row)), strict=True):
        if NUMBER.fullmatch(cell) and math.isfinite(number := float(cell.replace(",", "."))):
            numbers.append(number)
        elif cell.lower() in TRUTH or (columns.gaps and MISSING.fullmatch(cell)):
            numbers.append(TRUTH.get(cell.lower(), math.nan))
        else:
            found = f"has {cell[:30]!r}" if cell else "is empty"
            raise InputError(f"line {row.number}, value {column + 1} {found}; put a plain number there")
    return numbers


def _refuse_thousands(rows: list[Line], columns: Columns) -> None:
    """One value such as 0,5 shows that its mark is a decimal one. Without any, it may group thousands."""

    def marked(mark: str) -> Iterator[tuple[Line, str]]:
        sign = '"' if mark == columns.separator else mark
        cells = ((row, cell) for row in rows if sign in row.text for cell in columns.cells(row))
        return ((row, cell.strip()) for row, cell in cells if mark in cell)

    for mark in ",." if columns.separator == ";" or any(marked(",")) else "":
        if any(marked(mark)) and all(GROUPED.fullmatch(cell) for _, cell in marked(mark)):
            row, cell = next(marked(mark))
            raise InputError(
                f"line {row.number} has {cell}, where '{mark}' could mark decimals or thousands; "
                f"write {cell}0 or {cell.replace(mark, '')}"
            )
