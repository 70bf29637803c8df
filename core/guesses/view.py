"""The part of a photo around its box, on a coarse grid, and the cues to where its object is."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pdseg.core.features.photo import Photo
from pdseg.core.guesses import walks
from pdseg.core.imaging.resizing import resized, scaled_down
from pdseg.core.problem import Sample, box_of, extent

Window = tuple[slice, slice]

WHOLE = (slice(None), slice(None))


def spaces(x: Tensor) -> list[Tensor]:
    """From `Photo.appearance`: colour, then with texture, then with position too."""
    colour = torch.cat([x[:1] / 2, x[1:3]])  # shadows change L most
    axes = [(torch.arange(side) + 0.5) / max(x.shape[1:]) for side in x.shape[1:]]
    place = torch.stack(torch.meshgrid(*axes, indexing="ij"))
    return [colour, torch.cat([colour, x[3:]]), torch.cat([colour, 0.6 * x[3:], 60 * place])]


class View:
    """A `window` of a sample on the CPU. `fine` and `coarse` are its appearance on two grids.

    Each of the `cues` is a map on the coarse grid.
    """

    MARGIN = 0.2  # of the box's longer side: how much is looked at around it
    COARSE = 9000  # pixels
    SHADES = 400  # in a palette
    BORDER = 0.3  # the chance that a walk stops at the photo's border, even inside the box

    def __init__(self, sample: Sample, photo: Photo, seed: int) -> None:
        box = box_of(sample)
        rows, columns = box or (slice(0, side) for side in sample.valid.shape)
        margin = max(8, round(self.MARGIN * max(s.stop - s.start for s in (rows, columns))))
        top, left = max(0, rows.start - margin), max(0, columns.start - margin)
        self.window = slice(top, rows.stop + margin), slice(left, columns.stop + margin)
        self.sample, self.boxed = sample, box is not None
        self._allowed = torch.zeros_like(sample.study_area)
        self._allowed[rows, columns] = sample.study_area[rows, columns]
        least, most = extent(sample.priors[1]) if 1 in sample.priors else (0, math.inf)
        room = max(1, int(self._allowed.count_nonzero()))
        self.shares = min(least / room, 1), min(most / room, 1)
        """The bounds on the area, as shares of the pixels that may be object."""

        valid = sample.valid[self.window]
        self.fine, _ = photo.appearance(photo.picture(sample.image[:, *self.window], valid), valid)
        self.grid = scaled_down(self.fine.shape[1:], math.sqrt(self.COARSE / self.fine[0].numel()))
        self.coarse, self.has_data = resized(self.fine, self.grid), resized(valid, self.grid)
        self.inside = self.allowed(self.grid)
        generator = torch.Generator().manual_seed(seed)
        looks = spaces(self.coarse)
        self.palettes = [walks.Palette(x, self.SHADES, generator) for x in looks]

        self.exits, rewards = self._ends(self.window, self.grid)
        by_colour = walks.among_colours(self.palettes[2], self.exits, rewards)
        by_neighbour = walks.among_neighbours(looks[0], self.exits, rewards)
        alike = _nearness(by_colour, rewards)
        joined = alike**2 * _nearness(by_neighbour, rewards) ** 4
        down = _offsets(rows, top, valid.shape[0], self.grid[0])
        across = _offsets(columns, left, valid.shape[1], self.grid[1])
        self.cues = {
            "bias": torch.ones(self.grid),
            "off_centre": down[:, None] ** 2 + across**2 - 0.6,
            "colour_walk": self._relative(by_colour[0].clamp(min=1).log()) - 1,
            "neighbour_walk": self._relative(by_neighbour[0]).sqrt() - 1,
            "colour_clicks": alike[1] - alike[0],
            "neighbour_clicks": joined[1] - joined[0],
        }
        self._voters: Tensor | None = None

    def add_patches(self, tokens: Tensor) -> None:
        """Add the cues of a pretrained transformer's `tokens`, which cover the whole sample."""
        self._patches = grid = tokens.shape[:2]
        units = F.normalize(tokens.flatten(0, 1))
        similarity = units @ units.T
        exits, rewards = self._ends(WHOLE, grid)
        likest = [  # the clicks on each class
            (similarity * (clicked.flatten() > 0)).amax(1).view(grid) for clicked in rewards[1:]
        ]
        similarity.fill_diagonal_(-1)
        steps = walks.among_patches(similarity, exits, rewards[:1])[0]
        self.cues |= {
            "patch_walk": self._relative(self._from_patches(steps)) - 1,
            "patch_clicks": self._from_patches(likest[1] ** 3 - likest[0] ** 3),
        }
        self._voters = (similarity / 0.1).softmax(1)

    def votes(self, chance: Tensor) -> Tensor:
        """From −½ to ½: how far the patches that are like each are object, by `chance`."""
        if self._voters is None:
            return torch.zeros(self.grid)
        whole = torch.zeros(self.sample.valid.shape)
        whole[self.window] = resized(chance, whole[self.window].shape)
        votes = self._voters @ resized(whole, self._patches).flatten()
        return self._from_patches(votes.view(self._patches)) - 0.5

    def allowed(self, grid: Sequence[int]) -> Tensor:
        """Where in the window the object may be."""
        share = resized(self._allowed[self.window], grid)
        return share >= share.max() / 2

    def clicked(self, grid: Sequence[int], window: Window | None = None) -> Tensor:
        """For the background and for the object, the cells that hold a click."""
        labels = self.sample.labels[window or self.window]
        clicks = torch.stack([labels == 0, labels == 1]).float()
        cells: Tensor = F.adaptive_max_pool2d(clicks, (grid[0], grid[1]))
        return cells

    def _ends(self, window: Window, grid: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Where walks stop, and three rewards: for any step, and for the clicks on each class."""
        clicked = self.clicked(grid, window)
        exits = resized((self.sample.valid & ~self._allowed)[window], grid).maximum(clicked[0])
        border = torch.ones(grid) * self.BORDER
        border[1:-1, 1:-1] = 0
        exits = exits.maximum(border).clamp(max=1) * (1 - clicked[1])
        return exits, torch.cat([resized(self.sample.valid[window], grid)[None], clicked])

    def _from_patches(self, x: Tensor) -> Tensor:
        return resized(resized(x, self.sample.valid.shape)[self.window], self.grid)

    def _relative(self, x: Tensor) -> Tensor:
        return x.clamp(min=0) / x[self.inside].mean().clamp(min=1e-9)


def _offsets(side: slice, start: int, length: int, cells: int) -> Tensor:
    """The places of the cells of a window along one axis: −1 and 1 at the ends of `side`."""
    places = start + (torch.arange(cells) + 0.5) * length / cells
    offsets: Tensor = (2 * places - side.start - side.stop) / (side.stop - side.start)
    return offsets


def _nearness(collected: Tensor, rewards: Tensor) -> Tensor:
    """For each class, from 0 to 1 where a walk meets its clicks as often as one from a click."""
    nearness = torch.zeros_like(collected[1:])
    for near, visits, clicked in zip(nearness, collected[1:], rewards[1:] > 0, strict=True):
        if clicked.any():
            near += (visits / visits[clicked].median()).clamp(0, 1)
    return nearness
