"""The top of a table of text: where its rows begin, and what its columns are called."""

import contextlib
import csv
import re
from collections.abc import Set
from itertools import product
from typing import NamedTuple

from doomformer.nets.columns import Names, plain

SEPARATORS = ("\t", ";", "|", ",", " ")
"""In the order of trust: a comma may be a decimal mark, and a space may be padding."""
MOST_LINES, MOST_CHARACTERS = 1_000, 10_000_000
"""How far down the header is looked for."""

NUMBER = re.compile(r"[-+]?(\d+(\.\d*|,\d+)?|[.,]\d+)([eE][-+]?\d+)?")
VALUE = re.compile(NUMBER.pattern + r"|[?.-]|NA|#[^a-z\s#]+|(?i:[-+]?(nan|n/a|null|none|inf|true|false))")
"""What belongs in a row, sound or not. Spreadsheets write their errors as #N/A, #NV or #WERT!."""
COMMENT = re.compile(r'\s*"?(#+ |#$|//)')
_TITLE = re.compile(r"[^\W\d_]{2}|^#")
_NAME = re.compile(r"[^\d+-]*[^\W\d_]")
_WORD = re.compile(r"[^\W_]+")


class Line(NamedTuple):
    number: int
    text: str

    def cells(self, separator: str) -> list[str]:
        """With their padding, and with any empty ones at the end."""
        text = self.text.replace("\t", " ").strip() if separator == " " else self.text
        if '"' in text:
            with contextlib.suppress(csv.Error):
                return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        return text.split(None if separator == " " else separator)

    def trimmed(self, separator: str) -> list[str]:
        cells = [cell.strip() for cell in self.cells(separator)]
        while cells and not cells[-1]:
            cells.pop()
        return cells


class Top(NamedTuple):
    length: int
    """How many lines come before the rows. The last of them is the header, if there is one."""
    header: list[str]


def find_top(lines: list[Line], separator: str, width: int, features: Names, words: Set[str]) -> Top:
    """The header names the features, or else is the first line with a name for each column.

    `words` are the categories that rows may hold, made `plain`.
    """
    above: list[list[str] | None] = []  # None for a comment
    first_row, size = None, 0
    for line in lines[:MOST_LINES]:
        cells = None if COMMENT.match(line.text) else line.trimmed(separator)
        if cells and _is_row(cells, width):
            first_row = cells
        if first_row or (size := size + len(line.text)) > MOST_CHARACTERS:
            break
        above.append(cells)

    if features and (named := _naming(lines[: len(above)], separator, features)):
        return named
    for at, names in enumerate(above):
        if names and len(names) - has_index(names, width) == width:
            return Top(at + 1, names) if _are_names(names, words) else Top(at, [])
    if first_row and len(above) + 1 < len(lines) and _is_header_of_numbers(first_row, width, features):
        return Top(len(above) + 1, first_row)
    # A header of another width is still the header. Without any, all that is no plain title is a row.
    for at, names in enumerate(above):
        is_gap_below_title = not names and any(above[:at])
        if names is not None and not is_gap_below_title and not _is_title(names, separator):
            return Top(at + 1, names) if _are_names(names, words) else Top(at, [])
    return Top(len(above), [])


def has_index(header: list[str], width: int) -> bool:
    """A data frame's index is an extra first column that has no name."""
    return len(header) == width + 1 and header[0] in ("", "Unnamed: 0")


def counting(width: int) -> list[str]:
    """What pandas writes over columns that have no names."""
    return [str(column) for column in range(width)]


def _is_row(cells: list[str], width: int) -> bool:
    """A title may have a number in it, as "Exported,2024" has, but it is not as wide as the rows."""
    values = [bool(VALUE.fullmatch(cell)) for cell in cells[:100] if cell]
    return any(values) and (values[0] or 2 * sum(values) > len(values) or len(cells) == width)


def _is_title(cells: list[str], separator: str) -> bool:
    filled = [cell for cell in cells if cell]
    return (len(filled) == 1 or separator == " ") and any(map(_TITLE.search, filled))


def _are_names(cells: list[str], words: Set[str]) -> bool:
    if words and 2 * sum(plain(cell) in words for cell in cells) >= len(cells):
        return False
    repeats_one_word = len(cells) > 1 and len(set(cells)) == 1
    return any(map(_NAME.match, cells)) and not any(map(VALUE.fullmatch, cells)) and not repeats_one_word


def _is_header_of_numbers(cells: list[str], width: int, features: Names) -> bool:
    """Features may be named by years or wavelengths."""
    return cells == ["", *counting(width)] or 2 * len(set(features).intersection(cells)) > len(features)


def _naming(lines: list[Line], separator: str, features: Names) -> Top | None:
    """The first line that names the features best. `numpy.savetxt` makes it a comment, with any separator."""
    words, names = set(_WORD.findall(" ".join(features).casefold())), set(map(plain, features))
    best, best_fit = None, (-1, False, False)
    for at, (number, text) in enumerate(lines):
        if 2 * len(words.intersection(_WORD.findall(text.casefold()))) <= len(words):
            continue
        for mark, bare in product(dict.fromkeys((separator, *SEPARATORS)), (text, text.lstrip("#/ "))):
            header = Line(number, bare).trimmed(mark)
            fit = len(names.intersection(map(plain, header))), mark == separator, bare == text
            if fit > best_fit:
                best, best_fit = Top(at + 1, header), fit
    return best
