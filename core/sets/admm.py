"""Relaxed ADMM with adaptive penalties, for any intersection of terms and Minkowski sums."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.blocks import Block, CompiledBlock, dot
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.slab import tracking
from pdseg.core.sets.system import System
from pdseg.core.sets.terms import Condition, Split, Term

WarmStart = dict[str, Any]

_RELAXATION = 1.8

_CG_STEPS, _CG_GAIN = 20, 0.03


@dataclass(frozen=True)
class Problem:
    """Terms on mixes of the unknowns: x, then all components but the last of each sum."""

    grid: Grid
    terms: list[Term]
    mixes: list[list[float]]
    grams: list[list[float]]

    @staticmethod
    def of(conditions: list[Condition], grid: Grid) -> "Problem":
        unit = np.eye(1 + _components(conditions))
        terms, mixes = zip(*_flatten(conditions, unit[0], iter(unit[1:])), strict=True)
        grams = [term.operator.gram(grid) for term in terms]
        return Problem(grid, list(terms), [mix.tolist() for mix in mixes], grams)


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


class Iteration:
    """One projection of `y`, under way. x[0] is the point, and the rest of x its components."""

    def __init__(self, problem: Problem, y: Tensor, warm: WarmStart | None) -> None:
        grid = problem.grid
        self.y = y
        self.weights = None if grid.valid is None else grid.valid.to(y.dtype)
        self.x = y.new_empty(len(problem.mixes[0]), *y.shape)
        self.x[0], self.x[1:] = y, y / len(self.x)
        if warm is not None and "x" in warm and warm["x"].shape == self.x.shape:
            self.x.copy_(warm["x"])
        self.right = torch.empty_like(self.x)
        self.blocks = [
            (CompiledBlock if CompiledBlock.suits(term, grid) else Block)(
                term, mix, gram, self.x, self.right
            )
            for term, mix, gram in zip(problem.terms, problem.mixes, problem.grams, strict=True)
        ]
        shapes = [block.s.shape for block in self.blocks]
        self.warm = warm is not None and [s.shape for s in warm.get("s", ())] == shapes
        for index, block in enumerate(self.blocks):
            block.start(*((warm["s"][index], warm["penalty"][index]) if warm and self.warm else ()))
        self.system = System(grid, problem.mixes, problem.grams)
        self.diagonal = all(term.operator.diagonal for term in problem.terms)
        self._factored: list[float] = []

    def state(self) -> WarmStart:
        """What a later iteration needs to go on from here."""
        return {
            "x": self.x.clone(),
            "s": [block.s.clone() for block in self.blocks],
            "penalty": [block.penalty for block in self.blocks],
        }

    def step(self, relaxation: float = _RELAXATION) -> None:
        """Minimise over the unknowns, as a correction to them, and then update every term."""
        if (penalties := [block.penalty for block in self.blocks]) != self._factored:
            self.system.factor(penalties)
            self._factored = penalties
        misfit = torch.sub(self.y, self.x[0], out=self.right[0])
        if self.weights is not None:
            misfit.mul_(self.weights)
        if len(self.right) > 1:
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
        residual, direction = self.right, self.system.solve(self.right.clone())
        size = first = dot(residual, direction)
        for _ in range(_CG_STEPS):
            if size <= _CG_GAIN**2 * first:
                break
            product = direction * 1e-6
            product[0] += direction[0]
            for block in self.blocks:
                block.push(block.image(direction), product)
            length = size / dot(direction, product)
            self.x.add_(direction, alpha=length)
            descent = self.system.solve(residual.sub_(product, alpha=length).clone())
            size, before = dot(residual, descent), size
            direction = descent.add_(direction, alpha=size / before)

    def distance(self, other: Tensor) -> float:
        """From the point to `other`, over the pixels with data."""
        step = self.x[0] - other
        if self.weights is not None:
            step.mul_(self.weights)
        return math.sqrt(dot(step, step))

    def point(self) -> Tensor:
        """x, projected on the terms that act on it directly. A convex one only brings it closer."""
        x = self.x[0].clone()
        for block in sorted(self.blocks, key=lambda block: not block.term.convex):
            if block.on_x and block.term.operator == Identity():
                x = tracking(block.term.project)(x)
        return x
