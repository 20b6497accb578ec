"""Built maps, kept on disk under a hash of their content."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from doomformer.compiler.level import Level
from doomformer.errors import InputError

MAX_BYTES = 8 << 30
_passing: list[Path] = []


def cache_directory() -> Path:
    return Path(os.environ.get("DOOMFORMER_CACHE") or user_cache_path("doomformer")).absolute()


@contextmanager
def passing_cache() -> Iterator[None]:
    """For maps that would only crowd the cache: those built in this block are gone after it."""
    with tempfile.TemporaryDirectory() as folder:
        _passing.append(Path(folder))
        try:
            yield
        finally:
            _passing.pop()


def cached_wad(level: Level) -> Path:
    """The level's WAD. A copy that no longer matches its checksum is written again."""
    wad = (_passing[-1] if _passing else cache_directory()) / f"{level.digest[:32]}.wad"
    checksum = wad.with_suffix(".crc")
    with suppress(OSError):
        if checksum.read_bytes() == _checksum(wad):
            with suppress(OSError):
                wad.touch()
            return wad
    try:
        wad.parent.mkdir(parents=True, exist_ok=True)
        level.save(wad)
        checksum.write_bytes(_checksum(wad))
    except (OSError, InputError) as error:
        cause = error.__cause__ or error
        raise InputError(
            f"cannot keep maps in {wad.parent}: {getattr(cause, 'strerror', None) or cause}; "
            "see that it can be written and has room, or set DOOMFORMER_CACHE to another folder"
        ) from error
    _drop_least_used(wad.parent)
    return wad


def _checksum(wad: Path) -> bytes:
    crc = 0
    with wad.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return b"%08x" % crc


def _drop_least_used(directory: Path) -> None:
    with suppress(OSError):  # another process is doing the same, or the files are another user's
        ours = [(wad.stat(), wad) for wad in directory.glob("[0-9a-f]" * 32 + ".wad")]
        total = 0
        for status, wad in sorted(ours, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > MAX_BYTES:
                wad.unlink()
                wad.with_suffix(".crc").unlink()
