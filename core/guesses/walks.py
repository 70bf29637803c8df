"""Random walks over a picture. One that starts in the object is slow to reach the background.

Each function returns the rewards that a walk from each place collects before it stops. `exits` is
the chance of stopping at a place, and `rewards` has shape (kind, row, column).
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


class Palette:
    """Groups the pixels of `x`, (channel, row, column), by the nearest of some drawn at random.

    `likeness` is a Gaussian kernel between the groups, as wide as they are sparse. With it, sums
    over groups make a kernel density estimate in time linear in the number of pixels.
    """

    NEAR = 6  # the kernel's width is the distance to this neighbour

    def __init__(self, x: Tensor, size: int, generator: torch.Generator) -> None:
        pixels = x.flatten(1).T
        self.shades = pixels[torch.randperm(len(pixels), generator=generator)[:size]]
        squares = torch.cdist(self.shades, self.shades).square()
        width = (squares.kthvalue(min(self.NEAR, len(squares))).values + 1).sqrt()
        self.likeness = torch.exp((-2 * squares / width.outer(width)).clamp(min=-30))
        self.groups = self.nearest(x)

    def nearest(self, x: Tensor) -> Tensor:
        lengths = self.shades.square().sum(1)
        places = [
            torch.addmm(lengths, pixels, self.shades.T, alpha=-2).numpy().argmin(1)
            for pixels in torch.split(x.flatten(1).T, 512)
        ]
        return torch.from_numpy(np.concatenate(places)).view(x.shape[1:])

    def sums(self, values: Tensor) -> Tensor:
        return self.groups.flatten().bincount(values.flatten(), len(self.shades))

    def log_odds(self, inside: Tensor, outside: Tensor) -> Tensor:
        """For each group, how much denser it is under the one weighting than under the other."""
        first, second = (
            self.likeness @ self.sums(weights) / (weights.sum() + 1) + 1e-3
            for weights in (inside, outside)
        )
        return (first / second).log()


def among_colours(palette: Palette, exits: Tensor, rewards: Tensor) -> Tensor:
    """A step goes to any pixel that looks alike."""
    counts = palette.sums(torch.ones_like(exits)) + 1e-3
    means = torch.stack([palette.sums(values) / counts for values in (exits, *rewards)])
    return _collected(palette.likeness * counts, 0.99 * (1 - means[0]), means[1:])[
        :, palette.groups
    ]


def among_patches(similarity: Tensor, exits: Tensor, rewards: Tensor) -> Tensor:
    """A step goes to any other patch, with a chance that grows with their cosine similarity."""
    affinity = torch.exp((similarity - 1) / 0.2)
    return _collected(affinity, 0.998 * (1 - exits.flatten()), rewards.flatten(1)).view_as(rewards)


def among_neighbours(x: Tensor, exits: Tensor, rewards: Tensor) -> Tensor:
    """A step goes to one of the four neighbours, and seldom across an edge of `x`."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    rows, columns = exits.shape
    index = torch.arange(rows * columns).view(rows, columns)
    starts = torch.cat([index[:-1].flatten(), index[:, :-1].flatten()])
    ends = torch.cat([index[1:].flatten(), index[:, 1:].flatten()])
    squares = (x.flatten(1)[:, starts] - x.flatten(1)[:, ends]).square().sum(0).double()
    weights = torch.exp(-2 * squares / squares.mean().clamp(min=1e-12)) + 1e-3
    links = sparse.coo_array((weights.numpy(), (starts, ends)), (index.numel(),) * 2)
    links = links + links.T
    system = sparse.diags_array(links.sum(1) + exits.flatten().numpy() + 1e-6) - links
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True})
    collected = factors.solve(rewards.flatten(1).T.double().numpy())
    return torch.from_numpy(collected).T.float().reshape(rewards.shape)


def _collected(affinity: Tensor, going_on: Tensor, rewards: Tensor) -> Tensor:
    steps = F.normalize(affinity, p=1) * going_on[:, None]
    collected: Tensor = torch.linalg.solve(torch.eye(len(steps)) - steps, rewards.T)
    return collected.T.contiguous()
