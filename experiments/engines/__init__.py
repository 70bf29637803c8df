"""Runs functions in worker processes, one at a time in each. It knows nothing of sweeps."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import threadpoolctl

from pdseg.core.errors import PdsegError

Key = TypeVar("Key")

Task = Callable[[Callable[[], bool]], Any]
"""A picklable function. Its argument tells it whether it has been asked to stop."""

POLL = 0.2  # seconds between looks at the workers and at requests to stop


class WorkerDiedError(PdsegError):
    def __init__(self) -> None:
        super().__init__("its worker died: it was killed, or ran out of memory")


class Engine(Protocol):
    shares_disk: bool
    """Whether the workers see the caller's files."""

    def idle(self) -> list[Any]:
        """The workers that have no task."""

    def submit(self, worker: Any, task: Task) -> Future[Any]: ...

    def stop(self) -> None:
        """Ask the running tasks to stop."""

    def close(self) -> None:
        """Let the workers go, at once."""


def outcomes(
    engine: Engine,
    tasks: Iterable[tuple[Key, Task]],
    stopping: Callable[[], bool] = lambda: False,
    busy: Callable[[int], None] = lambda count: None,
) -> Iterator[tuple[Key, Future[Any]]]:
    """Yield each task's key and future as it ends. Tasks are drawn just ahead of need.

    Once `stopping()` holds, no more are started. `busy` is told how many are running.
    """
    waiting = iter(tasks)
    running: dict[Future[Any], Key] = {}
    drawn, stopped = next(waiting, None), False
    while drawn or running:
        if not stopped and stopping():
            drawn, stopped = None, True
            engine.stop()
        for worker in engine.idle():
            if drawn:
                running[engine.submit(worker, drawn[1])] = drawn[0]
                drawn = next(waiting, None)
        busy(len(running))
        if drawn and not running:  # a cluster that has no workers yet
            time.sleep(POLL)
        for future in wait(running, POLL, FIRST_COMPLETED).done:
            yield running.pop(future), future


@dataclass(frozen=True)
class Share:
    """What one worker may use."""

    threads: int
    gpu: int | None = None


TURN = threading.Lock()
"""Held during a task. Torch's seed and threads are the process's, so tasks take turns."""


def perform(task: Task, share: Share, asked_to_stop: Callable[[], bool]) -> Any:
    """Do a task in a worker."""
    with TURN:
        import torch

        torch.set_num_threads(share.threads)  # pdseg's numba loops follow it
        if share.gpu is not None:
            torch.cuda.set_device(share.gpu)
        with threadpoolctl.threadpool_limits(share.threads, "blas"):
            return task(asked_to_stop)
