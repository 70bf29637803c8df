"""One run, from a checked setup to a finished folder."""

import io
import json
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor

import pdseg
from pdseg.core.errors import InputError, PdsegError
from pdseg.core.training.trainer import Trainer
from pdseg.data_scripts.atomic import atomic_write
from pdseg.data_scripts.catalogue import entry
from pdseg.data_scripts.masks import write_mask
from pdseg.data_scripts.scene import Scene
from pdseg.experiments import run_folder, scoring
from pdseg.experiments.checkpoints import load_checkpoint, save_checkpoint, stop_requests
from pdseg.experiments.history import EVENTS, History, Row
from pdseg.experiments.models import load_model, save_model
from pdseg.experiments.run_report import run_report
from pdseg.experiments.setup import Setup

Watch = Callable[[int, Row | None], None]
"""Told the steps done and the last row of the curves, at the start and after each step."""


class StoppedError(PdsegError):
    """A signal ended the run, after its state was saved."""


def execute(setup: Setup, scene: Scene, folder: Path, watch: Watch | None = None) -> dict[str, Any]:
    """Train in `folder`, from its checkpoint if it has one, and return the metrics."""
    with run_folder.claimed(folder, setup.config), _threads_restored():
        state = load_checkpoint(folder) or {}
        if state.get("data", scene.digest()) != scene.digest():
            raise InputError(f"the data set has changed since the run in {folder} began")
        # Sums are split among threads, so only the same number of them gives the same bits.
        torch.set_num_threads(setup.config.threads or state.get("threads", torch.get_num_threads()))
        started = time.perf_counter() - state.get("seconds", 0.0)
        trainer = setup.trainer()
        if state:
            try:
                trainer.load_state_dict(state["trainer"])
            except (KeyError, RuntimeError, ValueError):
                raise InputError(f"the checkpoint in {folder} does not fit its config") from None
        with (folder / EVENTS).open("wb") as events:
            history = History(events, state.get("rows", []), setup.config.flat(), folder)
            _train(trainer, setup, scene, folder, history, started, watch or (lambda *_: None))
        metrics = _finish(trainer, setup, scene, folder, history, started)
        (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
    return metrics


def _train(
    trainer: Trainer,
    setup: Setup,
    scene: Scene,
    folder: Path,
    history: History,
    started: float,
    watch: Watch,
) -> None:
    config, sample = setup.config, trainer.samples[0]
    truth = torch.from_numpy(scene.truth).to(trainer.device)
    saved = time.perf_counter()
    with stop_requests() as signals:
        watch(trainer.done, history.rows[-1] if history.rows else None)
        for record in trainer:
            if record.step in (1, config.steps) or record.step % config.log_every == 0:
                measured = scoring.scores(trainer.probabilities(sample), sample, truth)
                history.add({**vars(record), **measured, "time": time.time()})
            if (stop := bool(signals)) or time.perf_counter() - saved >= config.checkpoint_seconds:
                state = {
                    "trainer": trainer.state_dict(),
                    "rows": history.rows,
                    "seconds": time.perf_counter() - started,
                    "threads": torch.get_num_threads(),
                    "data": scene.digest(),
                }
                save_checkpoint(folder, state)
                saved = time.perf_counter()
            if stop:
                raise StoppedError(
                    f"stopped after step {record.step} of {config.steps}; "
                    f"go on with `pdseg resume {folder}`"
                )
            watch(record.step, history.rows[-1])


def _finish(
    trainer: Trainer, setup: Setup, scene: Scene, folder: Path, history: History, started: float
) -> dict[str, Any]:
    """Save the model, and write every result from the model as it loads again."""
    config, sample = setup.config, setup.sample
    save_model(trainer.model, setup.description, folder)
    model = load_model(folder, setup.own_network).to(trainer.device)
    probabilities = model.predict(trainer.samples[0].image, trainer.samples[0].valid).cpu()
    mask = scoring.mask_of(probabilities, sample)
    measured = scoring.scores(probabilities, sample, torch.from_numpy(scene.truth))
    unconverged = sum(getattr(part, "unconverged", 0) for part in trainer.objective.modules())
    metrics = {
        "format_version": run_folder.FORMAT_VERSION,
        **measured,
        "area_bounds": scoring.area_bounds(sample),
        "seconds": time.perf_counter() - started,
        "cautions": scoring.cautions(measured, sample, unconverged),
        "data": entry(config.dataset.name).title,
        "simulated_data": entry(config.dataset.name).simulated,
        "device": str(trainer.device),
        "threads": torch.get_num_threads(),
        "versions": {
            "pdseg": pdseg.__version__,
            "torch": str(torch.__version__),
            "python": platform.python_version(),
        },
    }
    write_mask(folder / run_folder.MASK, mask)
    _write_results(folder / run_folder.RESULTS, probabilities, setup, history)
    page = run_report(config, scene, sample, probabilities, mask, history.curves(), metrics)
    run_folder.write_text(folder / run_folder.REPORT, page)
    run_folder.write_text(folder / run_folder.METRICS, json.dumps(metrics, indent=2) + "\n")
    return metrics


def _write_results(path: Path, probabilities: Tensor, setup: Setup, history: History) -> None:
    where, classes = (each.numpy() for each in setup.sample.clicks)
    coordinates = np.unravel_index(where, setup.sample.labels.shape)[::-1]
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs["format_version"] = run_folder.FORMAT_VERSION
        file.attrs["class_names"] = setup.model.class_names
        file["probabilities"] = probabilities.numpy()
        file["points"] = np.stack([*coordinates, classes], 1)
        for name, values in history.curves().items():
            file[f"curves/{name.replace('/', '_')}"] = values
    with atomic_write(path) as temporary:
        temporary.write_bytes(content.getbuffer())


@contextmanager
def _threads_restored() -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)
