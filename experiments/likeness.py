"""Whether a scene holds values like those that a model learnt from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.problem import Sample

LOOKED_AT = 20_000  # pixels of a scene
TAILS = (0.01, 0.99)
SLACK = 0.1  # of a range's width: so far beyond its ends, a value is still familiar
PHOTO_SLACK = 3.0  # one photo may be far darker than the next, in the same units
FAINT = 30  # values that are so many times smaller are taken to be in other units

Array = NDArray[Any]


def thinned(values: Array, among: NDArray[np.bool_], pixels: int) -> Array:
    """(channel, n): a regular selection from (channel, *spatial), of an image of `pixels`."""
    step = max(1, math.floor((pixels / LOOKED_AT) ** (1 / among.ndim)))
    lattice = (slice(None, None, step),) * among.ndim
    return np.asarray(values[:, *lattice][:, among[lattice]])


def ranges(samples: Sequence[Sample]) -> list[list[float]]:
    """For each channel, the low and the high end of its usual values."""
    pixels = sum(int(each.valid.count_nonzero()) for each in samples)
    seen = [thinned(each.image.numpy(), each.valid.numpy(), pixels) for each in samples]
    values = np.concatenate(seen, 1)
    return np.quantile(values, TAILS, 1).T.tolist() if values.size else []


def difference(
    values: Array,
    learnt: Sequence[Sequence[float]],
    bands: int,
    codes: Mapping[int, Sequence[int]],
    photo: bool = False,
) -> str | None:
    """How (channel, n) values are unlike the `learnt` ranges and categorical `codes`, if they are.

    A band is unlike if most of its pixels lie outside its range, or all are far smaller.
    """
    if not values.size or len(learnt) != len(values):
        return None
    found, slack = [], PHOTO_SLACK if photo else SLACK
    for channel, (row, (low, high)) in enumerate(zip(values, learnt, strict=True)):
        name = f"band {channel % bands + 1}" + " of --before" * (channel < len(values) - bands)
        if channel % bands in codes:
            if np.isin(row, codes[channel % bands]).mean() < 0.5:
                found.append(f"{name} holds mostly codes that training did not see")
            continue
        least, most = np.quantile(row, TAILS)
        outside = np.abs(row - (low + high) / 2) > (0.5 + slack) * (high - low)
        if outside.mean() > 0.5 or 0 < FAINT * max(-least, most) < max(-low, high):
            found.append(
                f"{name} runs from {least:.4g} to {most:.4g}, and in training from "
                f"{low:.4g} to {high:.4g}"
            )
    more = f" ({len(found)} of {len(values)} bands differ)" * (len(found) > 1)
    return found[0] + more if found else None
