"""Workers as Ray actors. Nodes share no files: maps reach them through the object store."""

import gc
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from doomformer import machine
from doomformer.errors import DoomformerError, EngineError
from doomformer.parallel.pool import Handler, Reply, Worker, serve

OBJECT_STORE_BYTES = 200_000_000
"""For a Ray that we start. Larger maps spill to its temporary folder."""
_CLOSING_SECONDS = 2
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Without it, Ray finds its own address by aiming a socket at a public one, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_worker_niceness": "0",
}


@contextmanager
def on_loopback() -> Iterator[dict[str, Any]]:
    """Nodes started in this block, with the options that it gives, contact nothing outside the machine.

    `include_dashboard=False` is not enough: Ray still starts the dashboard's process for its usage module,
    which asks the clouds' metadata services where it is. Only a private method keeps that from starting, so
    a Ray without it is refused. Ray also asks those services about any TPU that it may use.
    """
    with ExitStack() as patches:
        patches.enter_context(patch.dict(os.environ, _QUIET))
        try:
            patches.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            patches.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError) as error:
            raise DoomformerError(
                f"Ray {ray.__version__} cannot be kept from contacting other hosts, so it was not started; "
                "install a version that can with: pip install 'doomformer[ray]'"
            ) from error
        yield {
            "include_dashboard": False,
            "num_gpus": 0,
            "resources": {"TPU": 0},
            "object_store_memory": OBJECT_STORE_BYTES,
        }


@contextmanager
def connect(address: str | None, workers: int | None) -> Iterator["Cluster"]:
    """The cluster that this process is in already, or the one at `address`, or else a new local one."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            if in_main := threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
            stack.callback(ray.shutdown)
            with on_loopback() as options:
                options |= {"num_cpus": workers or machine.cores(), "_temp_dir": folder}
                options["_memory"] = int(machine.free_memory())
                _join(address or "local", {} if address else options)
            if in_main:  # Ray's own handler prints a stack dump and aborts, and would stay for good
                signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        yield Cluster()


def _join(address: str, options: dict[str, Any]) -> None:
    try:
        head = urlsplit(address if "//" in address else f"//{address}")
        if head.port:  # Ray itself would go on trying for many minutes
            socket.create_connection((head.hostname, head.port), timeout=5).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (OSError, RuntimeError, ValueError) as error:
        raise EngineError(f"cannot reach Ray at {address}: {error}; check the address") from error


class Cluster:
    def capacity(self, memory: float) -> int:
        return sum(int(min(node.get("CPU", 0), node["memory"] // memory)) for node in live_nodes().values())

    def largest_memory(self) -> float:
        return max((node["memory"] for node in live_nodes().values() if node.get("CPU")), default=0)

    def employer(self, handler: Handler, memory: float) -> Callable[[], Worker]:
        actors = ray.remote(_Actor).options(num_cpus=1, memory=int(memory))
        return partial(_Remote, actors, ray.put(handler))


def live_nodes() -> dict[str, dict[str, float]]:
    """The resources of each."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    return {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}


def dismiss(actor: Any, started: bool = True) -> None:
    """It gets a moment to close its games."""
    if started:
        ray.wait([actor.close.remote()], timeout=_CLOSING_SECONDS)
    ray.kill(actor)


class _Actor:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def greet(self) -> Reply:
        return Reply()

    def work(self, job: Any) -> Reply:
        return serve(self._handler, job)

    def close(self) -> None:
        """A dropped handler takes its games along."""
        del self._handler
        gc.collect()


class _Remote:
    def __init__(self, actors: Any, handler: Any) -> None:
        self._actor = actors.remote(handler)
        self.ready: Future[Reply] = self._actor.greet.remote().future()

    def submit(self, job: Any) -> Future[Reply]:
        future: Future[Reply] = self._actor.work.remote(job).future()
        return future

    def close(self) -> None:
        dismiss(self._actor, self.ready.done())
