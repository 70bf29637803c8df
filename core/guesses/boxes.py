"""Starting labels from any number of boxes, of any classes."""

from dataclasses import replace

import torch
from torch import Tensor

from pdseg.core import sets
from pdseg.core.features import Features
from pdseg.core.features.photo import PictureFeatures
from pdseg.core.guesses.figure import Figure
from pdseg.core.problem import UNLABELLED, Sample


class Boxes:
    """In a photo, the `Figure` of each box. Elsewhere, all that lies in a box.

    A network that is too simple to learn where the boxes are then learns what is common inside
    them and rare outside. Where boxes of two classes overlap, the smaller one holds.
    """

    SHARES = 0.15, 0.85  # of each box, for its figure

    def __init__(self, features: Features, seed: int) -> None:
        self.figure = Figure(features, seed) if isinstance(features, PictureFeatures) else None

    def __call__(self, sample: Sample) -> Tensor:
        """The probability of each class, times each pixel's weight."""
        allowed = {
            index: mask for index in sample.priors if (mask := _limit(sample, index)) is not None
        }
        classes = 1 + max([1, *allowed, int(sample.labels.max())])
        chance = torch.zeros(classes, *sample.valid.shape, device=sample.valid.device)
        chance[0] = 1
        for index, mask in sorted(allowed.items(), key=lambda pair: -int(pair[1].sum())):
            figure = self._figures(sample, index, mask) if self.figure else mask.float()
            chance *= 1 - figure
            chance[index] = figure
        where, labels = sample.clicks
        chance.flatten(1)[:, where] = torch.eye(classes, device=chance.device)[:, labels]
        # The classes get weights between their shares and equal ones, or a small one is ignored.
        shares = chance[:, sample.study_area].mean(1).clamp(min=1e-6)
        weights = shares.rsqrt() / shares.sqrt().sum()
        return chance * weights.view(-1, *[1] * sample.valid.ndim)

    def _figures(self, sample: Sample, index: int, mask: Tensor) -> Tensor:
        from scipy import ndimage

        assert self.figure is not None
        labels = torch.where(
            sample.labels == UNLABELLED, UNLABELLED, (sample.labels == index).long()
        )
        figures = torch.zeros_like(mask, dtype=torch.float32)
        for rows, columns in ndimage.find_objects(ndimage.label(mask.cpu().numpy())[0]):
            if not (room := int((mask & sample.study_area)[rows, columns].sum())):
                continue
            own = {
                "box": sets.Box(columns.start, rows.start, columns.stop, rows.stop),
                "area": sets.Sum(*(share * room for share in self.SHARES)),
            }
            both = self.figure(replace(sample, labels=labels, sets={1: own}))
            figures = figures.maximum(mask * both[1] / both.sum(0))
        return figures


def _limit(sample: Sample, index: int) -> Tensor | None:
    """Where a class's box, or its bounds of 0 and 1 for each pixel, let it lie."""
    for part in sample.priors[index].parts:
        if isinstance(part, sets.Box) or (
            isinstance(part, sets.Bounds) and isinstance(part.upper, Tensor)
        ):
            return part.project(torch.ones_like(sample.valid, dtype=torch.float32)) > 0
    return None


COMPONENT = Boxes
