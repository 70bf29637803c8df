"""The engine for a Dask cluster that someone else has started."""

import logging
import pickle
import warnings
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from pdseg.core.errors import InputError, PdsegError
from pdseg.core.extras import library
from pdseg.experiments.engines import Share, Task, WorkerDiedError, perform

CONNECT_SECONDS = 5


class DaskEngine:
    """Each task is tied to an idle worker, and gets all of that worker's threads.

    Left to itself, Dask would put as many tasks in a process as it has threads, and would hand a
    task that kills its worker to the next one.
    """

    shares_disk = False

    def __init__(self, address: str, most: int | None = None) -> None:
        distributed = library("distributed", "--scheduler")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # we word its failures
        try:
            if not address.strip():  # Dask would start a cluster of its own
                raise ValueError(address)
            self._client: Any = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, RuntimeError):
            raise InputError(
                f"no Dask scheduler answers at {address!r}; start one with `dask scheduler`, "
                "and give its address as tcp://HOST:PORT"
            ) from None
        self._address, self._most = address, most
        self._running: dict[str, tuple[Any, Future[Any]]] = {}

    def idle(self) -> list[str]:
        try:
            workers = self._client.nthreads()
        except Exception:  # Dask has many ways of saying so
            raise PdsegError(f"the Dask scheduler at {self._address} no longer answers") from None
        for worker, (remote, future) in list(self._running.items()):
            if worker not in workers:
                _settle(future, None)
                remote.cancel()
            if future.done():
                del self._running[worker]
        idle = [worker for worker in workers if worker not in self._running]
        return idle if self._most is None else idle[: self._most - len(self._running)]

    def submit(self, worker: str, task: Task) -> Future[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # scenes are large
            # As bytes, which Dask neither searches for keys nor unpickles on the scheduler.
            remote = self._client.submit(
                _perform_there, pickle.dumps(task), workers=[worker], pure=False
            )
        future: Future[Any] = Future()
        remote.add_done_callback(lambda done: _settle(future, done))
        self._running[worker] = remote, future
        return future

    def stop(self) -> None:
        for remote, future in self._running.values():
            _settle(future, None)
            remote.cancel()

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()


def _settle(future: Future[Any], remote: Any) -> None:
    """Give `future` the outcome of Dask's, or with None a lost worker's. The first call wins."""
    with suppress(InvalidStateError):
        if remote is None or remote.status not in ("finished", "error"):
            future.set_exception(WorkerDiedError())
            return
        try:
            result = remote.result()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)


def _perform_there(task: bytes) -> Any:
    import distributed

    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    share = Share(worker.state.nthreads)
    # The task is cancelled when its caller stops or dies.
    return perform(
        lambda asked: pickle.loads(task)(asked), share, lambda: state.state == "cancelled"
    )
