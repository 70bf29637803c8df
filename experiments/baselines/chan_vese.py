"""What the two Chan–Vese baselines share: their features, and where they start."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.imaging.resizing import resized
from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample, some
from pdseg.core.sets import Box
from pdseg.core.splitting.chan_vese import ChanVese
from pdseg.experiments.baselines import Baseline, Predict
from pdseg.experiments.job import FITTED


class ChanVeseBaseline(Baseline, ChanVese):
    """Segments each image on its own, on the run's features. It uses no prior but a box."""

    def check(self, problem: Problem, model: Model) -> None:
        if (classes := len(model.class_names)) != 2:
            raise InputError(f"Chan–Vese separates two classes, not {classes}")
        self.check_step(problem[0].valid.ndim)

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        model.features.fit_to(some(problem, FITTED))
        return partial(self._predict, model)

    @torch.no_grad()
    def _predict(self, model: Model, sample: Sample) -> Tensor:
        x = model.inputs(sample.image, sample.valid)
        masks = torch.stack([sample.valid, *_start(sample)]).float()
        masks = F.interpolate(masks[None], x.shape[1:], mode="area")[0]
        u = resized(self(x, masks[1:], masks[0] > 0)[None, None], sample.valid.shape)[0]
        return torch.cat([1 - u, u])


def _start(sample: Sample) -> tuple[Tensor, Tensor]:
    """The pixels that give the first mean of class 0 and of class 1.

    Class 1's are its clicks, or else its box, or else the middle half of each axis. Class 0's are
    its clicks, or else the rest.
    """
    inside = sample.labels == 1
    if not inside.any():
        boxes = [part for part in sample.sets.get(1, {}).values() if type(part) is Box]
        if boxes:
            inside = boxes[0].project(torch.ones(inside.shape), sample.valid) > 0
        else:
            inside[tuple(slice(size // 4, size - size // 4) for size in inside.shape)] = True
    outside = sample.labels == 0
    return outside if outside.any() else ~inside, inside
