"""Decides how to project: directly where the conditions allow, and by ADMM otherwise."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.admm import Iteration, Problem, WarmStart
from pdseg.core.sets.batches import dots
from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.driver import LOOSE, SETTLED, Outcome, anneal, converge
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.lines import MonotoneSum
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.selection import Selection
from pdseg.core.sets.simplify import simplify
from pdseg.core.sets.slab import Slab
from pdseg.core.sets.terms import ROUNDING, Condition, Term, Tracked, near

_STALE = 1.5  # times its own distance: a warm start this far from the input is worse than none


class Plan:
    """The part of a projection that does not depend on the input's values."""

    def __init__(self, describe: Callable[[Grid], list[Condition]], grid: Grid) -> None:
        self.describe, self.grid = describe, grid
        self.conditions = simplify(describe(grid), grid)
        first, *others = self.conditions
        self.direct = first if not others and _is_direct(first) else None

    @cached_property
    def _problem(self) -> Problem:
        return Problem.of(self.conditions, self.grid)

    @cached_property
    def _in_float64(self) -> "Plan":
        return Plan(self.describe, replace(self.grid, dtype=torch.float64))

    def project(
        self, y: Tensor, warm: Sequence[WarmStart | None], tolerance: float, limit: int
    ) -> tuple[Tensor, list[Outcome]]:
        """As `solve`, and with the points as one new tensor."""
        if isinstance(self.direct, Term):
            points = self.direct.project(y).contiguous()
            return points, [Outcome(points)] * len(warm)
        outcomes = self.solve(y, warm, tolerance, limit)
        return torch.stack([outcome.point for outcome in outcomes]), outcomes

    def solve(
        self, y: Tensor, warm: Sequence[WarmStart | None], tolerance: float, limit: int
    ) -> list[Outcome]:
        """Project each array of the batch `y`, which is 0 where it has no data."""
        if isinstance(self.direct, Term):
            return [Outcome(point) for point in self.direct.project(y).unbind()]
        found = self._shortcuts(y, hurried=[state is not None for state in warm])
        outcomes = {index: Outcome(point, warm_start=warm[index]) for index, point in found.items()}
        if left := [index for index in range(len(warm)) if index not in found]:
            rest = self._iterate(_chosen(y, left), [warm[i] for i in left], tolerance, limit)
            outcomes.update(zip(left, rest, strict=True))
        return [outcomes[index] for index in range(len(warm))]

    def _iterate(
        self, y: Tensor, warm: Sequence[WarmStart | None], tolerance: float, limit: int
    ) -> list[Outcome]:
        if not all(each.term.convex for each in self._problem.placed):
            return [
                self._search(Iteration(self._problem, one[None], [state]), tolerance, limit)
                for one, state in zip(y, warm, strict=True)
            ]
        outcomes = converge(Iteration(self._problem, y, self._recent(y, warm)), tolerance, limit)
        if coarse := [index for index, outcome in enumerate(outcomes) if outcome.coarse]:
            left = limit - max(outcomes[index].iterations for index in coarse)
            states = [outcomes[index].warm_start for index in coarse]
            finer = self._in_float64.solve(_chosen(y, coarse).double(), states, tolerance, left)
            for index, fine in zip(coarse, finer, strict=True):
                used = outcomes[index].iterations + fine.iterations
                outcomes[index] = fine._replace(point=fine.point.to(y.dtype), iterations=used)
        return outcomes

    def _recent(self, y: Tensor, warm: Sequence[WarmStart | None]) -> list[WarmStart | None]:
        """`warm`, without those that the input has left behind.

        A point of a convex set at D from y lies within √(D² − d²) of the projection, where d is
        the distance to that. So it is a good start while D is near d, taken to be the last d.
        """
        known = {
            index: state
            for index, state in enumerate(warm)
            if state and "distance" in state and state["x"].shape[1:] == self.grid.shape
        }
        recent = list(warm)
        if known:
            points = torch.cat([state["x"][:1].to(y) for state in known.values()])
            steps = self.grid.masked(points.sub_(_chosen(y, list(known))), 0.0)
            for index, square in zip(known, dots(steps, steps).tolist(), strict=True):
                if square > (_STALE * known[index]["distance"]) ** 2:
                    recent[index] = None
        return recent

    def _shortcuts(self, y: Tensor, hurried: list[bool]) -> dict[int, Tensor]:
        """The projections that are the array itself, or its projection on one of the terms.

        One term seldom mends several, so that is not tried for a `hurried` array. Sums come last:
        often only the bounds that they share with another term are broken.
        """
        held = [self._holds(each, y) for each in self.conditions]
        broken = [each.count(False) for each in zip(*held, strict=True)]
        found = {index: y[index] for index, count in enumerate(broken) if not count}
        pairs = zip(self.conditions, held, strict=True)
        for term, holds in sorted(pairs, key=lambda pair: _is_sum(pair[0])):
            if not isinstance(term, Term) or not term.operator.isometry:
                continue
            if self.grid.valid is not None and not _is_direct(term):
                continue
            tried = [
                index
                for index, count in enumerate(broken)
                if not (holds[index] or index in found or (hurried[index] and count > 1))
            ]
            if not tried:
                continue
            x = wanted = term.project(term.operator.forward_each(_chosen(y, tried)))
            good = np.ones(len(tried), bool)
            if term.operator != Identity():
                x = term.operator.adjoint_each(wanted, self.grid.shape)
                good &= near(term.operator.forward_each(x), wanted, 10 * ROUNDING)
            for other in self.conditions:
                if other is not term and good.any():
                    good &= self._holds(other, x)
            found |= {tried[place]: x[place] for place in good.nonzero()[0].tolist()}
        return found

    def _holds(self, condition: Condition, x: Tensor) -> list[bool]:
        """Whether each array is known to meet `condition`, up to rounding."""
        if isinstance(condition, Term):
            image, project = condition.operator.forward_each(x), condition.project
            return (
                project.holds(image)
                if isinstance(project, Tracked)
                else near(project(image), image)
            )
        if x.is_cpu and (pair := MonotoneSum.of(condition, self.grid)):
            return [pair.holds(each) for each in x]
        zero, holds = torch.zeros_like(x), np.zeros(len(x), bool)
        for chosen in condition.parts:
            alone = np.ones_like(holds)
            for part in condition.parts:
                for each in part:
                    alone &= alone.any() and self._holds(each, x if part is chosen else zero)
            holds |= alone
        return list(holds.tolist())

    def _search(self, run: Iteration, tolerance: float, limit: int) -> Outcome:
        """Find a near point of a non-convex set.

        Annealing chooses where counted sets are 0 and 1. That leaves a convex problem, whose
        solution is the best point with that support. If it has none, annealing goes on.
        """
        counted = [block for block in run.blocks if isinstance(block.term.project, Selection)]
        stiffness, used = SETTLED if run.warm else LOOSE, 0

        def support(term: Term, index: int) -> Term:
            if not isinstance(term.project, Selection):
                return term
            clip = term.project.restricted(run.blocks[index].s.to(term.project.grid.dtype))
            return replace(term, project=clip, convex=True)

        for share in (3, 0.1) if counted else (0.1,):
            found = anneal(run, share * tolerance, limit - used, stiffness)
            used += found.iterations
            if not counted:
                break
            found = found._replace(residual=math.inf)
            if (budget := (limit - used) // 2) == 0:
                break
            with suppress(EmptySetError):
                (best,) = self._with(support).solve(run.y, [found.warm_start], tolerance, budget)
                used += best.iterations
                if best.residual <= tolerance:
                    return Outcome(best.point, used, best.residual, found.warm_start)
            stiffness = counted[0].penalties[0] / counted[0].unit
        if found.residual > tolerance and not run.warm:  # raises if even a convex hull is empty
            self._with(_hull).solve(run.y, [None], tolerance, limit)
        return found._replace(iterations=used)

    def _with(self, change: Callable[[Term, int], Term]) -> "Plan":
        """The plan in which each term is changed. Terms are numbered as the blocks of ADMM are."""

        def swap(conditions: list[Condition], numbers: Iterator[int]) -> list[Condition]:
            return [
                change(each, next(numbers))
                if isinstance(each, Term)
                else replace(each, parts=tuple(swap(part, numbers) for part in each.parts))
                for each in conditions
            ]

        def describe(grid: Grid) -> list[Condition]:
            return swap((self if grid is self.grid else self._in_float64).conditions, count())

        return Plan(describe, self.grid)


def _hull(term: Term, _: int) -> Term:
    """A convex term that holds `term`."""
    if term.convex:
        return term
    wider = term.project.hull() if isinstance(term.project, Selection) else torch.clone
    return replace(term, project=wider, convex=True)


def _chosen(batch: Tensor, indices: list[int]) -> Tensor:
    """Indexing with a list would make the host wait for a GPU."""
    return batch if len(indices) == batch.shape[0] else torch.stack([batch[i] for i in indices])


def _is_sum(condition: Condition) -> bool:
    return isinstance(condition, Term) and isinstance(condition.project, Slab)


def _is_direct(condition: Condition) -> bool:
    return isinstance(condition, Term) and condition.operator == Identity() and not condition.fills
