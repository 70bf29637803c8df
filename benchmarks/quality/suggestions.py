"""The IoU that ten more clicks gain, where a run suggests them and at random, on five real scenes.

python -m benchmarks.quality.suggestions [SEED ...]

The user is simulated: both kinds of click are labelled from the truth.
"""

import sys
from dataclasses import replace

import numpy as np
import torch

from benchmarks.quality import SCENES
from benchmarks.timing import print_header, print_row
from pdseg.core.problem import UNLABELLED
from pdseg.core.suggestions import suggest
from pdseg.experiments import scoring
from pdseg.experiments.job import sample_of
from pdseg.experiments.suggest import COUNT
from tests.runs import setup_of

CLICKS = 10


def trained(setup):
    """The probabilities and their IoU."""
    trainer = setup.trainer()
    for _ in trainer:
        pass
    probabilities = trainer.probabilities(setup.job.problem[0])
    return probabilities, scoring.scores(setup.job.tests, lambda _: probabilities)["iou"]


def with_clicks(setup, pixels):
    case = setup.job.tests[0]
    labels, old = case.sample.labels.clone(), case.sample
    labels[*pixels.T] = torch.from_numpy(case.scene.truth)[*pixels.T].long()
    sets = sample_of(case.scene, labels, {"points": {}}, old.study_area).sets
    sets = {index: {**old.sets.get(index, {}), **named} for index, named in sets.items()}
    sample = replace(old, labels=labels, sets=sets)
    job = replace(setup.job, problem=[sample], tests=[replace(case, sample=sample)])
    return replace(setup, job=job)


def gains(scene, seed):
    """The first IoU and the two gains."""

    def fresh():
        return setup_of("hyperspectral", f"dataset={scene}", f"seed={seed}")

    setup = fresh()
    sample = setup.job.problem[0]
    probabilities, before = trained(setup)
    suggested = suggest(probabilities, sample, COUNT)[:CLICKS]
    free = (sample.study_area & (sample.labels == UNLABELLED)).nonzero()
    random = free[np.random.default_rng([seed, 1]).choice(len(free), CLICKS, replace=False)]
    after = [trained(with_clicks(fresh(), pixels))[1] for pixels in (suggested, random)]
    return before, after[0] - before, after[1] - before


def show(name, before, suggested, random):
    print_row(name, f"{before:.3f}", f"{suggested:+.3f}", f"{random:+.3f}")


def main(seeds):
    print_header("", "IoU from 20 clicks", "10 suggested", "10 random")
    results = []
    for scene in SCENES:
        results.append([gains(scene, seed) for seed in seeds])
        show(scene, *np.mean(results[-1], 0))
    show("mean", *np.mean(results, (0, 1)))
    errors = np.sqrt(np.var(results, 1, ddof=1).mean(0) / len(SCENES) / len(seeds))
    print(f"Standard errors of the mean gains: {errors[1]:.3f} and {errors[2]:.3f}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or range(5))
