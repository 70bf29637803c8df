"""The exact projection on bounds together with least numbers of zeros and of ones."""

import bisect
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.slab import Slab
from pdseg.core.sets.terms import Clip, Clipped, Projection


@dataclass(frozen=True, eq=False)
class _Pool:
    """The pixels that may be moved to one value, and how many of them must be."""

    barrier: Tensor | None  # 0 at those pixels and infinite at the others, if there are any
    needed: Tensor | None  # in each group, if they differ
    most: int  # in any group

    def barred(self, cost: Tensor) -> Tensor:
        return cost if self.barrier is None else cost + self.barrier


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
        """The bounds that keep the choice for `y`, a batch of one: a convex part of the set."""
        lower, upper = self.clip.lower, self.clip.upper
        for value, chosen in enumerate(self._choose(y, self.clip(y), exact=True)):
            if chosen is not None:
                lower, upper = (torch.where(chosen[0], value, end) for end in (lower, upper))
        return Clip(lower, upper)

    def hull(self) -> Slab:
        """A convex set that holds this one: bounds on the sum, if x lies from 0 to 1."""
        positive = bool((self.grid.masked(self.clip.lower, 0.0) >= 0).all())
        small = bool((self.grid.masked(self.clip.upper, 1.0) <= 1).all())
        ends = self.least if positive else -torch.inf, self.most if small else torch.inf
        return replace(Slab.on(self.grid, 1.0, *ends), clip=self.clip)

    def tracking(self) -> Projection:
        """On a GPU, a later call gives a pixel that both choices want to the ones."""
        calls = count()
        return lambda y: self._project(y, exact=not next(calls) or y.is_cpu)

    def _project(self, y: Tensor, exact: bool) -> Tensor:
        x = self.clip(y)
        zeros, ones = self._choose(y, x, exact)
        if zeros is not None:
            x.mul_(_as_float(~zeros, x))
        if ones is not None:
            x.lerp_(x.new_ones(()), _as_float(ones, x))
        return x

    def _choose(
        self, y: Tensor, clipped: Tensor, exact: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """Masks of the pixels that go to 0 and to 1, or None where none has to."""
        ordered = exact and self._roomy and _are_probabilities(y)
        to_zero, to_one = (y, -y) if ordered else self._costs(y, clipped)
        zeros = self._take(to_zero, self._zeros, early=False)
        ones = self._take(to_one, self._ones, early=True)
        if zeros is None or ones is None or not exact or not _count(zeros & ones):
            return zeros, ones
        grid = self.grid
        zeros, ones, y, clipped = map(grid.rows, (zeros, ones, y, clipped))
        valid, lower, upper = map(grid.rows, (grid.mask(), self.clip.lower, self.clip.upper))
        for row in (zeros & ones).any(1).nonzero()[:, 0].tolist():
            group = row % len(valid)
            line = replace(grid, shape=tuple(y[row].shape), valid=valid[group], axes=(0,))
            alone = replace(self, grid=line, clip=Clip(lower[group], upper[group]))
            zeros[row], ones[row] = alone._share(y[row], *self._costs(y[row], clipped[row]))
        return grid.from_rows(zeros), grid.from_rows(ones)

    def _take(self, cost: Tensor, pool: _Pool, *, early: bool) -> Tensor | None:
        """A mask of the cheapest pixels of `pool` in each group."""
        if pool.most <= 0:
            return None
        rows = self.grid.rows(pool.barred(cost))
        if pool.needed is None:
            return self.grid.from_rows(_cheapest(rows, pool.most, early=early))
        order = () if early else (1,)
        rank = rows.flip(order).argsort(stable=True).argsort().flip(order)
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
        to_zero, to_one = self._zeros.barred(to_zero), self._ones.barred(to_one)
        zeros, ones = self._zeros.most, self._ones.most
        contested = (to_zero.isfinite() & to_one.isfinite()).nonzero()[:, 0].flip(0)
        contested = contested[y[contested].argsort(stable=True)]

        def sides(split: int) -> tuple[Tensor, Tensor]:
            return (
                to_zero.index_fill(0, contested[split:], torch.inf),
                to_one.index_fill(0, contested[:split], torch.inf),
            )

        def settled(split: int) -> bool:
            """Whether handing one more pixel to the zeros gains nothing."""
            dearest_zero = float(_kth(sides(split)[0], zeros))
            dearest_one = float(_kth(sides(split + 1)[1], ones))
            pixel = contested[split]
            return dearest_zero - float(to_zero[pixel]) <= dearest_one - float(to_one[pixel])

        zero_side, one_side = sides(bisect.bisect_left(range(len(contested)), True, key=settled))
        return (
            _cheapest(zero_side[None], zeros, early=False)[0],
            _cheapest(one_side[None], ones, early=True)[0],
        )

    def _allows(self, value: float) -> Tensor:
        return self.grid.mask() & (self.clip.lower <= value) & (self.clip.upper >= value)

    def _pool(self, value: float, needed: int | Tensor) -> _Pool:
        allowed, fixed = self._allows(value), self.clip.lower == self.clip.upper
        free, needed = allowed & ~fixed, needed - self.grid.total(allowed & fixed)
        barrier = None if free.all() else torch.where(free, 0.0, torch.inf).to(self.grid.dtype)
        least, most = map(int, torch.aminmax(needed))
        return _Pool(barrier, None if least == most else needed, most)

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


def _are_probabilities(y: Tensor) -> bool:
    low, high = torch.aminmax(y)
    return float(low) >= 0 and float(high) <= 1


def _kth(cost: Tensor, k: int) -> Tensor:
    """The k-th smallest of each row. On the CPU, NumPy's selection is ten times torch's speed."""
    if cost.is_cpu:
        return torch.from_numpy(np.partition(cost.numpy(), k - 1)[..., k - 1 : k])
    return cost.topk(k, largest=False, sorted=False).values.amax(-1, keepdim=True)


def _cheapest(cost: Tensor, k: int, *, early: bool) -> Tensor:
    """A mask of the k smallest costs of each row. Ties go to early pixels, or to late ones."""
    limit = _kth(cost, k)
    if not cost.is_cpu:
        below, tied = cost < limit, cost == limit
        place = tied.cumsum(1)
        place = place if early else place[:, -1:] + 1 - place
        return below | (tied & (place <= k - below.sum(1, keepdim=True)))
    costs, limits = cost.numpy(), limit.numpy()
    chosen = costs <= limits
    if np.count_nonzero(chosen) > k * len(chosen):
        for row, mask in enumerate(chosen):
            if surplus := np.count_nonzero(mask) - k:
                ties = np.flatnonzero(costs[row] == limits[row])
                mask[ties[-surplus:] if early else ties[:surplus]] = False
    return torch.from_numpy(chosen)
