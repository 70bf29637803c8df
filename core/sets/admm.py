"""Relaxed ADMM with adaptive penalties, for any intersection of terms and Minkowski sums."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.batches import dots
from pdseg.core.sets.blocks import Movement, Placed
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.system import Matrix, System
from pdseg.core.sets.terms import Condition, Split, Term

WarmStart = dict[str, Any]

_RELAXATION = 1.8

_CG_STEPS, _CG_GAIN = 20, 0.03


@dataclass(frozen=True)
class Problem:
    """Terms on mixes of the unknowns: x, then all components but the last of each sum."""

    grid: Grid
    placed: list[Placed]
    matrix: Matrix

    @staticmethod
    def of(conditions: list[Condition], grid: Grid) -> "Problem":
        unit = np.eye(1 + _components(conditions))
        placed = [
            Placed(term, mix.tolist(), term.operator.gram(grid))
            for term, mix in _flatten(conditions, unit[0], iter(unit[1:]))
        ]
        mixes, grams = [each.mix for each in placed], [each.gram for each in placed]
        return Problem(grid, placed, Matrix(grid, mixes, grams))


def _components(conditions: list[Condition]) -> int:
    splits = [condition for condition in conditions if isinstance(condition, Split)]
    return sum(len(split.parts) - 1 + sum(map(_components, split.parts)) for split in splits)


def _flatten(
    conditions: list[Condition], mix: np.ndarray, unknowns: Iterator[np.ndarray]
) -> Iterator[tuple[Term, np.ndarray]]:
    for condition in conditions:
        if isinstance(condition, Term):
            yield condition, mix
            continue
        free = [next(unknowns) for _ in condition.parts[1:]]
        for part, share in zip(condition.parts, [*free, mix - sum(free)], strict=True):
            yield from _flatten(part, share, unknowns)


class Reading(NamedTuple):
    """What a look tells of one array."""

    shift: float
    """How far the point has moved since the last look."""
    distance: float
    """From the point to y."""
    size: float
    """‖y‖."""
    gap: float
    """From A x to z, over all terms, if that was asked for."""
    moves: list[Movement]
    """One for each block."""


class Iteration:
    """The projections of the batch `y`, under way. x[0] holds the points, and the rest components.

    The arrays take their steps together, each with its own penalties. `step` never makes the host
    wait for a GPU, and `look` does so once.
    """

    def __init__(self, problem: Problem, y: Tensor, warm: Sequence[WarmStart | None]) -> None:
        self.problem, self.y, grid = problem, y, problem.grid
        self.weights = None if grid.valid is None else grid.valid.to(y.dtype)
        self.x = y.new_empty(problem.matrix.unknowns, *y.shape)
        self.right = torch.empty_like(self.x)
        self.point, self.misfit = self.x[0].copy_(y), self.right[0]
        if problem.matrix.unknowns > 1:
            self.x[1:] = y / len(self.x)
        shape = (self.x.shape[0], *grid.shape)
        saved = {i: each for i, each in enumerate(warm) if each and each["x"].shape == shape}
        for index, state in saved.items():
            self.x[:, index] = state["x"]
        self.seen = self.point.clone()
        self.squares = y.new_zeros(1 + len(problem.placed), len(warm), len(Movement._fields))
        self.squares[0, :, 2] = dots(y, y)
        self.blocks = [
            placed.block(grid, self.x, self.right, self.squares[1 + number])
            for number, placed in enumerate(problem.placed)
        ]
        shapes = [block.s.shape[1:] for block in self.blocks]
        saved = {i: each for i, each in saved.items() if [s.shape for s in each["s"]] == shapes}
        for number, block in enumerate(self.blocks):
            penalties = [None] * len(warm)
            for index, state in saved.items():
                block.s[index], penalties[index] = state["s"][number], state["penalty"][number]
            block.start(penalties)
        self.warm = bool(saved)
        self.system = System(problem.matrix, self.x)
        self.diagonal = all(block.term.operator.diagonal for block in self.blocks)
        self._factored: list[list[float]] = []
        if y.is_cpu:
            weights = None if self.weights is None else self.weights.numpy().ravel()
            x, y_, seen = (a.numpy().reshape(len(warm), -1) for a in (self.point, y, self.seen))
            self._flat = x, y_, weights, seen, self.squares.numpy()[0]

    def narrowed(self, indices: list[int]) -> "Iteration":
        """The iteration that goes on with only some arrays, just after a look."""
        states = [self.state(index, copy=False) for index in indices]
        return Iteration(self.problem, torch.stack([self.y[index] for index in indices]), states)

    def state(self, index: int, copy: bool = True) -> WarmStart:
        """What a later iteration needs to go on with one array."""
        arrays = [self.x.select(1, index), *(block.s[index] for block in self.blocks)]
        x, *s = map(torch.clone, arrays) if copy else arrays
        return {"x": x, "s": s, "penalty": [block.penalties[index] for block in self.blocks]}

    def step(self, relaxation: float = _RELAXATION) -> None:
        """Minimise over the unknowns, as a correction to them, and then update every term."""
        if (penalties := [block.penalties for block in self.blocks]) != self._factored:
            self.system.factor(penalties)
            self._factored = penalties
        torch.sub(self.y, self.point, out=self.misfit)
        if self.weights is not None:
            self.misfit.mul_(self.weights)
        if self.problem.matrix.unknowns > 1:
            self.right[1:].zero_()
        for block in self.blocks:
            block.pull()
        if self.diagonal:
            self.x.add_(self.system.solve(self.right))
        else:
            self._conjugate_gradients()
        for block in self.blocks:
            block.advance(relaxation)

    def _conjugate_gradients(self) -> None:
        """Correct x where `system` only bounds the true matrix, and so serves to precondition."""
        axes = (0, *range(2, self.x.ndim))
        residual, direction = self.right, self.system.solve(self.right.clone()).clone()
        size = (residual * direction).sum(axes, keepdim=True)
        enough = _CG_GAIN**2 * size
        for _ in range(_CG_STEPS):
            going = size > enough
            if going.is_cpu and not going.any():
                break
            product = direction * 1e-6
            product[0] += direction[0]
            for block in self.blocks:
                block.push(block.image(direction), product)
            length = torch.where(going, size / (direction * product).sum(axes, keepdim=True), 0)
            self.x.addcmul_(direction, length)
            descent = self.system.solve(residual.addcmul_(product, length, value=-1).clone())
            size, before = (residual * descent).sum(axes, keepdim=True), size
            direction = torch.addcmul(descent, direction, torch.where(going, size / before, 0))

    def look(self, gaps: bool = False) -> list[Reading]:
        """A Reading for each array. Its distances are over the pixels with data."""
        if self.y.is_cpu:
            from pdseg.core.sets._steps import travel

            travel(*self._flat)
        else:
            for place, other in enumerate((self.seen, self.y)):
                step = self.problem.grid.masked(self.point - other, 0.0)
                self.squares[0, :, place] = dots(step, step)
            self.seen.copy_(self.point)
        for block in self.blocks:
            block.look()
        if gaps:
            misses = ((block.unit, block.image(self.x) - block.z) for block in self.blocks)
            self.squares[0, :, 3] = sum(unit * dots(miss, miss) for unit, miss in misses)
        return [
            Reading._make([*map(math.sqrt, own), [*map(Movement._make, moves)]])
            for own, *moves in zip(*self.squares.tolist(), strict=True)
        ]

    def balance(self, readings: list[Reading]) -> None:
        """Adapt the penalties of convex terms to the last look."""
        for number, block in enumerate(self.blocks):
            if block.term.convex:
                pairs = zip(block.penalties, readings, strict=True)
                block.set_penalties(
                    [block.balanced(old, seen.moves[number]) for old, seen in pairs]
                )

    def result(self) -> Tensor:
        """x, projected on the terms that act on it directly. A convex one only brings it closer."""
        x = self.point
        for block in sorted(self.blocks, key=lambda block: not block.term.convex):
            if block.on_x and block.term.operator == Identity():
                x = block.term.project(x)
        return x
