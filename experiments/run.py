"""One run, from a checked setup to a finished folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pdseg.core.errors import InputError, PdsegError
from pdseg.core.problem import Sample
from pdseg.core.training.pace import Pace
from pdseg.core.training.trainer import Trainer
from pdseg.experiments import run_folder, scoring
from pdseg.experiments.baselines import Predict
from pdseg.experiments.checkpoints import load_checkpoint, save_checkpoint, stop_requests
from pdseg.experiments.history import History, Row, new_events
from pdseg.experiments.models import load_model, save_model
from pdseg.experiments.results import write_results
from pdseg.experiments.setup import Setup

ROUGH = 0.1  # the tolerance of the projections behind a curve; the metrics take the default

Watch = Callable[[int, Row | None, float | None], None]
"""Told the steps done, the curves' last row and the seconds left: at first and after each step."""


class StoppedError(PdsegError):
    """A signal ended the run, after its state was saved."""


def execute(setup: Setup, folder: Path, watch: Watch | None = None) -> dict[str, Any]:
    """Train in `folder`, from its checkpoint if it has one, and return the metrics."""
    with run_folder.claimed(folder, setup.config), _threads_restored():
        state = load_checkpoint(folder) or {}
        if state and state.get("data") != setup.source.data.digest():
            raise InputError(f"the data set has changed since the run in {folder} began")
        # Sums are split among threads, so only the same number of them gives the same bits.
        torch.set_num_threads(setup.config.threads or state.get("threads", torch.get_num_threads()))
        started = time.perf_counter() - state.get("seconds", 0.0)
        if setup.baseline is not None:
            predict = setup.baseline.fit(setup.job.problem, setup.model, setup.config.seed)
            return write_results(setup, folder, predict, {}, started)
        trainer = setup.trainer()
        if state:
            try:
                trainer.load_state_dict(state["trainer"])
            except (KeyError, RuntimeError, ValueError):
                raise InputError(f"the checkpoint in {folder} does not fit its config") from None
        with new_events(folder) as events:
            history = History(events, state.get("rows", []), setup.config.flat(), folder)
            _train(trainer, setup, folder, history, started, watch or (lambda *_: None))
        save_model(trainer.model, setup.description, folder)
        predict = _reloaded(folder, setup, trainer.device)
        del trainer  # and the features that it keeps
        metrics = write_results(setup, folder, predict, history.curves(), started)
        (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
    return metrics


def _train(
    trainer: Trainer, setup: Setup, folder: Path, history: History, started: float, watch: Watch
) -> None:
    config = setup.config
    saved, pace = time.perf_counter(), Pace(trainer)
    with stop_requests() as signals:
        watch(trainer.done, history.rows[-1] if history.rows else None, None)
        for record in trainer:
            if record.step in (1, config.steps) or record.step % config.log_every == 0:
                measured = scoring.measure(setup.job, trainer.probabilities, tolerance=ROUGH)
                history.add({**vars(record), **measured, "time": time.time()})
            if (stop := bool(signals)) or time.perf_counter() - saved >= config.checkpoint_seconds:
                state = {
                    "trainer": trainer.state_dict(),
                    "rows": history.rows,
                    "seconds": time.perf_counter() - started,
                    "threads": torch.get_num_threads(),
                    "data": setup.source.data.digest(),
                }
                save_checkpoint(folder, state)
                saved = time.perf_counter()
            if stop:
                raise StoppedError(
                    f"stopped after step {record.step} of {config.steps}; "
                    f"go on with `pdseg resume {folder}`"
                )
            watch(record.step, history.rows[-1], pace.seconds_left())


def _reloaded(folder: Path, setup: Setup, device: torch.device) -> Predict:
    """Every result comes from the model as it loads again."""
    model = load_model(folder, setup.own_network).to(device)

    @torch.no_grad()
    def predict(sample: Sample) -> Tensor:
        logits = model.logits(model.inputs_of(sample, device)[None], sample.valid.shape)[0]
        return logits.softmax(0).cpu().masked_fill_(~sample.valid, torch.nan)

    return predict


@contextmanager
def _threads_restored() -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)
