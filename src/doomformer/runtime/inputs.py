"""A file or a pipe of inputs for a net: a NumPy array, or a table of text."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.ir import Shape
from doomformer.nets.columns import Frame
from doomformer.nets.converted import Converted
from doomformer.nets.encoding import Key, cell_of
from doomformer.nets.net import Net
from doomformer.nets.samples import samples
from doomformer.runtime.table import Wanted, parse_table

MAX_BYTES = 500_000_000
MAX_VALUES = 50_000_000
MAX_LINES = 2_000_000
MAX_LINE = 10_000_000
"""In characters."""


def inputs_for(net: Net, path: PathLike, clip: bool = False, label: str | None = None) -> tuple[Ints, Frame]:
    """The file's rows as the net takes them, and as they are. A converted net's are in its model's units."""
    wanted = Wanted(math.prod(net.input_shape), label=label)
    if not isinstance(net, Converted):
        table = read_inputs(path, net.input_shape, wanted)
        return net.check(table.values.reshape(-1, net.input_size)), table
    if net.encoding:
        wanted = wanted._replace(categories=_texts(net), unused=net.encoding.unused, gaps=True)
    table = read_inputs(path, net.input_shape, wanted._replace(features=net.feature_names))
    try:
        return net.encode(table.values, clip), table
    except InputError as error:
        row = re.match(r"row (\d+)", str(error))
        line = f", line {table.lines[int(row[1])]}" if row and table.lines else ""
        raise type(error)(f"{path}{line}: {error}") from None


def unknown_categories(net: Net, table: Frame) -> list[str]:
    """The text that its encoder took for no category at all, which may be a misspelling."""
    found = [set(table.values[:, at]).difference(keys) for at, keys in _texts(net).items()]
    return sorted(cell for cells in found for cell in cells if isinstance(cell, str))


def _texts(net: Net) -> dict[int, list[Key]]:
    """The categories of the columns that hold text."""
    known = net.encoding.categories() if isinstance(net, Converted) and net.encoding else {}
    return {at: keys for at, keys in known.items() if any(isinstance(cell_of(key), str) for key in keys)}


def read_inputs(path: PathLike, shape: Shape | None, wanted: Wanted | None = None) -> Frame:
    """The inputs as (rows, *shape). Without a shape they keep that of a .npy file."""
    wanted = wanted or Wanted(math.prod(shape or ()))
    try:
        with Path(path).open("rb") as file:
            if Path(path).suffix.lower() == ".npy" or file.peek().startswith(np.lib.format.MAGIC_PREFIX):
                if wanted.label:
                    raise InputError("an array has no column of labels; give a CSV file that has one")
                array = _read_array(file)
                return Frame(array if shape is None else _in_shape(array, shape, wanted.gaps))
            if shape is None:
                raise InputError("the model's input has no fixed shape and text gives none; save a .npy")
            table = parse_table(_read_lines(file), wanted, _check_values)
            return replace(table, values=table.values.reshape(-1, *shape))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def _check_size(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise RangeError(f"it has over {limit:,} {unit}; split it into several files")


def _check_values(count: int) -> None:
    _check_size(count, MAX_VALUES, "values")


def _read_lines(file: io.BufferedReader) -> Iterator[str]:
    """The limits are checked on the way, since a pipe has no size and may have no end."""
    size = 0
    with io.TextIOWrapper(file, "utf-8-sig", "replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if "\0" in line:
                raise InputError("this is not UTF-8 text; save it as CSV (UTF-8), or with numpy.save as .npy")
            if len(line) > MAX_LINE:
                raise RangeError(f"line {number} has over {MAX_LINE:,} characters; write one input a line")
            size += len(line.encode())
            _check_size(size, MAX_BYTES, "bytes")
            _check_size(number, MAX_LINES, "lines")
            yield line.removesuffix("\n")


def _read_array(file: io.BufferedReader) -> Floats:
    """The header is judged before any data is read, and nothing is unpickled."""
    damaged = InputError("it is damaged or not an array of numbers; write it with numpy.save")
    npy = np.lib.format
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(file)
    except Exception:  # NumPy's header parser lets many kinds of error through
        raise damaged from None
    if dtype.kind not in "biuf":
        raise InputError(f"it holds {dtype.name}; save an array of integers or floats")
    if min(shape, default=1) < 1:
        raise InputError("the array is empty; save at least one input")
    _check_values(count := math.prod(shape))
    if len(data := file.read(count * dtype.itemsize)) < count * dtype.itemsize:
        raise damaged
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")
    return np.array(array, np.float64, order="C")


def _in_shape(array: Floats, shape: Shape, gaps: bool) -> Floats:
    """A flat net also takes grey images, which have no channels to be in the wrong place."""
    axes = [length for length in array.shape[1:] if length > 1]
    if len(shape) == 1 and len(axes) == 2 and math.prod(axes) == shape[0]:
        array = array.reshape(-1, *shape)
    samples(np.nan_to_num(array) if gaps else array, shape, "the array")
    return array.reshape(-1, *shape)
