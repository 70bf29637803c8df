"""The exact projection on bounds together with least numbers of zeros and of ones."""

import bisect
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.slab import Slab
from pdseg.core.sets.terms import Clip, Clipped


@dataclass(frozen=True, eq=False)
class _Pool:
    """The pixels that may be moved to one value, and how many of them must be."""

    barrier: Tensor  # 0 at those pixels and infinite at the others
    needed: Tensor  # in each group


@dataclass(frozen=True, eq=False)
class Selection(Clipped):
    """The projection on {x within `clip`: at most `most` non-zeros, at least `least` ones}.

    Every pixel is clipped, and those that are cheapest to move go to 0 and to 1. That takes linear
    time. If the two choices overlap, which needs `least` close to `most`, a bisection settles it.
    Among equals, pixels earlier in row-major order are the object.
    """

    least: int
    most: int

    @staticmethod
    def on(grid: Grid, least: int, most: int) -> "Selection":
        """The counts over the entries of each group that hold data, with no bounds."""
        return Selection(grid, Clip.on(grid), least, most)

    def check(self, names: tuple[str, ...]) -> None:
        zero, one, total = self._allows(0), self._allows(1), self.grid.total
        room = int(total(one).min())
        if self.least > room:
            reason = "the area must be at least {}, but there is room for only {}"
            raise EmptySetError(names, reason, (self.least, room))
        more_ones = (self.least - total(one & ~zero)).clamp(min=0)
        needed = int((total(self.grid.mask() & ~zero) + more_ones).max())
        if needed > self.most:
            reason = "the area may be at most {}, but the object must cover {}"
            raise EmptySetError(names, reason, (self.most, needed))

    def restricted(self, y: Tensor) -> Clip:
        """The bounds that keep the choice made for `y`: a convex part of the set."""
        lower, upper = self.clip.lower, self.clip.upper
        for value, chosen in enumerate(self._choose(y, self.clip(y))):
            if chosen is not None:
                lower, upper = torch.where(chosen, value, lower), torch.where(chosen, value, upper)
        return Clip(lower, upper)

    def hull(self) -> Slab:
        """A convex set that holds this one: bounds on the sum, if x lies from 0 to 1."""
        positive = bool((self.grid.masked(self.clip.lower, 0.0) >= 0).all())
        small = bool((self.grid.masked(self.clip.upper, 1.0) <= 1).all())
        ends = self.least if positive else -torch.inf, self.most if small else torch.inf
        return replace(Slab.on(self.grid, 1.0, *ends), clip=self.clip)

    def __call__(self, y: Tensor) -> Tensor:
        x = self.clip(y)
        zeros, ones = self._choose(y, x)
        if zeros is not None:
            x.mul_(_as_float(~zeros, x))
        if ones is not None:
            x.lerp_(x.new_ones(()), _as_float(ones, x))
        return x

    def _choose(self, y: Tensor, clipped: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """Masks of the pixels that go to 0 and to 1, or None where none has to."""
        low, high = torch.aminmax(y)
        ordered = self._roomy and bool(low >= 0) and bool(high <= 1)
        to_zero, to_one = (y, -y) if ordered else self._costs(y, clipped)
        zeros = self._take(to_zero, self._zeros, early=False)
        ones = self._take(to_one, self._ones, early=True)
        if zeros is None or ones is None or not _count(zeros & ones):
            return zeros, ones
        if self.grid.whole:
            return self._share(y, *self._costs(y, clipped))
        grid = self.grid
        zeros, ones, valid = grid.rows(zeros), grid.rows(ones), grid.rows(grid.mask())
        y, clipped, lower, upper = map(grid.rows, (y, clipped, self.clip.lower, self.clip.upper))
        for row in (zeros & ones).any(1).nonzero()[:, 0]:
            line = replace(grid, shape=tuple(y[row].shape), valid=valid[row], axes=(0,))
            alone = replace(self, grid=line, clip=Clip(lower[row], upper[row]))
            zeros[row], ones[row] = alone._share(y[row], *self._costs(y[row], clipped[row]))
        return grid.from_rows(zeros), grid.from_rows(ones)

    def _take(self, cost: Tensor, pool: _Pool, *, early: bool) -> Tensor | None:
        """A mask of the cheapest pixels of `pool` in each group."""
        if (needed := int(pool.needed.max())) <= 0:
            return None
        cost = cost + pool.barrier
        if self.grid.whole:
            return _cheapest(cost, needed, early=early)
        order = () if early else (1,)
        rank = self.grid.rows(cost).flip(order).argsort(stable=True).argsort().flip(order)
        return self.grid.from_rows(rank) < pool.needed

    @staticmethod
    def _costs(y: Tensor, clipped: Tensor) -> tuple[Tensor, Tensor]:
        """How much the squared distance grows if a pixel goes to 0, and if it goes to 1."""
        twice, x = 2 * y.double(), clipped.double()
        return x * (twice - x), (1 - x) * (1 + x - twice)

    def _share(self, y: Tensor, to_zero: Tensor, to_one: Tensor) -> tuple[Tensor, Tensor]:
        """Choose both masks when they compete for pixels.

        Exchanging two pixels shows that some level of y parts the candidates for 0 from those for
        1. As it rises, the dearest zero gets cheaper and the dearest one dearer. The best level is
        where the pixel at it stops gaining by changing sides.
        """
        to_zero = (to_zero + self._zeros.barrier).flatten()
        to_one = (to_one + self._ones.barrier).flatten()
        zeros, ones = int(self._zeros.needed), int(self._ones.needed)
        contested = (to_zero.isfinite() & to_one.isfinite()).nonzero()[:, 0].flip(0)
        contested = contested[y.flatten()[contested].argsort(stable=True)]

        def sides(split: int) -> tuple[Tensor, Tensor]:
            return (
                to_zero.index_fill(0, contested[split:], torch.inf),
                to_one.index_fill(0, contested[:split], torch.inf),
            )

        def settled(split: int) -> bool:
            """Whether handing one more pixel to the zeros gains nothing."""
            dearest_zero = _kth(sides(split)[0], zeros)
            dearest_one = _kth(sides(split + 1)[1], ones)
            pixel = contested[split]
            return dearest_zero - float(to_zero[pixel]) <= dearest_one - float(to_one[pixel])

        zero_side, one_side = sides(bisect.bisect_left(range(len(contested)), True, key=settled))
        return (
            _cheapest(zero_side, zeros, early=False).view(y.shape),
            _cheapest(one_side, ones, early=True).view(y.shape),
        )

    def _allows(self, value: float) -> Tensor:
        return self.grid.mask() & (self.clip.lower <= value) & (self.clip.upper >= value)

    def _pool(self, value: float, needed: int | Tensor) -> _Pool:
        allowed, fixed = self._allows(value), self.clip.lower == self.clip.upper
        barrier = torch.where(allowed & ~fixed, 0.0, torch.inf).to(self.grid.dtype)
        return _Pool(barrier, needed - self.grid.total(allowed & fixed))

    @cached_property
    def _zeros(self) -> _Pool:
        return self._pool(0, self.grid.total(self.grid.mask()) - self.most)

    @cached_property
    def _ones(self) -> _Pool:
        return self._pool(1, self.least)

    @cached_property
    def _roomy(self) -> bool:
        """Whether each pixel is fixed or free from 0 to 1, so that probabilities rank the costs."""
        lower, upper = self.clip.lower, self.clip.upper
        return bool(((lower == upper) | ((lower <= 0) & (upper >= 1))).all())


def _as_float(mask: Tensor, like: Tensor) -> Tensor:
    return mask.view(torch.uint8).to(like.dtype)  # several times faster than from bool


def _count(mask: Tensor) -> int:
    return int(np.count_nonzero(mask.numpy()) if mask.is_cpu else mask.count_nonzero())


def _kth(cost: Tensor, k: int) -> float:
    """The k-th smallest cost. On the CPU, NumPy's selection is ten times faster than torch's."""
    if cost.is_cpu:
        return float(np.partition(cost.numpy(), k - 1, axis=None)[k - 1])
    return float(cost.flatten().sort().values[k - 1])


def _cheapest(cost: Tensor, k: int, *, early: bool) -> Tensor:
    """A mask of the k smallest costs. Ties go to early pixels, or to late ones."""
    cost, limit = cost.contiguous(), _kth(cost, k)
    chosen = torch.from_numpy(cost.numpy() <= limit) if cost.is_cpu else cost <= limit
    if surplus := _count(chosen) - k:
        ties = (cost.view(-1) == limit).nonzero()[:, 0]
        chosen.view(-1)[ties[-surplus:] if early else ties[:surplus]] = False
    return chosen
