"""Workers as processes on this machine.

They are fresh interpreters that never import the caller's main module, so a script needs no guard and a
notebook works. A worker ends when its standard input closes, however its parent ended. The pools of
the standard library and of loky promise neither that nor to outlive one worker's death.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from doomformer import machine
from doomformer.errors import InputError
from doomformer.parallel.pool import Handler, Reply, Worker, serve

_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as local; local.work(int(sys.argv[1]))"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Local:
    def capacity(self, memory: float) -> int:
        return min(machine.cores(), int(self.largest_memory() // memory))

    def largest_memory(self) -> float:
        return machine.free_memory()

    def employer(self, handler: Handler, memory: float) -> Callable[[], Worker]:
        try:
            return partial(_Process, cloudpickle.dumps(handler))
        except TypeError as error:
            raise InputError(f"cannot copy this net to other processes ({error}); use one worker") from error


class _Process:
    def __init__(self, handler: bytes) -> None:
        self._line, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=_ONE_THREAD | dict(os.environ),
                start_new_session=True,  # Ctrl+C is for the parent, which then closes its workers
            )
        self._thread = ThreadPoolExecutor(1, "doomformer worker")
        self.ready = self._thread.submit(self._ask, handler)

    def submit(self, job: Any) -> Future[Reply]:
        return self._thread.submit(self._ask, cloudpickle.dumps(job))

    def close(self) -> None:
        self._process.communicate()
        self._thread.shutdown()
        self._line.close()

    def _ask(self, message: bytes) -> Reply:
        try:
            self._line.send_bytes(message)
            reply: Reply = self._line.recv()
        except (EOFError, OSError):
            raise ChildProcessError(f"exit status {self._process.wait()}") from None
        return reply


def work(descriptor: int) -> None:
    """A worker's whole life. Its games' guardians clear up after it."""

    def leave_with_the_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=leave_with_the_parent, daemon=True).start()
    line = Connection(descriptor)
    try:
        handler, error = serve(cloudpickle.loads, line.recv_bytes())
        line.send(Reply(error=error))
        while True:
            line.send_bytes(cloudpickle.dumps(serve(handler, line.recv())))
    except (EOFError, OSError):
        os._exit(0)
