"""Writes what a run found: mask, probabilities, report and, last, the metrics."""

import io
import json
import platform
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor

import pdseg
from pdseg.core.problem import some
from pdseg.core.training.distance import DistanceLoss
from pdseg.data_scripts.masks import coded, write_mask
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments import run_folder, scoring
from pdseg.experiments.baselines import Predict
from pdseg.experiments.history import log_scores
from pdseg.experiments.job import Case
from pdseg.experiments.reporting.maps import Shown
from pdseg.experiments.reporting.run import run_report
from pdseg.experiments.setup import Setup, device_of
from pdseg.experiments.suggest import write_suggestions

SHOWN = 3  # tests whose maps are kept; of each further group, the first


def write_results(
    setup: Setup, folder: Path, predict: Predict, curves: dict[str, list[float]], started: float
) -> dict[str, Any]:
    job, first = setup.job, setup.job.problem[0]
    shown: list[Shown] = []
    measured = scoring.measure(job, predict, _keeping(shown, job.tests, SHOWN))
    for group, cases in job.more_tests.items():
        scores = scoring.scores(cases, predict, _keeping(shown, cases, 1))
        measured |= {f"{key}/{group}": value for key, value in scores.items()}
    losses = (part for part in setup.objective.modules() if isinstance(part, DistanceLoss))
    unconverged = sum(loss.unconverged for loss in losses if loss.warm_iterations is None)
    trained = setup.baseline is None
    metrics = {
        "format_version": run_folder.FORMAT_VERSION,
        **measured,
        "area_bounds": scoring.area_bounds(first) if job.single else (0.0, 1.0),
        "seconds": time.perf_counter() - started,
        "cautions": scoring.cautions(measured, first, unconverged, job.single) if trained else [],
        "parameters": sum(weight.numel() for weight in setup.model.parameters()) if trained else 0,
        "data": setup.source.title,
        "simulated_data": setup.source.simulated,
        "device": str(device_of(setup.config)) if trained else "cpu",
        "threads": torch.get_num_threads(),
        "versions": {
            "pdseg": pdseg.__version__,
            "torch": str(torch.__version__),
            "python": platform.python_version(),
        },
    }
    if job.single and first.valid.ndim == 2:
        write_mask(folder / run_folder.MASK, coded(shown[0].mask, setup.description.codes))
    if job.single:
        write_suggestions(folder, shown[0].case, shown[0].probabilities)
    if not trained:
        log_scores(folder, setup.config.flat(), measured)
    _write_arrays(folder / run_folder.RESULTS, setup, shown, curves)
    page = run_report(setup.config, setup.source, job.story, shown, curves, metrics)
    run_folder.write_text(folder / run_folder.REPORT, page)
    run_folder.write_text(folder / run_folder.METRICS, json.dumps(metrics, indent=2) + "\n")
    return metrics


def _keeping(shown: list[Shown], cases: Sequence[Case], most: int) -> scoring.Seen:
    places = some(range(len(cases)), most)

    def seen(place: int, probabilities: Tensor) -> None:
        if place in places:
            case = cases[place]
            mask = scoring.mask_of(probabilities, case.sample)
            shown.append(Shown(case, probabilities.numpy(), mask.numpy()))

    return seen


def _write_arrays(
    path: Path, setup: Setup, shown: list[Shown], curves: dict[str, list[float]]
) -> None:
    """The first map lies at the top of the file, and any others in `more/1`, `more/2` and so on."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs["format_version"] = run_folder.FORMAT_VERSION
        file.attrs["class_names"] = setup.model.class_names
        file.attrs["codes"] = setup.description.codes or range(len(setup.model.class_names))
        for place, each in enumerate(shown):
            group, sample = file.create_group(f"more/{place}") if place else file, each.case.sample
            where, classes = (values.numpy() for values in sample.clicks)
            coordinates = np.unravel_index(where, sample.labels.shape)[::-1]
            group.attrs["scene"] = each.case.scene.name
            group["probabilities"] = each.probabilities
            group["points"] = np.stack([*coordinates, classes], 1)
        for name, values in curves.items():
            file[f"curves/{name.replace('/', '_')}"] = values
    write_bytes(path, content.getbuffer())
