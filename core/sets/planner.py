"""Decides how to project: directly where the conditions allow, and by ADMM otherwise."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count

import torch
from torch import Tensor

from pdseg.core.sets.admm import Iteration, Problem, WarmStart
from pdseg.core.sets.blocks import dot
from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.driver import LOOSE, SETTLED, Outcome, anneal, converge
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.lines import MonotoneSum, RiseAndFall
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.selection import Selection
from pdseg.core.sets.simplify import simplify
from pdseg.core.sets.slab import tracking
from pdseg.core.sets.terms import Condition, Term

_ROUNDING = 2 * torch.finfo(torch.float32).eps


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

    def solve(self, y: Tensor, warm: WarmStart | None, tolerance: float, limit: int) -> Outcome:
        """Project `y`, which is 0 where it has no data."""
        if isinstance(self.direct, Term):
            return Outcome(self.direct.project(y))
        if (point := self._shortcut(y, hurried=warm is not None)) is not None:
            return Outcome(point, warm_start=warm)
        run = Iteration(self._problem, y, warm)
        if not all(term.convex for term in self._problem.terms):
            return self._search(run, tolerance, limit)
        outcome = converge(run, tolerance, limit)
        if not outcome.coarse:
            return outcome
        left = limit - outcome.iterations
        fine = self._in_float64.solve(y.double(), outcome.warm_start, tolerance, left)
        return replace(
            fine, point=fine.point.to(y.dtype), iterations=outcome.iterations + fine.iterations
        )

    def _shortcut(self, y: Tensor, hurried: bool) -> Tensor | None:
        """The projection, if that is `y` itself or the projection on one of the terms.

        One term seldom mends several, so a `hurried` call does not try that.
        """
        broken = [each for each in self.conditions if not self._holds(each, y)]
        if not broken:
            return y
        if hurried and len(broken) > 1:
            return None
        for term in broken:
            if not isinstance(term, Term) or not term.operator.isometry:
                continue
            if self.grid.valid is not None and not _is_direct(term):
                continue
            wanted = tracking(term.project)(term.operator.forward(y))
            x = term.operator.adjoint(wanted, y.shape)
            reached = _near(term.operator.forward(x), wanted, 10 * _ROUNDING)
            if reached and all(
                self._holds(each, x) for each in self.conditions if each is not term
            ):
                return x
        return None

    def _holds(self, condition: Condition, x: Tensor) -> bool:
        """Whether `x` is known to meet `condition`, up to rounding."""
        if isinstance(condition, Term):
            image = condition.operator.forward(x)
            if isinstance(condition.project, RiseAndFall):
                return condition.project.holds(image, 4 * _ROUNDING * float(image.abs().max()))
            return _near(tracking(condition.project)(image), image, _ROUNDING)
        if x.is_cpu and (pair := MonotoneSum.of(condition, self.grid)):
            return pair.holds(x, _ROUNDING * float(x.abs().max()))
        return any(
            all(
                self._holds(each, x if part is chosen else torch.zeros_like(x))
                for part in condition.parts
                for each in part
            )
            for chosen in condition.parts
        )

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
            found = replace(found, residual=math.inf)
            if (budget := (limit - used) // 2) == 0:
                break
            with suppress(EmptySetError):
                best = self._with(support).solve(run.y, found.warm_start, tolerance, budget)
                used += best.iterations
                if best.residual <= tolerance:
                    return Outcome(best.point, used, best.residual, found.warm_start)
            stiffness = counted[0].penalty / counted[0].unit
        if found.residual > tolerance and not run.warm:  # raises if even a convex hull is empty
            self._with(_hull).solve(run.y, None, tolerance, limit)
        return replace(found, iterations=used)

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


def _near(a: Tensor, b: Tensor, share: float) -> bool:
    miss = a - b
    return dot(miss, miss) <= share**2 * dot(b, b)


def _is_direct(condition: Condition) -> bool:
    return isinstance(condition, Term) and condition.operator == Identity() and not condition.fills
