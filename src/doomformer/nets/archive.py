"""The model file: a .npz of plain arrays, and a JSON entry that gives its version, kind and structure."""

import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike, atomic

VERSION = 2
MAX_BYTES = 2**30
_HEADER = "doomformer"
_ARRAY = "$array"


def write(path: PathLike, kind: str, fields: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray | np.generic) -> dict[str, str]:
        name = f"array{len(arrays)}"
        arrays[name] = array
        return {_ARRAY: name}

    header = json.dumps({"version": VERSION, "kind": kind, "fields": fields}, default=set_aside)
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    with atomic(path) as file:
        np.savez_compressed(file, **arrays)


def read(path: PathLike) -> tuple[int, str, dict[str, Any]]:
    """The version, the kind and the fields."""
    try:
        with zipfile.ZipFile(path) as file:
            if sum(entry.file_size for entry in file.infolist()) > MAX_BYTES:
                raise RangeError(f"{path} unpacks to over {MAX_BYTES >> 20} MB, more than any map holds")
            arrays = {name.removesuffix(".npy"): _read_array(file, name) for name in file.namelist()}
        header = json.loads(
            arrays[_HEADER].tobytes(),
            object_hook=lambda node: arrays[node[_ARRAY]] if _ARRAY in node else node,
        )
        if header["version"] not in range(1, VERSION + 1):
            raise InputError(
                f"{path} has format version {header['version']} and this release reads up to {VERSION}; "
                "upgrade doomformer"
            )
        return header["version"], str(header["kind"]), dict(header["fields"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}; check the path") from error
    except Exception as error:  # zipfile and NumPy's header parser let many kinds of error through
        raise InputError(
            f"{path} is damaged or is not a model file; write one with net.save(path)"
        ) from error


def _read_array(file: zipfile.ZipFile, name: str) -> np.ndarray:
    """Trusts the bytes that are there, since the header's shape could ask for any amount of memory."""
    with file.open(name) as entry:
        np.lib.format.read_magic(entry)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(entry)
        flat = np.frombuffer(entry.read(), dtype, count=math.prod(shape))
    return flat.reshape(shape, order="F" if fortran else "C")
