"""One net on many inputs, in many games."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from doomformer import machine
from doomformer.arrays import Ints
from doomformer.circuit import Circuit
from doomformer.circuit.builder import DEFAULT_OPT, Weights
from doomformer.compiler import forecast
from doomformer.compiler.cache import cached_wad
from doomformer.compiler.costs import memory_needed
from doomformer.compiler.stages import Mode, games_of
from doomformer.compiler.tiles import Tiles
from doomformer.errors import EngineError, InputError, PassError, RangeError
from doomformer.extras import require
from doomformer.files import PathLike
from doomformer.lowering.partition import Partition
from doomformer.nets.custom import as_net
from doomformer.nets.graph import Graph
from doomformer.nets.graph_net import GraphNet
from doomformer.nets.net import Net, Values
from doomformer.parallel.local import Local
from doomformer.parallel.ordering import by_likeness
from doomformer.parallel.pool import TRIES, Backend, WorkersDied, share
from doomformer.parallel.spread import spread
from doomformer.parallel.threads import Thread
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.runtime.record import Notes, open_record
from doomformer.text import gigabytes

Progress = bool | Callable[[int, int], object] | None
BackendName = Literal["local", "ray"]

WORKER_BYTES = 80e6
WORKER_START_SECONDS = 0.7
_JOB_SECONDS = 0.2
"""A job is as many inputs as take this long, which hides the trip to a worker and back."""
_JOBS_A_SECOND = 100
"""With many workers jobs are longer, so that the parent keeps up."""
_OVERLAPPING = 32
_MOST_THREADS = 4


@dataclass(frozen=True)
class PoolOptions:
    """Who runs the games. See `run_many`."""

    workers: int | None = None
    backend: BackendName = "local"
    address: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and not (isinstance(self.workers, int | np.integer) and self.workers > 0):
            raise InputError(f"workers is {self.workers!r}; give 1 or more, or None to fit the machine")
        if self.backend not in ("local", "ray"):
            raise InputError(f"backend is {self.backend!r}; choose 'local' or 'ray'")
        if self.address and self.backend != "ray":
            raise InputError("an address is for a Ray cluster; add backend='ray'")
        if self.backend == "ray":
            require("ray", "ray")

    def open(self) -> AbstractContextManager[Backend]:
        if self.backend == "local":
            return nullcontext(Local())
        from doomformer.parallel.cluster import connect

        return connect(self.address, self.workers)


@dataclass(frozen=True)
class Batch:
    outputs: Ints
    workers: int
    exact: int
    """Inputs whose outputs were compared with the reference, now or when the record was opened."""
    resumed: int
    """Inputs whose results were in the record already."""
    maps: int
    tics_per_pass: int


def run_many(
    net: Net | Circuit,
    inputs: ArrayLike,
    workers: int | None = None,
    backend: BackendName = "local",
    address: str | None = None,
    progress: Progress = None,
    *,
    opt: int = DEFAULT_OPT,
    weights: Weights = "auto",
    mode: Mode = "auto",
    record: PathLike | None = None,
) -> Ints:
    """The output for each row of `inputs`, in their order, with every pass checked as `brain(x)` checks it.

    `workers` defaults to as many as the cores, the memory and the size of the job warrant. The "ray" backend
    joins the cluster at `address`, or starts a local one. `progress` is True for a bar, or a function of
    (done, total). `record` is a file that takes results as they arrive, and from which the same run resumes.
    """
    pool, net = PoolOptions(workers, backend, address), as_net(net)
    rows = _checked(net, inputs)
    return run_batch(compile_for(pool, net, opt, weights, mode), rows, pool, progress, record).outputs


def compile_for(pool: PoolOptions, net: Net, opt: int, weights: Weights, mode: Mode) -> Brain:
    """Each worker on a cluster gets a copy of the net. If it has state or is too large, it is spread."""
    if pool.backend == "ray" and mode != "map" and isinstance(net, GraphNet):
        is_spread = net.stateful and not pool.workers
        if pool.address and not is_spread:
            games = forecast.for_partition(Partition(net.graph, weights, None, machine.cores())).games
            with pool.open() as cluster:
                room = min(cluster.largest_memory(), machine.free_memory())
            is_spread = memory_needed(games) + WORKER_BYTES > room
        if is_spread:
            brain: Brain = spread(net, pool.address, opt, weights=weights)
            return brain
    return compile(net, opt, weights=weights, mode=mode)


def _checked(net: Net, inputs: ArrayLike) -> Ints:
    """`net.check`, with the index of the first bad input in its error."""
    try:
        return net.check(inputs)
    except InputError:
        if (
            isinstance(inputs, list | tuple | np.ndarray)
            and np.iterable(inputs)
            and any(map(np.iterable, inputs))
        ):
            for index, row in enumerate(inputs):
                try:
                    net.check(row)
                except InputError as error:
                    raise type(error)(f"input {index}: {error}") from None
        raise


def run_batch(
    brain: Brain,
    inputs: ArrayLike,
    pool: PoolOptions,
    progress: Progress = None,
    record: PathLike | None = None,
    notes: Notes | None = None,
) -> Batch:
    """`run_many` on a brain that has not started. It is closed afterwards."""
    rows, stateful = np.atleast_2d(_checked(brain.net, inputs)), brain.netlist.stateful
    if not brain.levels:  # it is spread over the cluster already
        pool = PoolOptions(1)
    if stateful and ((pool.workers or 1) > 1 or pool.backend != "local"):
        raise InputError("this net has state, so each input needs those before it; use one local worker")
    with brain, ExitStack() as stack:
        kept = None if record is None else stack.enter_context(open_record(record, brain.net, rows, notes))
        outputs = np.empty((len(rows), *brain.netlist.values["y"].shape), np.int64)
        done = np.zeros(len(rows), bool)

        def keep(results: dict[int, Ints]) -> None:
            for index, y in results.items():
                outputs[index], done[index] = y, True

        keep(kept.outputs if kept else {})
        resumed, workers = int(done.sum()), 0
        if not done.all():
            done &= not stateful  # state comes back only by running from the start
            finished, report = int(done.sum()), stack.enter_context(_reporter(progress))
            workers, arrivals = _start(stack, brain, rows, np.flatnonzero(~done), pool)
            for arrival in arrivals:
                if kept:
                    kept.add(arrival)
                keep(arrival)
                report(finished := finished + len(arrival), len(rows))
    tics = brain.layout.tics if isinstance(brain.layout, Tiles) else brain.netlist.tics
    return Batch(outputs, workers, int(done.sum()), resumed, brain.info.maps, tics)


class _Done(NamedTuple):
    outputs: dict[int, Ints]
    seconds: float


@dataclass
class _Player:
    brain: Brain

    def __call__(self, job: dict[int, Ints]) -> _Done:
        start, outputs, failures = time.perf_counter(), dict[int, Ints](), Counter[int]()

        def keep(values: Values) -> None:
            outputs.update(zip(islice(job, len(outputs), None), values["y"], strict=False))

        while left := list(job)[len(outputs) :]:
            try:
                self.brain.in_blocks([job[index] for index in left], keep)
            except PassError as error:
                error.index = left[error.index or 0]
                failures[error.index] += 1
                # A dead game says nothing about the net. A wrong value does, and is never tried again.
                if not isinstance(error, EngineError) or failures[error.index] == TRIES:
                    raise
        return _Done(outputs, time.perf_counter() - start)


def _start(
    stack: ExitStack, brain: Brain, rows: Ints, wanted: Ints, pool: PoolOptions
) -> tuple[int, Iterable[dict[int, Ints]]]:
    backend = stack.enter_context(pool.open())
    memory = memory_needed(games_of(brain.layout)) + WORKER_BYTES
    workers = min(pool.workers or _worthwhile(brain, rows, wanted, backend.capacity(memory)), len(wanted))
    # Passes that overlap gain by coming together.
    size = least = _OVERLAPPING if brain.netlist.conveyors and not brain.netlist.stateful else 1

    def jobs() -> Iterator[dict[int, Ints]]:
        order = chain.from_iterable([wanted] if brain.netlist.stateful else by_likeness(rows, wanted))
        left = wanted.size
        while job := np.fromiter(islice(order, max(least, min(size, left // (2 * workers)))), int).tolist():
            left -= len(job)
            yield dict(zip(job, rows[job], strict=True))

    def arrivals(results: Iterable[_Done]) -> Iterator[dict[int, Ints]]:
        nonlocal size
        try:
            for outputs, seconds in results:
                size = int(len(outputs) * min(max(_JOB_SECONDS, workers / _JOBS_A_SECOND) / seconds, 4))
                yield outputs
        except WorkersDied as error:
            error.index = min(error.job) if error.job else None
            raise

    if pool.backend == "local" and workers == 1:
        return 1, arrivals(map(_Player(brain), jobs()))
    needed = memory * (workers if pool.backend == "local" else 1)
    if needed > (free := backend.largest_memory()):
        raise RangeError(
            f"{workers} workers need {gigabytes(memory)} of memory each, and {gigabytes(free)} is free; "
            "use fewer workers or a smaller net"
        )
    if pool.backend == "local":
        for level in brain.levels:  # or every worker would write it
            cached_wad(level)
    # A graph's checks take whole blocks, which leaves the interpreter free for a few more games.
    if (
        pool == PoolOptions()
        and isinstance(brain.net, Graph)
        and brain.info.maps == 1
        and workers <= _MOST_THREADS
    ):
        results = share(lambda: Thread(_Player(own := copy(brain)), own.close), workers, jobs())
    else:
        results = share(backend.employer(_Player(brain), memory), workers, jobs())
    return workers, arrivals(stack.enter_context(closing(results)))


def _worthwhile(brain: Brain, rows: Ints, wanted: Ints, capacity: int) -> int:
    """As many workers as each get more work than starting one takes."""
    if capacity < 2 or len(wanted) < 2 or brain.netlist.stateful:
        return 1
    digits = list(brain.netlist.input_digits(brain.net.drive_batch(rows[wanted[: forecast.SAMPLES]])))
    if isinstance(brain.layout, Tiles):
        expected = forecast.for_tiling(brain.layout.tiling, digits)
    else:
        expected = forecast.for_map(forecast.size_in_play(brain.netlist, digits))
    shares = len(wanted) * expected.pass_seconds / (WORKER_START_SECONDS + expected.load_seconds)
    return max(1, min(capacity, int(shares)))


@contextmanager
def _reporter(progress: Progress) -> Iterator[Callable[[int, int], object]]:
    if callable(progress) or not progress:
        yield progress or (lambda done, total: None)
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Running", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
