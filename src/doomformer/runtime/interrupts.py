"""Ctrl+C between two blocks of passes costs nothing, so one that comes during a block waits for its end."""

import threading
from _signal import SIGINT, getsignal, signal  # type: ignore[import-not-found]
from types import FrameType


class DeferredInterrupt:
    """In this block, a first SIGINT is handled when the block has ended, and a second at once.

    It goes round the module `signal`, whose enums would cost a small pass a tenth of its time.
    """

    def __enter__(self) -> None:
        self._waiting: list[FrameType | None] = []
        self._handler = getsignal(SIGINT) if threading.current_thread() is threading.main_thread() else None
        if callable(self._handler):
            signal(SIGINT, self._wait)

    def __exit__(self, *_: object) -> None:
        if callable(self._handler):
            signal(SIGINT, self._handler)
            if self._waiting:
                self._handler(SIGINT, self._waiting.pop())

    def _wait(self, number: int, frame: FrameType | None) -> None:
        if self._waiting and self._handler:
            self._handler(number, self._waiting.pop())
        else:
            self._waiting.append(frame)
