"""Jobs shared out among workers as they come free, on this machine or on a Ray cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple, Protocol, TypeVar

from doomformer.errors import EngineError

Job = TypeVar("Job")
Result = TypeVar("Result")
Handler = Callable[[Any], Any]
"""Does a job. Each worker gets a copy, which may keep games running from one job to the next."""

TRIES = 3
_HIRING_SECONDS = 120


class WorkersDied(EngineError):
    def __init__(self, cause: BaseException, job: Any) -> None:
        super().__init__(f"workers keep dying ({cause}); check the free memory")
        self.job = job


class Reply(NamedTuple):
    result: Any = None
    error: Exception | None = None


def serve(handler: Handler, job: Any) -> Reply:
    """In a worker. An error travels as a value, so that a failed future can only mean a dead worker."""
    try:
        return Reply(handler(job))
    except Exception as error:
        return Reply(error=error)


class Worker(Protocol):
    ready: Future[Reply]

    def submit(self, job: Any) -> Future[Reply]: ...

    def close(self) -> None: ...


class Backend(Protocol):
    def capacity(self, memory: float) -> int:
        """How many workers that take so many bytes each it has cores and memory for."""

    def largest_memory(self) -> float:
        """The most bytes that one worker can have."""

    def employer(self, handler: Handler, memory: float) -> Callable[[], Worker]:
        """A function that starts one more worker."""


def share(hire: Callable[[], Worker], workers: int, jobs: Iterable[Job]) -> Generator[Any, None, None]:
    """The jobs' results as they arrive. A dead worker is replaced, and its job goes to the next free one."""
    fresh, again = ((job, 1) for job in jobs), deque[tuple[Job, int]]()
    staff: list[Worker] = []
    idle: list[Worker] = []
    starting: dict[Future[Reply], Worker] = {}
    busy: dict[Future[Reply], tuple[Worker, Job, int]] = {}
    false_starts = 0
    arrived: list[Reply] = []
    try:
        while True:
            while len(staff) < workers:
                staff.append(hire())
                starting[staff[-1].ready] = staff[-1]
            while (task := again.popleft() if again else next(fresh, None)) and idle:
                worker = idle.pop()
                busy[worker.submit(task[0])] = worker, *task
            again.extendleft([task] if task else [])

            yield from (reply.result for reply in arrived if not reply.error)
            for error in filter(None, (reply.error for reply in arrived)):
                raise error
            if not (busy or again):
                return
            done, _ = wait([*starting, *busy], None if busy else _HIRING_SECONDS, FIRST_COMPLETED)
            if not done:
                raise EngineError(f"no worker started in {_HIRING_SECONDS} s; free some cores and memory")

            arrived = []
            for future in done:
                held = busy.pop(future, None)
                worker = held[0] if held else starting.pop(future)
                if not (cause := future.exception()):
                    idle.append(worker)
                    arrived += [future.result()] if held or future.result().error else []
                    continue
                staff.remove(worker)
                worker.close()
                false_starts += not held
                if (held and held[2] == TRIES) or false_starts >= TRIES * workers:
                    raise WorkersDied(cause, held[1] if held else None) from cause
                again.extend([(held[1], held[2] + 1)] if held else [])
    finally:
        for worker in staff:
            worker.close()
