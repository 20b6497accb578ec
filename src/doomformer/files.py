"""Writing files so that a failure leaves the old one whole."""

import errno
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from doomformer.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[BinaryIO]:
    """A seekable file whose content goes to `path` once the block has ended without an error."""
    with writing(path):
        old = _status(path)
        with _pouring(path) if _is_stream(old) else _replacing(Path(path).resolve(), old) as file:
            yield file


def check_output(output: PathLike, *sources: PathLike) -> None:
    """For commands: fail before the work if its result could not be kept, or would replace what it read."""
    with writing(output):
        old = _status(output)
    target = Path(output).resolve()
    if str(target) in map(os.path.realpath, sources):
        raise InputError(f"{output} is an input of this command; write to another file")
    if target.is_dir() or not os.access(output if _is_stream(old) else target.parent, os.W_OK):
        raise InputError(f"cannot write {output}; name a file in a folder that exists and can be written")


@contextmanager
def writing(place: PathLike) -> Iterator[None]:
    """Blames any failure of the system in this block on `place`."""
    try:
        yield
    except OSError as error:
        remedy = "free some space, or " * (error.errno in (errno.ENOSPC, errno.EDQUOT))
        raise InputError(
            f"cannot write {place}: {error.strerror or error}; {remedy}choose another place"
        ) from error


def _status(path: PathLike) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return Path(path).stat()
    return None


def _is_stream(status: os.stat_result | None) -> bool:
    """A device or a pipe, which is written into and never replaced."""
    return status is not None and not stat.S_ISREG(status.st_mode)


@contextmanager
def _pouring(path: PathLike) -> Iterator[BinaryIO]:
    # Opened first, so that whoever reads a FIFO sees it end even if the block fails.
    with Path(path).open("wb") as stream, tempfile.TemporaryFile(buffering=0) as draft:
        with (
            writing(f"a draft in {tempfile.gettempdir()}"),
            open(draft.fileno(), "wb", closefd=False) as file,
        ):
            yield file
        draft.seek(0)
        shutil.copyfileobj(draft, stream)


@contextmanager
def _replacing(target: Path, old: os.stat_result | None) -> Iterator[BinaryIO]:
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if old else 0o666)) as file:
            if old:
                _inherit(draft, old)
            yield file
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _inherit(draft: Path, old: os.stat_result) -> None:
    """The old file's group, owner and mode, as far as the user's rights and the file system allow."""
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):
            os.chown(draft, owner, group)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))
