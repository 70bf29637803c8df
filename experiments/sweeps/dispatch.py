"""Does the missing runs of a checked plan on an engine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch

from pdseg.core.errors import PdsegError
from pdseg.data_scripts.scene import Collection
from pdseg.experiments import run_folder
from pdseg.experiments.sources import Source
from pdseg.experiments.sweeps import tasks as sweep_tasks
from pdseg.experiments.sweeps.comparison import Result, read_result
from pdseg.experiments.sweeps.engine_dask import DaskEngine
from pdseg.experiments.sweeps.engines import (
    Engine,
    LocalEngine,
    Task,
    WorkerDiedError,
    outcomes,
    shares,
)
from pdseg.experiments.sweeps.plan import Run, data_key
from pdseg.experiments.sweeps.tasks import Outcome

TRACEBACK = "error.txt"


def engine_for(runs: Sequence[Run], jobs: int | None, scheduler: str | None = None) -> Engine:
    """Local workers start when they get their first run. A scheduler must answer now."""
    if scheduler is not None and not all(run.finished for run in runs):
        return DaskEngine(scheduler, jobs)
    gpus = 0 if all(run.config.device == "cpu" for run in runs) else torch.cuda.device_count()
    threads = max((run.config.threads or 1 for run in runs), default=1)
    # By all the runs, not the missing ones: a repeat then uses as many threads as the first try.
    return LocalEngine(shares(jobs, len(runs), gpus, threads))


def results_before(runs: Sequence[Run]) -> list[Result]:
    """A result for each run, as it stood when the sweep was planned."""
    return [read_result(run.folder, run.config, run.values, run.finished) for run in runs]


def run_missing(
    runs: Sequence[Run],
    sources: dict[str, Source],
    engine: Engine,
    stopping: Callable[[], bool] = lambda: False,
    busy: Callable[[int], None] = lambda count: None,
) -> Iterator[tuple[int, Result]]:
    """Yield each run's place in `runs` and its result, as it ends. A failure ends no other."""
    tasks = (
        (index, _task(run, sources[data_key(run.config)], engine.shares_disk))
        for index, run in enumerate(runs)
        if not run.finished
    )
    for index, future in outcomes(engine, tasks, stopping, busy):
        run = runs[index]
        outcome = _collect(run, future)
        interrupted = stopping() and (outcome.stopped or future.exception() is not None)
        error = "" if interrupted else outcome.error
        yield index, read_result(run.folder, run.config, run.values, not outcome.error, error)


def _task(run: Run, source: Source, shares_disk: bool) -> Task:
    if shares_disk:
        return partial(sweep_tasks.run_in_place, run.config, source, run.folder)
    if isinstance(source.data, Collection):
        source = replace(source, data=source.data.carried())
    files = sweep_tasks.pack(run.folder)
    return partial(sweep_tasks.run_in_copy, run.config, source, run.folder.name, files)


def _collect(run: Run, future: Future[Outcome]) -> Outcome:
    if (error := future.exception()) is not None:
        died = isinstance(error, BrokenProcessPool)
        return sweep_tasks.failure(WorkerDiedError() if died else error)
    outcome = future.result()
    try:
        if outcome.files:
            sweep_tasks.unpack(outcome.files, run.folder, run.config)
    except (PdsegError, OSError) as fault:
        return sweep_tasks.failure(fault)
    with suppress(OSError):  # a note only: the summary has the error itself
        if outcome.trace and (run.folder / run_folder.CONFIG).exists():
            run_folder.write_text(run.folder / TRACEBACK, outcome.trace)
        elif not outcome.error:
            (run.folder / TRACEBACK).unlink()
    return outcome
