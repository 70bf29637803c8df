"""Relaxed ADMM with adaptive penalties, for any intersection of terms and Minkowski sums."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.slab import tracking
from pdseg.core.sets.system import System
from pdseg.core.sets.terms import Condition, Split, Term

WarmStart = dict[str, Any]

_RELAXATION = 1.8

# A term's penalty ρ is measured in units of 1 / ‖A‖², so that spacing and scale do not matter.
_FIRST_PENALTY, _FIRST_ROUGH_PENALTY = 1.0, 10.0  # the second is for differences
_IDLE_SHARE = 0.1  # of that, for a term that the input already meets
_LEAST_PENALTY = {"idle": 1e-3, "component": 0.03, "x": 0.5}
_MOST_PENALTY = 1e9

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


def dot(a: Tensor, b: Tensor) -> float:
    """The inner product of two arrays of one shape."""
    return float(torch.dot(a.reshape(-1), b.reshape(-1)))


@dataclass(frozen=True)
class Movement:
    """How far the iteration has moved since the last look, in the norm in which it contracts."""

    primal: float
    dual: float
    total: float


class Block:
    """One term's share of the iteration, in Douglas–Rachford form.

    `s` is the state. Its projection `z` is the copy of `a` = A x that lies in the term's set, and
    `penalty` · (s − z) is the multiplier of the constraint a = z.
    """

    def __init__(self, term: Term, mix: list[float], gram: list[float], x: Tensor) -> None:
        self.term, self.project = term, tracking(term.project)
        self.mix = [(index, weight) for index, weight in enumerate(mix) if weight]
        self.on_x = self.mix == [(0, 1)]
        self.a = term.operator.forward(self.mixed(x)).clone(memory_format=torch.contiguous_format)
        self.scratch = torch.empty_like(self.a)
        self.unit = 1 / max(gram[0] + 4 * max(gram[1:]), 1e-30)
        self.penalty = self.unit * (_FIRST_ROUGH_PENALTY if any(gram[1:]) else _FIRST_PENALTY)

    def start(self, s: Tensor | None = None, penalty: float | None = None) -> None:
        """Begin at a saved state, or else at A x."""
        self.s = (self.a if s is None else s).to(self.a, copy=True)
        self.z = self.project(self.s)
        self.penalty = penalty or self.penalty * (_IDLE_SHARE if self.s.equal(self.z) else 1)
        self._seen = self.z, self.s - self.z

    def mixed(self, x: Tensor) -> Tensor:
        """The combination of the unknowns that the term constrains."""
        (first, weight), *others = self.mix
        total = x[first] if weight == 1 else x[first] * weight
        for index, weight in others:
            total = torch.add(total, x[index], alpha=weight)
        return total

    def push(self, values: Tensor, right: Tensor) -> None:
        """Add penalty · Aᵀ values to the unknowns' entries of `right`."""
        for index, weight in self.mix:
            self.term.operator.add_adjoint(values, weight * self.penalty, right[index])

    def pull(self) -> Tensor:
        """Where the term pulls A x: to the reflection 2z − s."""
        return torch.lerp(self.s, self.z, 2.0, out=self.scratch).sub_(self.a)

    def advance(self, x: Tensor, relaxation: float) -> None:
        """Take the new unknowns."""
        self.term.operator.forward_into(self.mixed(x), self.a)
        self.s.add_(torch.sub(self.a, self.z, out=self.scratch), alpha=relaxation)
        self.z = self.project(self.s)

    def look(self) -> Movement:
        """The movement of z and of the multiplier, squared."""
        (z, scaled), self._seen = self._seen, (self.z, self.s - self.z)
        primal = torch.sub(self.z, z, out=self.scratch)
        dual = torch.sub(self._seen[1], scaled, out=scaled)
        squares = dot(primal, primal), dot(dual, dual)
        both = max(0.0, sum(squares) + 2 * dot(primal, dual))
        return Movement(*(self.penalty * square for square in (*squares, both)))

    def balance(self, moved: Movement) -> None:
        """Move the penalty towards the one at which z and the multiplier travel equally far.

        Near it the two spiral about each other at any penalty, so the aim is a little low: else
        the penalty would wander upwards.
        """
        ratio = math.sqrt((moved.dual + 1e-300) / (moved.primal + 1e-300))
        self.set_penalty(self.penalty * min(max((0.85 * ratio) ** 0.8, 1 / 4), 4))

    def set_penalty(self, penalty: float) -> None:
        """Change the penalty just after `look`, keeping z and the multiplier."""
        scaled = self._seen[1]
        role = "idle" if dot(scaled, scaled) == 0 else "x" if self.on_x else "component"
        penalty = min(max(penalty, _LEAST_PENALTY[role] * self.unit), _MOST_PENALTY * self.unit)
        torch.add(self.z, scaled.mul_(self.penalty / penalty), out=self.s)
        self.penalty = penalty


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
        self.blocks = [
            Block(*each, self.x)
            for each in zip(problem.terms, problem.mixes, problem.grams, strict=True)
        ]
        shapes = [block.a.shape for block in self.blocks]
        self.warm = warm is not None and [s.shape for s in warm.get("s", ())] == shapes
        for index, block in enumerate(self.blocks):
            block.start(*((warm["s"][index], warm["penalty"][index]) if warm and self.warm else ()))
        self.right = torch.empty_like(self.x)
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
        torch.sub(self.y, self.x[0], out=self.right[0])
        if self.weights is not None:
            self.right[0].mul_(self.weights)
        if len(self.right) > 1:
            self.right[1:].zero_()
        for block in self.blocks:
            block.push(block.pull(), self.right)
        if self.diagonal:
            self.x.add_(self.system.solve(self.right))
        else:
            self._conjugate_gradients()
        for block in self.blocks:
            block.advance(self.x, relaxation)

    def _conjugate_gradients(self) -> None:
        """Correct x where `system` only bounds the true matrix, and so serves to precondition."""
        residual, direction = self.right, self.system.solve(self.right)
        size = first = dot(residual, direction)
        for _ in range(_CG_STEPS):
            if size <= _CG_GAIN**2 * first:
                break
            product = direction * 1e-6
            product[0] += direction[0]
            for block in self.blocks:
                block.push(block.term.operator.forward(block.mixed(direction)), product)
            length = size / dot(direction, product)
            self.x.add_(direction, alpha=length)
            descent = self.system.solve(residual.sub_(product, alpha=length))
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
                x = block.project(x)
        return x
