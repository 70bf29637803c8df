"""Scores of a mask against the truth, and distances of probabilities from their priors."""

import math

from torch import Tensor

from pdseg.core.problem import Sample
from pdseg.core.sets.base import TOLERANCE


def agreement(both: int, either: int) -> dict[str, float]:
    """IoU and Dice from the sizes of the intersection and the union. Two empty masks score 1."""
    if not either:
        return {"iou": 1.0, "dice": 1.0}
    return {"iou": both / either, "dice": 2 * both / (both + either)}


def most_likely(probabilities: Tensor) -> Tensor:
    """The class of each pixel of (class, *spatial); of equals, the first."""
    if len(probabilities) == 2:
        return (probabilities[1] > probabilities[0]).long()
    return probabilities.max(0).indices  # many times faster than argmax along a short first axis


def distances(
    probabilities: Tensor, sample: Sample, tolerance: float = TOLERANCE
) -> dict[str, float]:
    """The Euclidean distance to all the sample's sets at once, and to each as `distance/NAME`."""
    each: dict[str, float] = {}
    together: list[float] = []
    for index, named in sample.sets.items():
        y, area = probabilities[index], sample.study_area
        own = {name: prior.violation(y, area, tolerance=tolerance) for name, prior in named.items()}
        each |= {f"distance/{name}": value for name, value in own.items()}
        if len(own) == 1:  # a lone set is the whole intersection
            together += own.values()
        else:
            together.append(sample.priors[index].violation(y, area, tolerance=tolerance))
    return {"distance": math.hypot(*together)} | each
