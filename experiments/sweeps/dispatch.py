"""Does the missing runs of a checked plan on an engine."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

import torch

from pdseg.core.errors import PdsegError
from pdseg.data_scripts.scene import Collection
from pdseg.experiments import run_folder
from pdseg.experiments.checkpoints import stop_requests
from pdseg.experiments.engines import Engine, Task, WorkerDiedError, outcomes
from pdseg.experiments.engines.cluster import DaskEngine
from pdseg.experiments.engines.local import LocalEngine, shares
from pdseg.experiments.sources import Source
from pdseg.experiments.sweeps.comparison import Result, read_result
from pdseg.experiments.sweeps.plan import Run, data_key
from pdseg.experiments.sweeps.tasks import Outcome, failure, pack, run_in_copy, run_in_place, unpack

TRACEBACK = "error.txt"


class Watch(Protocol):
    def busy(self, running: int, stopping: bool) -> None: ...

    def ended(self, result: Result) -> None: ...


def engine_for(runs: Sequence[Run], jobs: int | None, scheduler: str | None = None) -> Engine:
    """Local workers start when they get their first run. A scheduler must answer now."""
    if scheduler is not None and not all(run.finished for run in runs):
        return DaskEngine(scheduler, jobs)
    gpus = 0 if all(run.config.device == "cpu" for run in runs) else torch.cuda.device_count()
    threads = max((run.config.threads or 1 for run in runs), default=1)
    # By all the runs, not the missing ones: a repeat then uses as many threads as the first try.
    return LocalEngine(shares(jobs, len(runs), gpus, threads))


def work_through(
    runs: Sequence[Run],
    sources: dict[str, Source],
    engine: Engine,
    watching: AbstractContextManager[Watch],
    conclude: Callable[[list[Result]], None],
) -> None:
    """Do the missing runs, and raise if any is still missing. A failure ends no other.

    However it ends, `conclude` gets a result for each run, once `watching` is over.
    """
    results = [read_result(run.folder, run.config, run.values, run.finished) for run in runs]
    tasks = (
        (place, _task(run, sources[data_key(run.config)], engine.shares_disk))
        for place, run in enumerate(runs)
        if not run.finished
    )
    with stop_requests() as signals:
        try:
            with watching as watch:
                for place, future in outcomes(
                    engine, tasks, lambda: bool(signals), lambda n: watch.busy(n, bool(signals))
                ):
                    results[place] = _result(runs[place], future, stopping=bool(signals))
                    watch.ended(results[place])
        finally:
            engine.close()
            conclude(results)
    if missing := sum(run.status != "done" for run in results):
        raise PdsegError(
            f"{'stopped; ' if signals else ''}{missing} of {len(results)} runs are missing; "
            "repeat the command to finish them"
        )


def _task(run: Run, source: Source, shares_disk: bool) -> Task:
    if shares_disk:
        return partial(run_in_place, run.config, source, run.folder)
    if isinstance(source.data, Collection):
        source = replace(source, data=source.data.carried())
    files = pack(run.folder)
    return partial(run_in_copy, run.config, source, run.folder.name, files)


def _result(run: Run, future: Future[Outcome], stopping: bool) -> Result:
    outcome = _collect(run, future)
    interrupted = stopping and (outcome.stopped or future.exception() is not None)
    error = "" if interrupted else outcome.error
    return read_result(run.folder, run.config, run.values, not outcome.error, error)


def _collect(run: Run, future: Future[Outcome]) -> Outcome:
    if (error := future.exception()) is not None:
        died = isinstance(error, BrokenProcessPool)
        return failure(WorkerDiedError() if died else error)
    outcome = future.result()
    try:
        if outcome.files:
            unpack(outcome.files, run.folder, run.config)
    except (PdsegError, OSError) as fault:
        return failure(fault)
    with suppress(OSError):  # a note only: the summary has the error itself
        if outcome.trace and (run.folder / run_folder.CONFIG).exists():
            run_folder.write_text(run.folder / TRACEBACK, outcome.trace)
        elif not outcome.error:
            (run.folder / TRACEBACK).unlink()
    return outcome
