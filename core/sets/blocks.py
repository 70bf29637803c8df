"""One term's share of the ADMM iteration: its state, its steps and its penalty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.batches import column, dots
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Difference, Gradient, Identity
from pdseg.core.sets.terms import Term, tracking

# A term's penalty ρ is measured in units of 1 / ‖A‖², so that spacing and scale do not matter.
_FIRST_PENALTY = {"differences": 10.0, "component": 0.3, "x": 1.0}
_IDLE_SHARE = 0.1  # of that, for a term that the input already meets
_LEAST_PENALTY = {"idle": 1e-3, "component": 0.03, "x": 0.5}
_MOST_PENALTY = 1e9


class Movement(NamedTuple):
    """The squared changes since the last look in z, in u = s − z and in s, and ‖u‖²."""

    primal: float
    dual: float
    total: float
    size: float


@dataclass(frozen=True)
class Placed:
    """A term that constrains a weighted sum of the unknowns. `gram` is its operator's."""

    term: Term
    mix: list[float]
    gram: list[float]

    def block(self, grid: Grid, x: Tensor, right: Tensor, squares: Tensor) -> "Block":
        known = isinstance(self.term.operator, Identity | Difference | Gradient)
        return (CompiledBlock if known and x.is_cpu else Block)(self, grid, x, right, squares)


class Block:
    """The constraint A x = z with z in the term's set, in Douglas–Rachford form, for a batch.

    `s` is the state, `z` its projection, and penalty · (s − z) the multiplier. `x` holds the
    unknowns and `right` the right-hand side of their linear system, each of shape (unknown, batch,
    *spatial): all blocks share the two. `look` writes each array's Movement to `squares`.
    """

    def __init__(
        self, placed: Placed, grid: Grid, x: Tensor, right: Tensor, squares: Tensor
    ) -> None:
        self.term, self.grid, self.x, self.right, self.squares = (
            placed.term,
            grid,
            x,
            right,
            squares,
        )
        self.project, gram = tracking(self.term.project), placed.gram
        self.mix = [(index, weight) for index, weight in enumerate(placed.mix) if weight]
        self.on_x = self.mix == [(0, 1)]
        own = isinstance(self.term.operator, Difference | Gradient)  # others may return x itself
        self.s = self.image(x).to(memory_format=torch.contiguous_format, copy=not own)
        self.unit = 1 / max(gram[0] + 4 * max(gram[1:]), 1e-30)
        self.role = "differences" if any(gram[1:]) else "x" if self.on_x else "component"

    def start(self, saved: Sequence[float | None]) -> None:
        """Begin at `s`, with each array's saved penalty if it has one."""
        self.z = self.project(self.s).contiguous()
        self.seen_z, self.seen_u = self.z.clone(), self.s - self.z
        first = self.unit * _FIRST_PENALTY[self.role]
        sizes = dots(self.seen_u, self.seen_u).tolist()
        self._adopt(
            [
                penalty or first * (1 if size else _IDLE_SHARE)
                for penalty, size in zip(saved, sizes, strict=True)
            ]
        )

    def _adopt(self, penalties: list[float]) -> None:
        self.penalties = penalties
        self._column: Tensor | None = None

    def mixed(self, x: Tensor) -> Tensor:
        """The combination of the unknowns `x` that the term constrains."""
        (first, weight), *others = self.mix
        total = x[first] if weight == 1 else x[first] * weight
        for index, weight in others:
            total = torch.add(total, x[index], alpha=weight)
        return total

    def image(self, x: Tensor) -> Tensor:
        """A x."""
        return self.term.operator.forward_each(self.mixed(x))

    def push(self, values: Tensor, right: Tensor) -> None:
        """Add penalty · Aᵀ values to `right`."""
        force = self.term.operator.adjoint_each(values, self.grid.shape)
        if self._column is None:
            self._column = column(self.penalties, force)
        for index, weight in self.mix:
            right[index].addcmul_(force, self._column, value=weight)

    def pull(self) -> None:
        """Draw A x towards the reflection 2z − s."""
        self.push(torch.lerp(self.s, self.z, 2.0).sub_(self.image(self.x)), self.right)

    def advance(self, relaxation: float) -> None:
        """Follow the new unknowns."""
        self.s.add_(self.image(self.x) - self.z, alpha=relaxation)
        self.z = self.project(self.s)

    def look(self) -> None:
        """Measure how far z and the multiplier have moved since the last look."""
        u = self.s - self.z
        primal, dual = self.z - self.seen_z, u - self.seen_u
        self.seen_z, self.seen_u = self.z.clone(), u
        changes = primal, dual, primal + dual, u
        self.squares.copy_(torch.stack([dots(each, each) for each in changes], 1))

    def balanced(self, penalty: float, moved: Movement) -> float:
        """A penalty nearer to the one at which z and the multiplier travel equally far.

        Near it the two spiral about each other at any penalty, so the aim is a little low: else
        the penalty would wander upwards.
        """
        ratio = math.sqrt((moved.dual + 1e-300) / (moved.primal + 1e-300))
        penalty *= min(max((0.85 * ratio) ** 0.8, 1 / 4), 4)
        role = "idle" if not moved.size else "x" if self.on_x else "component"
        return max(penalty, _LEAST_PENALTY[role] * self.unit)

    def set_penalties(self, penalties: list[float], forget: bool = False) -> None:
        """Change them just after `look`, keeping z and, unless `forget`, the multiplier."""
        penalties = [min(penalty, _MOST_PENALTY * self.unit) for penalty in penalties]
        if penalties != self.penalties or forget:
            pairs = zip(self.penalties, penalties, strict=True)
            self._rescale([0.0 if forget else old / new for old, new in pairs])
            self._adopt(penalties)

    def _rescale(self, ratios: list[float]) -> None:
        torch.add(self.z, self.seen_u.mul_(column(ratios, self.s)), out=self.s)


