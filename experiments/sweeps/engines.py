"""Runs functions in worker processes, one at a time in each. It knows nothing of sweeps."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import Any, Protocol, TypeVar

import joblib
import threadpoolctl

from pdseg.core.errors import PdsegError

Key = TypeVar("Key")

Task = Callable[[Callable[[], bool]], Any]
"""A picklable function. Its argument tells it whether it has been asked to stop."""

POLL = 0.2  # seconds between looks at the workers and at requests to stop
WORKER_MEMORY = 2 << 30  # bytes that the default number of workers allows for each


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


def shares(jobs: int | None, tasks: int, gpus: int = 0, widest: int = 1) -> list[Share]:
    """This machine's cores and GPUs, divided among `jobs` workers or as many as it suits.

    `widest` is the most threads that a task takes of its own accord.
    """
    import torch

    from pdseg.core.networks.memory import total_memory

    cores = joblib.cpu_count()  # it heeds the affinity and a container's quota
    jobs = jobs or min(gpus or cores // widest, total_memory(torch.device("cpu")) // WORKER_MEMORY)
    jobs = max(1, min(jobs, tasks))
    threads = max(1, min(cores // jobs, torch.get_num_threads()))
    return [Share(threads, index % gpus if gpus else None) for index in range(jobs)]


_TURN = threading.Lock()


def perform(task: Task, share: Share, asked_to_stop: Callable[[], bool]) -> Any:
    """Do a task in a worker. Torch's seed and threads are the process's, so tasks take turns."""
    with _TURN:
        import torch

        torch.set_num_threads(share.threads)  # pdseg's numba loops follow it
        if share.gpu is not None:
            torch.cuda.set_device(share.gpu)
        with threadpoolctl.threadpool_limits(share.threads, "blas"):
            return task(asked_to_stop)


class LocalEngine:
    """Spawned processes, each in an executor of its own: one death breaks a whole executor."""

    shares_disk = True

    def __init__(self, shares: Iterable[Share]) -> None:
        self._workers = [_Worker(share) for share in shares]

    def idle(self) -> list["_Worker"]:
        return [worker for worker in self._workers if worker.last is None or worker.last.done()]

    def submit(self, worker: "_Worker", task: Task) -> Future[Any]:
        return worker.submit(task)

    def stop(self) -> None:
        for worker in self._workers:
            for process in worker.processes:
                process.terminate()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _Worker:
    def __init__(self, share: Share) -> None:
        self.share = share
        self.executor: ProcessPoolExecutor | None = None
        self.processes: set[BaseProcess] = set()
        self.last: Future[Any] | None = None

    def submit(self, task: Task) -> Future[Any]:
        if self.executor is not None:
            try:
                self.last = self.executor.submit(_perform_here, task, self.share)
                return self.last
            except BrokenProcessPool:
                self.close()
        before = set(multiprocessing.active_children())
        self.executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)
        with _deaf_to_ctrl_c():
            self.last = self.executor.submit(_perform_here, task, self.share)
        self.processes = set(multiprocessing.active_children()) - before
        return self.last

    def close(self) -> None:
        for process in self.processes:
            process.kill()
        if self.executor is not None:
            self.executor.shutdown()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes that start in here never see Ctrl-C, even while they import: the caller does."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_terminated: list[int] = []


def _start_worker() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: _terminated.append(number))
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """When the parent dies, let the task save its work, and go too."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    signal.raise_signal(signal.SIGTERM)
    with _TURN:
        os._exit(1)


def _perform_here(task: Task, share: Share) -> Any:
    try:
        return perform(task, share, lambda: bool(_terminated))
    finally:
        _terminated.clear()
