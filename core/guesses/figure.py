"""The figure in a photo, told from its ground by a box, by clicks or by both."""

from collections.abc import Mapping

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.features import Features
from pdseg.core.features.dinov2 import DINOv2
from pdseg.core.features.photo import Photo
from pdseg.core.guesses.view import View, spaces
from pdseg.core.imaging import colours
from pdseg.core.imaging.cut import Cut
from pdseg.core.imaging.resizing import resized
from pdseg.core.problem import UNLABELLED, Sample, box_of

CERTAIN = 100.0  # log odds that no boundary outweighs

# What a unit of each cue adds to the log odds of the object, and what a pixel of boundary costs.
WEIGHTS = {
    "bias": -0.5,
    "off_centre": 1.0,
    "colour_walk": 3.0,
    "neighbour_walk": 1.5,
    "colour_clicks": 0.0,
    "neighbour_clicks": 10.0,
    "patch_walk": 9.0,
    "patch_clicks": 3.0,
    "patch_votes": 5.0,
    "colour": 0.6,
    "texture": 0.4,
    "place": 0.3,
    "smoothness": 7.0,
    "fine_smoothness": 4.0,
}
WITH_PATCHES = {
    "bias": -0.7,
    "colour_walk": 1.5,
    "texture": 0.7,
    "smoothness": 4.0,
    "fine_smoothness": 3.0,
}
WITHOUT_BOX = {
    "bias": -3.0,
    "off_centre": 0.0,
    "colour_walk": 0.0,
    "patch_walk": 3.0,
    "colour_clicks": 4.0,
    "neighbour_clicks": 0.0,
}


class Figure:
    """Starting labels from random walks, colour statistics and a cut along edges.

    The walks give the first odds. Then, as in GrabCut, densities of colour and a minimum cut are
    found in turn, within the bounds on the area. With DINOv2 as `features`, its patches join in.
    """

    def __init__(self, features: Features, seed: int) -> None:
        self.photo = Photo(features.bands, features.dates, mend=getattr(features, "mend", True))
        self.pretrained = features if isinstance(features, DINOv2) else None
        self.seed = seed

    def check(self, sample: Sample) -> None:
        colours.check_picture(len(sample.image), sample.valid.ndim)
        if max([int(sample.labels.max()), *sample.priors]) > 1:
            raise InputError("guess=figure tells one object from its background, not more classes")
        if box_of(sample) is None and not (sample.labels == 1).any():
            raise InputError("guess=figure needs a box or a click on the object")

    def __call__(self, sample: Sample) -> Tensor:
        """The probabilities of background and object, times each pixel's weight in the loss."""
        view = self._view(sample)
        weights = WEIGHTS | (WITH_PATCHES if self.pretrained else {})
        outline = _outline(view, weights if view.boxed else weights | WITHOUT_BOX)
        chance = torch.zeros(sample.valid.shape, device=sample.valid.device)
        chance[view.window] = resized(outline.to(chance.device), chance[view.window].shape)
        chance = torch.where(sample.labels == UNLABELLED, chance, sample.labels)
        return torch.stack([1 - chance, chance]) * _emphasis(chance > 0.5)

    def _view(self, sample: Sample) -> View:
        host = sample.to(torch.device("cpu"))
        self.photo.levels = colours.levels([(host.image, host.valid)])
        view = View(host, self.photo, self.seed)
        if self.pretrained:
            rgb = self.pretrained.picture(sample.image, sample.valid)
            view.add_patches(self.pretrained.tokens(rgb, sample.valid).cpu())
        return view


def _emphasis(figure: Tensor) -> Tensor:
    """Weights of mean 1. The figure's surroundings get half, or a small one would be ignored."""
    weights = torch.ones(figure.shape, device=figure.device)
    if not figure.any():
        return weights
    ends = [(int(at.min()), int(at.max()) + 1) for at in figure.nonzero().T]
    margin = max(stop - start for start, stop in ends) // 4 + 2
    near = weights[tuple(slice(max(0, start - margin), stop + margin) for start, stop in ends)]
    near *= max(1, weights.numel() / near.numel() - 1)
    return weights / weights.mean()


def _outline(view: View, weights: Mapping[str, float], rounds: int = 3) -> Tensor:
    """The chance of the object on the view's fine grid."""
    prior = torch.stack([weights[name] * cue for name, cue in view.cues.items()]).sum(0)
    textured = view.palettes[1]
    contrast = textured.log_odds(view.inside * view.has_data, view.exits)[textured.groups]
    chance = _bounded(prior + 0.8 * contrast - 0.5, view).sigmoid()
    cut = Cut(view.coarse[:3], weights["smoothness"])
    for left in range(rounds, -1, -1):
        cues = prior + weights["patch_votes"] * view.votes(chance)
        densities = [
            weights[name] * palette.log_odds(chance, (1 - chance) * view.has_data)
            for name, palette in zip(("colour", "texture", "place"), view.palettes, strict=True)
        ]
        groups = [palette.groups for palette in view.palettes]
        if not left:
            scale = view.fine.shape[1] / view.grid[0]
            cut = Cut(view.fine[:3], weights["fine_smoothness"] * scale)
            cues = resized(cues, view.fine.shape[1:])
            groups = [
                each.nearest(x) for each, x in zip(view.palettes, spaces(view.fine), strict=True)
            ]
        odds = cues + sum(each[group] for each, group in zip(densities, groups, strict=True))
        chance = _cut_within_bounds(cut, _bounded(odds, view), view, 25 if left else 60)
    return chance


def _bounded(odds: Tensor, view: View) -> Tensor:
    """`odds` shifted as little as the bounds on the area need, and certain where the user was."""
    allowed, (ground, figure) = view.allowed(odds.shape), view.clicked(odds.shape).unbind()
    low, high = odds[allowed].quantile(1 - torch.tensor(view.shares[::-1])).tolist()
    if view.shares[0] > 0 and high < 0.5:
        odds = odds + (0.5 - high)
    elif view.shares[1] < 1 and low > -0.5:
        odds = odds - (0.5 + low)
    return torch.where(allowed, odds, -CERTAIN) + CERTAIN * (figure - ground)


def _cut_within_bounds(cut: Cut, odds: Tensor, view: View, iterations: int) -> Tensor:
    """The cut. If it breaks a bound on the area, a price on area is searched by bisection."""
    room = int(view.allowed(odds.shape).count_nonzero())
    low, high, price = -8.0, 8.0, 0.0
    for _ in range(6):
        chance = cut(odds - price, iterations)
        share = float(chance.sum()) / room
        if share < view.shares[0]:
            high = price
        elif share > view.shares[1]:
            low = price
        else:
            break
        price = (low + high) / 2
    return chance


COMPONENT = Figure