class CompiledBlock(Block):
    """The same steps for the identity and for differences on the CPU, each in one pass."""

    def start(self, saved: Sequence[float | None]) -> None:
        from pdseg.core.sets import _steps

        super().start(saved)
        self.kernels, shape, operator = _steps, self.grid.shape, self.term.operator
        layout = [(0.0, 1.0, 1.0)]
        if isinstance(operator, Difference | Gradient):
            layout = [
                (math.prod(shape[axis:][1:]), shape[axis], 1 / step)
                for axis, step in operator.steps(len(shape))
            ]
        self.layout, self.flat = np.array(layout), (len(saved), -1, math.prod(shape))
        self.flat_s, self.flat_z = self._flat(self.s), self._flat(self.z)
        self.seen = self._flat(self.seen_z), self._flat(self.seen_u)
        rights = self.right.numpy()
        self.rights = [(weight, rights[index].reshape(self.flat)) for index, weight in self.mix]
        self.flat_x, self.flat_squares = self._flat(self.mixed(self.x)), self.squares.numpy()

    def _adopt(self, penalties: list[float]) -> None:
        super()._adopt(penalties)
        self.forces = np.array(penalties)

    def _flat(self, values: Tensor) -> Any:
        return values.numpy().reshape(self.flat)

    def pull(self) -> None:
        arrays = self.layout, self.flat_x, self.flat_z, self.flat_s, self.forces
        for weight, right in self.rights:
            self.kernels.pull(*arrays, weight, right)

    def advance(self, relaxation: float) -> None:
        if not self.on_x:
            self.flat_x = self._flat(self.mixed(self.x))
        self.kernels.advance(self.layout, self.flat_x, self.flat_z, self.flat_s, relaxation)
        if (z := self.project(self.s)) is not self.z:
            self.z = z.contiguous()
            self.flat_z = self._flat(self.z)

    def look(self) -> None:
        self.kernels.look(self.flat_z, self.flat_s, *self.seen, self.flat_squares)

    def _rescale(self, ratios: list[float]) -> None:
        self.kernels.rescale(self.flat_z, self.seen[1], np.array(ratios), self.flat_s)
