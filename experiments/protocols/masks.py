"""Whole masks of many images, and other images to test on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.features.unit import Unit
from pdseg.core.problem import UNLABELLED, Lazy, Sample, some
from pdseg.data_scripts.scene import NODATA, Collection, Scene
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import FITTED, Case, Job, sample_of
from pdseg.experiments.protocols import filled
from pdseg.experiments.sources import Source

TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Masks:
    """The first images train, and the rest test."""

    training: int | None = None
    """How many train. By default it is the data set's own split, or four in five."""
    validation: int = 0
    """How many of those, from the end, are scored in place of the tests and do not train."""
    most: int | None = None
    """The most images to train on, and the most to score: for a quick look."""
    noise: Sequence[float] = ()
    """Deviations of Gaussian noise to score the tests at, for images that run from 0 to 1."""

    def __post_init__(self) -> None:
        check_at_least(0, validation=self.validation)
        if self.most is not None:
            check_at_least(1, most=self.most)
        for deviation in self.noise:
            check_at_least(0, noise=deviation)

    def __call__(self, source: Source, config: RunConfig) -> Job:
        scenes = source.collection()
        trained, tested = (part[: self.most] for part in self._split(scenes))
        problem = Lazy(len(trained), lambda place: _labelled(scenes[trained[place]], config))
        story = (
            f"A map of “{scenes[0].class_names[1]}” from the whole masks of {len(trained)} images, "
            f"scored on {len(tested)} others"
            f"{' that were set aside to validate' if self.validation else ''}."
        )
        span = 1.0
        if self.noise:
            if config.features["name"] != "unit":
                raise InputError("simulate.noise is on the scale of features=unit; use those")
            scale = Unit(len(problem[0].image), 1)
            scale.fit_to(some(problem, FITTED))
            span = float(scale.span)

        def case(deviation: float | None, place: int) -> Case:
            scene = scenes[tested[place]]
            if deviation is not None:
                name = f"{scene.name}, noise {deviation:g}"
                scene = _noisy(replace(scene, name=name), deviation * span, tested[place])
            return Case(scene, sample_of(scene))

        noisy = {f"noise {each:g}": Lazy(len(tested), partial(case, each)) for each in self.noise}
        return Job(problem, Lazy(len(tested), partial(case, None)), story, noisy)

    def _split(self, scenes: Collection) -> tuple[range, range]:
        count = len(scenes)
        if count < 2:
            raise InputError("the data set has one image; give some to train on and some to test")
        own = scenes.training or int(TRAINING_SHARE * count)
        training = own if self.training is None else self.training
        if not 0 < training < count:
            raise InputError(
                f"simulate.training is {training}; of {count} images, give from 1 to {count - 1}"
            )
        if (kept := training - self.validation) < 1:
            raise InputError(
                f"simulate.validation is {self.validation}; of {training} training images, "
                f"give at most {training - 1}"
            )
        return range(kept), range(kept, training) if self.validation else range(training, count)


def _labelled(scene: Scene, config: RunConfig) -> Sample:
    known = scene.valid & (scene.truth != NODATA)
    labels = torch.from_numpy(scene.truth).long().masked_fill_(torch.from_numpy(~known), UNLABELLED)
    return sample_of(scene, labels, filled(config.constraints, {}))


def _noisy(scene: Scene, deviation: float, seed: int) -> Scene:
    """Each pixel and band gets a draw, unclipped. Every run meets the same draws."""
    draws = np.random.default_rng(seed).standard_normal(scene.image.shape, np.float32)
    return replace(scene, image=scene.image + np.float32(deviation) * draws)


COMPONENT = Masks
