"""A file or a pipe of inputs for a net: a NumPy array, or a table of text."""

import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from doomformer.arrays import Floats, Ints
from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.ir import Shape
from doomformer.nets.columns import Frame, Names
from doomformer.nets.converted import Converted
from doomformer.nets.net import Net
from doomformer.nets.samples import samples
from doomformer.runtime.table import parse_table

MAX_BYTES = 500_000_000
MAX_VALUES = 50_000_000
MAX_LINES = 2_000_000
MAX_LINE = 10_000_000
"""In characters."""


def inputs_for(net: Net, path: PathLike) -> Ints:
    """The file's rows as the net takes them. Those for a converted net are in its float model's units."""
    if isinstance(net, Converted):
        return net.encode(read_inputs(path, net.features.shape, net.feature_names).values)
    return net.check(read_inputs(path, net.input_shape).values.reshape(-1, net.input_size))


def read_inputs(path: PathLike, shape: Shape | None, features: Names = ()) -> Frame:
    """The inputs as (rows, *shape). Without a shape they keep that of a .npy file."""
    try:
        with Path(path).open("rb") as file:
            if Path(path).suffix.lower() == ".npy" or file.peek().startswith(np.lib.format.MAGIC_PREFIX):
                array = _read_array(file)
                return Frame(array if shape is None else _in_shape(array, shape))
            if shape is None:
                raise InputError("the model's input has no fixed shape and text gives none; save a .npy")
            table = parse_table(_read_lines(file), math.prod(shape), features, _check_values)
            return Frame(table.values.reshape(-1, *shape), table.columns)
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


def _in_shape(array: Floats, shape: Shape) -> Floats:
    """A flat net also takes grey images, which have no channels to be in the wrong place."""
    axes = [length for length in array.shape[1:] if length > 1]
    if len(shape) == 1 and len(axes) == 2 and math.prod(axes) == shape[0]:
        array = array.reshape(-1, *shape)
    return samples(array, shape, "the array")[0].reshape(-1, *shape)
