"""The WAD container: a header, the lumps' bytes, and a directory of their names."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike
from doomformer.wad import pk3

MAX_BYTES = 2**31 - 1
"""The engines hold offsets in signed 32-bit integers."""
MAX_LUMPS = 65_536

_HEADER = struct.Struct("<4sII")  # magic, number of lumps, offset of the directory
_ENTRY = struct.Struct("<II8s")  # offset, size, name
_NAME = re.compile(r"[!-`{-~]{1,8}")


class Lump(NamedTuple):
    name: str
    data: bytes


def write_wad(file: BinaryIO, lumps: Iterable[tuple[str, bytes | Iterable[bytes]]]) -> None:
    """Write a PWAD to an empty, seekable file. A lump that comes in chunks is never held whole."""
    end = file.write(bytes(_HEADER.size))
    directory: list[bytes] = []
    for name, data in lumps:
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a lump; use 1 to 8 capitals, digits or underscores")
        start = end
        for chunk in [data] if isinstance(data, bytes) else data:
            end += file.write(chunk)
            if end + _ENTRY.size * (len(directory) + 1) > MAX_BYTES:
                raise RangeError(f"a WAD holds {MAX_BYTES:,} bytes, and {name} passes that; split the map")
        directory.append(_ENTRY.pack(start, end - start, name.encode()))
    file.write(b"".join(directory))
    file.seek(0)
    file.write(_HEADER.pack(b"PWAD", len(directory), end))


def read_wad(path: PathLike) -> list[Lump]:
    """Every lump, in order, of a WAD or of the one in a PK3. The directory is checked first."""
    source = Path(path)
    try:
        size = source.stat().st_size
        if size < _HEADER.size or not source.is_file():
            raise InputError(f"{path} is not a WAD; name a .wad or .pk3 file")
        if size > MAX_BYTES:
            raise RangeError(f"{path} has {size:,} bytes and a WAD at most {MAX_BYTES:,}; name a .wad file")
        with pk3.unpacked(path, MAX_BYTES) if pk3.is_pk3(path) else source.open("rb") as file:
            lumps, size = [], file.seek(0, 2)
            file.seek(0)
            for offset, length, name in _directory(file, size, path):
                file.seek(offset)
                lumps.append(Lump(name.split(b"\0")[0].decode("latin-1").upper(), file.read(length)))
            return lumps
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error


def check_map(path: PathLike) -> set[str]:
    """Gives the names of its lumps."""
    if not {"MAP01", "TEXTMAP"} <= (names := {lump.name for lump in read_wad(path)}):
        raise InputError(f"{path} has no UDMF map MAP01; write one with `doomformer build`")
    return names


def _directory(file: BinaryIO, size: int, path: PathLike) -> list[tuple[int, int, bytes]]:
    def damaged(cause: str) -> InputError:
        return InputError(f"{path} is damaged or cut short: {cause}; copy or build it again")

    magic, count, start = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic not in (b"PWAD", b"IWAD"):
        raise InputError(f"{path} is not a WAD: it does not start with PWAD or IWAD; name a .wad file")
    if start + count * _ENTRY.size > size:
        raise damaged("its directory lies past its end")
    if count > MAX_LUMPS:
        raise RangeError(f"{path} has {count:,} lumps and the limit is {MAX_LUMPS:,}; keep just the map")
    file.seek(start)
    entries = list(_ENTRY.iter_unpack(file.read(count * _ENTRY.size)))
    if any(length and offset + length > size for offset, length, _ in entries):
        raise damaged("a lump lies past its end")
    if sum(length for _, length, _ in entries) > size:
        raise damaged("its lumps overlap")
    return entries
