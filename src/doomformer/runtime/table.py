"""Rows of numbers in text, as people, spreadsheets, NumPy and pandas write them.

Below the header, every line that is not blank is one row, or an error that names it.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from doomformer.errors import InputError
from doomformer.nets.columns import Frame, Names, places
from doomformer.runtime.header import COMMENT, NUMBER, SEPARATORS, Line, Top, counting, find_top, has_index
from doomformer.text import plural

DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[\s,;]*', re.IGNORECASE)
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""1,234 is a thousand and more in some countries, and little more than one in others."""


class Columns(NamedTuple):
    """Where a row has the net's inputs."""

    separator: str
    total: int
    chosen: list[int]
    names: Names = ()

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


def parse_table(
    texts: Iterable[str], width: int, features: Names, check_count: Callable[[int], None]
) -> Frame:
    """`width` values a row. Under a header, `features` are found by name and other columns are left out.

    `check_count` may refuse the number of values before they are parsed.
    """
    plain = (text.replace("−", "-").replace("\N{NO-BREAK SPACE}", " ") for text in texts)
    lines = [Line(number, text) for number, text in enumerate(plain, 1) if text.strip(" ")]
    declared = DECLARED_SEPARATOR.fullmatch(lines[0].text) if lines else None
    separator = declared[1] if declared else _separator(lines)
    # Between tabs, as between commas, there are cells that lack their values.
    lines = [line for line in lines[bool(declared) :] if separator == "\t" or line.text.strip()]
    top = find_top(lines, separator, width, features)
    if not (rows := lines[top.length :]):
        raise InputError(f"there are no rows of numbers in it; write {plural(width, 'value')} on each line")
    columns = _columns(top, lines[top.length - 1], separator, width, features)
    _check_first(rows, top, columns)
    check_count(len(rows) * width)

    values = np.empty((len(rows), width))
    for at, row in enumerate(rows):
        try:
            values[at] = [cell.replace(",", ".").replace("_", "?") for cell in columns.cells(row)]
        except ValueError:
            values[at] = _numbers(row, columns)
    for at in np.flatnonzero(~np.isfinite(values).all(1)).tolist():
        values[at] = _numbers(rows[at], columns)
    _refuse_thousands(rows, columns)
    return Frame(values, columns.names)


def _separator(lines: list[Line]) -> str:
    """The one that yields the most numbers in the last lines, where a decimal comma is part of its number."""
    samples = [line._replace(text=line.text[:10_000]) for line in lines[len(lines) // 2 :][-20:]]

    def numbers(separator: str) -> int:
        return sum(bool(NUMBER.fullmatch(cell)) for line in samples for cell in line.trimmed(separator))

    used = [mark for mark in SEPARATORS if any(mark in line.text.strip(" ") for line in samples)]
    return max(used, key=numbers, default=",")


def _columns(top: Top, line: Line, separator: str, width: int, features: Names) -> Columns:
    header = top.header
    if not header:
        return Columns(separator, width, list(range(width)))
    index = has_index(header, width)
    is_numbered = header[index:] == counting(width)
    if features and not (is_numbered and set(features) != set(header[index:])):
        chosen = places(features, header, f"the header (line {line.number})")
        return Columns(separator, len(header), chosen, features)
    if len(header) == width and not header[0]:
        raise InputError(
            f"the first column has no name, like an index, which leaves {width - 1} of the {width} values "
            "that the net takes; name it if it is an input"
        )
    if len(header) != width + index:
        fix = "remove any column of labels or row numbers" if len(header) > width else "give a column each"
        raise InputError(
            f"the header (line {line.number}) has {plural(len(header), 'column')}, but the net takes "
            f"{plural(width, 'value')}; {fix}, or start the line with '# ' if it is a title"
        )
    names = () if is_numbered else tuple(header[index:])
    return Columns(separator, len(header), list(range(index, len(header))), names)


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
    cells = [cell.strip() for cell in columns.cells(row)]
    for column, cell in zip(columns.chosen, cells, strict=True):
        if not NUMBER.fullmatch(cell) or math.isinf(float(cell.replace(",", "."))):
            found = f"has {cell[:30]!r}" if cell else "is empty"
            raise InputError(f"line {row.number}, value {column + 1} {found}; put a plain number there")
    return [float(cell.replace(",", ".")) for cell in cells]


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
