"""Where a label would help most. It looks at the model's doubt, and never at the truth."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.imaging.smoothing import gaussian
from pdseg.core.problem import UNLABELLED, Sample

PATCH = 3.0  # pixels: doubt over so wide a patch is a mistake, and in a thinner line an edge
NEAR = 1.0  # the deviation of the Gaussian within whose reach a label has answered already
APART = 0.33  # of the distance between ten evenly spread points
CANDIDATES = 2**15
FLOOR = 1e-6  # of doubt, so that points spread out over a map that has none


def suggest(probabilities: Tensor, sample: Sample, count: int) -> Tensor:
    """Up to `count` unlabelled pixels of the study area as (n, ndim), the most helpful first.

    A pixel scores its doubt times the doubt around it: its label then corrects many others, and
    is seldom on an outline that a person could not place either. Each choice lowers the scores
    around it. `probabilities` are (class, *spatial).
    """
    window = _bounds(sample.study_area)
    inside, labelled = sample.study_area[window], sample.labels[window] != UNLABELLED
    doubt = torch.where(inside, 1 - probabilities[:, *window].amax(0), 0)[None]
    everywhere = torch.ones_like(inside)
    scores = doubt * gaussian(doubt, PATCH, everywhere, sample.spacing)
    scores = scores.masked_fill(gaussian(labelled[None].float(), NEAR, everywhere) > 0, 0)
    scores, pixels = _peaks((scores[0] + FLOOR).masked_fill(labelled | ~inside, 0))
    radii = APART * torch.tensor(inside.shape, device=pixels.device) / 10 ** (1 / inside.ndim)
    chosen = []
    for _ in range(min(count, len(pixels))):
        chosen.append(best := int(scores.argmax()))
        distances = ((pixels - pixels[best]) / radii).square().sum(1)
        scores = scores * -torch.expm1(-distances.double() / 2)
    return pixels[chosen].cpu() + torch.tensor([part.start for part in window])


def _bounds(mask: Tensor) -> tuple[slice, ...]:
    """The smallest window that holds a mask."""
    used = (mask.movedim(axis, 0).flatten(1).any(1).nonzero() for axis in range(mask.ndim))
    return tuple(slice(int(at[0]), int(at[-1]) + 1) for at in used)


def _peaks(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The best score above 0 in each block of a coarse grid, and its pixel."""
    blocks = round(CANDIDATES ** (1 / scores.ndim))
    sides = [-(-length // blocks) for length in scores.shape]
    pool = F.max_pool2d if scores.ndim == 2 else F.max_pool3d
    best, where = pool(scores[None], sides, ceil_mode=True, return_indices=True)
    pixels = np.stack(np.unravel_index(where[best > 0].cpu().numpy(), scores.shape), 1)
    return best[best > 0], torch.from_numpy(pixels).to(scores.device)  # torch's own imports SymPy
