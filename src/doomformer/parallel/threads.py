"""Workers as threads of this process, which need no start of their own but share one interpreter."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from doomformer.parallel.pool import Handler, Reply, serve


class Thread:
    """A `Worker`. `finish` is called when its last job has ended."""

    def __init__(self, handler: Handler, finish: Callable[[], None]) -> None:
        self._handler, self._finish = handler, finish
        self._thread = ThreadPoolExecutor(1, "doomformer worker")
        self.ready = self._thread.submit(Reply)

    def submit(self, job: Any) -> Future[Reply]:
        return self._thread.submit(serve, self._handler, job)

    def close(self) -> None:
        self._thread.shutdown()
        self._finish()
