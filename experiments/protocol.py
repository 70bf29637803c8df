"""The simulated user: clicks and area bounds drawn from the truth, once, before training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.problem import UNLABELLED, Sample
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments.constraints import build_constraints
from pdseg.experiments.schema import RunConfig, Simulate

SIMULATED = "simulated"
"""As a bound in the constraint tree: the one that the simulated user gives."""


def draw_sample(scene: Scene, config: RunConfig) -> Sample:
    """The scene as its user knows it. Where truth is partial, its pixels are the study area."""
    dates = [date for date in (scene.before, scene.image) if date is not None]
    image = torch.from_numpy(np.concatenate(dates))
    valid = torch.from_numpy(scene.valid) & image.isfinite().all(0)
    truth = torch.from_numpy(scene.truth)
    study_area = valid & (truth != NODATA)
    target = study_area & (truth == 1)
    labels = _draw_clicks(target, config.simulate.clicks, config.seed)
    share = int(target.sum()) / int(study_area.sum())
    tree = {
        name: _with_bounds(entry, share, config.simulate)
        for name, entry in config.constraints.items()
    }
    sets = build_constraints(
        tree, labels=labels, study_area=study_area, classes=len(scene.class_names), image=image
    )
    return Sample(config.dataset.name, image, valid, study_area, labels, sets)


def _draw_clicks(target: Tensor, count: int, seed: int) -> Tensor:
    candidates = target.flatten().nonzero()[:, 0]
    if count > len(candidates):
        raise InputError(f"simulate.clicks is {count}, but class 1 has {len(candidates)} pixels")
    # The first of a permutation: with one seed, more clicks are the same clicks and some more.
    chosen = np.random.default_rng(seed).permutation(len(candidates))[:count]
    labels = torch.full(target.shape, UNLABELLED)
    labels.view(-1)[candidates[chosen]] = 1
    return labels


def _with_bounds(entry: Any, share: float, simulate: Simulate, index: int = 1) -> Any:
    """`entry` with numbers for its simulated bounds. Class 0 gets what class 1 leaves."""
    if not isinstance(entry, Mapping):
        return entry
    index = entry.get("class", index)
    lower, upper = (min(factor * share, 1.0) for factor in (simulate.lower, simulate.upper))
    bounds = {"lower": lower, "upper": upper} if index else {"lower": 1 - upper, "upper": 1 - lower}
    return {
        key: bounds[key]
        if key in bounds and value == SIMULATED
        else _with_bounds(value, share, simulate, index)
        for key, value in entry.items()
    }
