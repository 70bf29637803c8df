"""The engine for this machine's cores and GPUs. Importing it does not import torch."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any

from pdseg.experiments.engines import TURN, Share, Task, perform

WORKER_MEMORY = 2 << 30  # bytes that the default number of workers allows for each


def preload() -> bool:
    """Start the process that workers are forked from. It imports for all, while the caller does.

    It computes nothing, so it has no threads and no hold on a GPU, which a fork would break.
    Returns whether there is one. If not, each worker starts afresh.
    """
    if sys.platform != "linux":  # macOS's libraries do not survive a fork, and Windows has none
        return False
    from multiprocessing import forkserver, resource_tracker

    resource_tracker.ensure_running()  # first, because starting it unblocks signals
    forkserver.set_forkserver_preload(["pdseg.experiments.sweeps.preloaded"])
    environment = dict(os.environ)
    # Before Python 3.12.8 it would import from the working folder, and not from our path.
    os.environ.update(PYTHONSAFEPATH="1", PYTHONPATH=os.pathsep.join(sys.path))
    try:
        with _deaf():
            forkserver.ensure_running()
    except OSError:  # such as a temporary folder whose path is too long for a socket
        return False
    finally:
        _set_environment(environment)
    return True


@contextmanager
def _deaf() -> Iterator[None]:
    """Processes that start in here see neither Ctrl-C nor SIGTERM, even while they import."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _set_environment(values: Mapping[str, str]) -> None:
    for name in os.environ.keys() - values.keys():
        del os.environ[name]
    os.environ.update(values)


def shares(jobs: int | None, tasks: int, gpus: int = 0, widest: int = 1) -> list[Share]:
    """This machine's cores and GPUs, divided among `jobs` workers or as many as it suits.

    `widest` is the most threads that a task takes of its own accord.
    """
    import joblib
    import torch

    from pdseg.core.memory import total_memory

    cores = joblib.cpu_count()  # it heeds the affinity and a container's quota
    jobs = jobs or min(gpus or cores // widest, total_memory(torch.device("cpu")) // WORKER_MEMORY)
    jobs = max(1, min(jobs, tasks))
    threads = max(1, min(cores // jobs, torch.get_num_threads()))
    return [Share(threads, index % gpus if gpus else None) for index in range(jobs)]


class LocalEngine:
    """Processes, each in an executor of its own: one death breaks a whole executor."""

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
        context = multiprocessing.get_context("forkserver" if preload() else "spawn")
        self.executor = ProcessPoolExecutor(1, context, _start_worker, (dict(os.environ),))
        with _deaf():
            self.last = self.executor.submit(_perform_here, task, self.share)
        self.processes = set(multiprocessing.active_children()) - before
        return self.last

    def close(self) -> None:
        if self.last is not None and not self.last.done():  # an idle one cleans up after itself
            for process in self.processes:
                process.kill()
        if self.executor is not None:
            self.executor.shutdown()


_terminated: list[int] = []


def _start_worker(environment: Mapping[str, str]) -> None:
    """It stays deaf to Ctrl-C, which the caller passes on as SIGTERM."""
    _set_environment(environment)
    signal.signal(signal.SIGTERM, lambda number, _: _terminated.append(number))
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """When the parent dies, let the task save its work, and go too."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    signal.raise_signal(signal.SIGTERM)
    with TURN:
        os._exit(1)


def _perform_here(task: Task, share: Share) -> Any:
    try:
        return perform(task, share, lambda: bool(_terminated))
    finally:
        _terminated.clear()
