"""The PK3: a zip archive. Engines load a WAD that lies at its root as if it had been named beside it."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from doomformer.errors import InputError, RangeError
from doomformer.files import PathLike

SUFFIX = ".pk3"
_WAD, _README = "level.wad", "readme.txt"
_MAGIC = b"PK\3\4"


def write_pk3(file: BinaryIO, write_wad: Callable[[BinaryIO], object], readme: str) -> None:
    """The same level always gives the same bytes."""
    with tempfile.TemporaryFile() as wad, zipfile.ZipFile(file, "w") as archive:
        write_wad(wad)
        wad.seek(0)
        archive.writestr(_entry(_README), readme)
        with archive.open(_entry(_WAD), "w") as packed:
            shutil.copyfileobj(wad, packed, 1 << 20)


def is_pk3(path: PathLike) -> bool:
    with Path(path).open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def unpacked_size(path: PathLike) -> int:
    if not is_pk3(path):
        return Path(path).stat().st_size
    with _opened(path) as archive:
        return archive.getinfo(_WAD).file_size


@contextmanager
def unpacked(path: PathLike, most_bytes: int) -> Iterator[BinaryIO]:
    """The WAD in a PK3, as a temporary file."""
    with _opened(path) as archive, tempfile.TemporaryFile() as wad:
        if (size := archive.getinfo(_WAD).file_size) > most_bytes:
            raise RangeError(f"{path} unpacks to {size:,} bytes and a WAD has {most_bytes:,} at most")
        with archive.open(_WAD) as packed:
            shutil.copyfileobj(packed, wad, 1 << 20)
        wad.seek(0)
        yield wad


@contextmanager
def _opened(path: PathLike) -> Iterator[zipfile.ZipFile]:
    """An engine would load any other file too, so a check of the WAD alone would say nothing."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sorted(archive.namelist()) not in ([_WAD], [_WAD, _README]):
                raise InputError(
                    f"{path} is not a WAD, and holds other files than a PK3's {_WAD} and {_README}; "
                    "write one with `doomformer build`"
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}; copy or build it again") from error


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return entry
