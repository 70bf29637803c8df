"""Decides how to project: directly where the conditions allow, and by ADMM otherwise."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from pdseg.core.sets.admm import Iteration, Problem, WarmStart, dot
from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.driver import Outcome, anneal, converge
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.lines import MonotoneSum
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.selection import Selection
from pdseg.core.sets.simplify import simplify
from pdseg.core.sets.slab import tracking
from pdseg.core.sets.terms import Clip, Condition, Split, Term

_ROUNDING = 2 * torch.finfo(torch.float32).eps


class Plan:
    """The part of a projection that does not depend on the input's values."""

    def __init__(self, describe: Callable[[Grid], list[Condition]], grid: Grid) -> None:
        self.describe, self.grid = describe, grid
        self.conditions = simplify(describe(grid), grid)
        first, *others = self.conditions
        self.direct = first if not others and _is_direct(first) else None
        self.exact = self.direct is not None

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
        if (point := self._shortcut(y)) is not None:
            return Outcome(point, warm_start=warm)
        run = Iteration(self._problem, y, warm)
        if not all(term.convex for term in self._problem.terms):
            return self._search(run, warm, tolerance, limit)
        outcome = converge(run, tolerance, limit)
        if not outcome.coarse:
            return outcome
        left = limit - outcome.iterations
        fine = self._in_float64.solve(y.double(), outcome.warm_start, tolerance, left)
        return replace(
            fine, point=fine.point.to(y.dtype), iterations=outcome.iterations + fine.iterations
        )

    def _shortcut(self, y: Tensor) -> Tensor | None:
        """The projection, if that is `y` itself or the projection on one of the terms."""
        broken = [each for each in self.conditions if not self._holds(each, y)]
        if not broken:
            return y
        for term in broken:
            if isinstance(term, Term) and term.operator.isometry:
                if self.grid.valid is not None and not _is_direct(term):
                    continue
                x = term.operator.adjoint(tracking(term.project)(term.operator.forward(y)), y.shape)
                others = [
                    each for each in self.conditions if each is not term or not _is_direct(each)
                ]
                if all(self._holds(each, x) for each in others):
                    return x
        return None

    def _holds(self, condition: Condition, x: Tensor) -> bool:
        """Whether `x` is known to meet `condition`, up to rounding."""
        if isinstance(condition, Term):
            image = condition.operator.forward(x)
            miss = tracking(condition.project)(image) - image
            return dot(miss, miss) <= _ROUNDING**2 * dot(image, image)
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

    def _search(
        self, run: Iteration, warm: WarmStart | None, tolerance: float, limit: int
    ) -> Outcome:
        """Find a near point of a non-convex set. Then keep its support, and find the best one."""
        found = anneal(run, tolerance, limit)
        supports = {
            block.term: block.term.project.restricted(block.s)
            for block in run.blocks
            if isinstance(block.term.project, Selection)
        }
        if not supports or found.iterations == limit:
            return found
        try:
            fixed = Plan(lambda _: _restrict(self.conditions, supports), self.grid)
            best = fixed.solve(run.y, None, tolerance, limit - found.iterations)
        except EmptySetError:
            return found
        return replace(best, iterations=found.iterations + best.iterations)


def _is_direct(condition: Condition) -> bool:
    return isinstance(condition, Term) and condition.operator == Identity() and not condition.fills


def _restrict(conditions: list[Condition], supports: Mapping[Term, Clip]) -> list[Condition]:
    return [
        replace(each, parts=tuple(_restrict(part, supports) for part in each.parts))
        if isinstance(each, Split)
        else replace(each, project=supports[each], convex=True)
        if each in supports
        else each
        for each in conditions
    ]
