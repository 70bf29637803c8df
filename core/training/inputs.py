"""Samples and their features on the training device, kept for as long as there is room."""

import time

import torch
from torch import Tensor

from pdseg.core.layout import innermost
from pdseg.core.model import Model
from pdseg.core.problem import UNLABELLED, Problem, Sample

ROOM = 1 << 30  # bytes; what comes after them is read and computed anew at each use


class Inputs:
    def __init__(self, model: Model, problem: Problem, device: torch.device) -> None:
        self._model, self._problem, self._device = model, problem, device
        self._samples: dict[int, Sample] = {}
        self._features: dict[str, Tensor] = {}
        self._excerpts: dict[str, tuple[Tensor, Tensor] | None] = {}
        self._used = 0
        self.seconds = 0.0
        """The time that went into what is kept, and so is not spent again."""

    def sample(self, index: int) -> Sample:
        if (sample := self._samples.get(index)) is None:
            started = time.perf_counter()
            sample = self._problem[index].to(self._device)
            if self._keeps(sample.image.nbytes + sample.labels.nbytes):
                self._samples[index] = sample
                self.seconds += time.perf_counter() - started
        return sample

    def of(self, sample: Sample) -> Tensor:
        """What the network sees of a sample."""
        if (x := self._features.get(sample.id)) is None:
            started = time.perf_counter()
            x = self._laid_out(self._model.inputs_of(sample, self._device))
            if self._keeps(x.nbytes):
                self._features[sample.id] = x
                self.seconds += time.perf_counter() - started
        return x

    def seconds_left(self, uses: int) -> float:
        """About how much `seconds` will grow while so many more samples are used."""
        return (
            self.seconds
            / max(len(self._features), 1)
            * min(uses, len(self._problem) - len(self._samples))
        )

    def excerpt(self, sample: Sample) -> tuple[Tensor, Tensor] | None:
        """The flat indices and the inputs of the pixels that the objective looks at.

        It is None unless that saves work: for a network that sees one pixel at a time, and a study
        area that leaves pixels out.
        """
        if len(self._problem) > 1 or getattr(self._model.network, "halo", None) != 0:
            return None
        if sample.id not in self._excerpts:
            x, wanted = self.of(sample), sample.study_area | (sample.labels != UNLABELLED)
            self._excerpts[sample.id] = None
            if x.shape[1:] == wanted.shape and not wanted.all():
                where = wanted.flatten().nonzero()[:, 0]
                shape = (len(x), len(where), *[1] * (wanted.ndim - 1))
                self._excerpts[sample.id] = (
                    where,
                    self._laid_out(x.flatten(1)[:, where].view(shape)),
                )
        return self._excerpts[sample.id]

    def _laid_out(self, x: Tensor) -> Tensor:
        """With its channels last in memory, if the network would copy it so at each step."""
        if getattr(self._model.network, "channels_last", False):
            return innermost(x, 0)
        return x

    def _keeps(self, size: int) -> bool:
        """Whether there is room for so many bytes. A problem of one sample is always kept."""
        if len(self._problem) > 1 and self._used + size > ROOM:
            return False
        self._used += size
        return True
