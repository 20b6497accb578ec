"""Standard output that copes with any terminal, and says so when it cannot be written."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from doomformer.files import writing

_ITSELF = ("/dev/stdout", "/dev/fd/1")


@contextmanager
def guarded_stdout() -> Iterator[None]:
    """Whatever is printed in this block has been written by its end, or else there is an error."""
    # When a file is sent to standard output, words would spoil it.
    stream = sys.stderr if any(word.endswith(_ITSELF) for word in sys.argv) else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="replace")
    guarded = _Guarded(stream or io.StringIO())  # a stream that the shell has closed is None
    with redirect_stdout(cast(TextIO, guarded)), redirect_stderr(sys.stderr or io.StringIO()):
        try:
            yield
        finally:
            guarded.flush()


class _Guarded:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._watched():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._watched():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        with writing("standard output"):
            try:
                yield
            except OSError as error:
                # Python would try the same bytes again as it exits, and complain.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
                if isinstance(error, BrokenPipeError):  # a reader such as `head` has seen enough
                    sys.exit(1)
                raise
