"""One term's share of the ADMM iteration: its state, its steps and its penalty."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Difference, Gradient, Identity
from pdseg.core.sets.slab import tracking
from pdseg.core.sets.terms import Term

# A term's penalty ρ is measured in units of 1 / ‖A‖², so that spacing and scale do not matter.
_FIRST_PENALTY = {"differences": 10.0, "component": 0.3, "x": 1.0}
_IDLE_SHARE = 0.1  # of that, for a term that the input already meets
_LEAST_PENALTY = {"idle": 1e-3, "component": 0.03, "x": 0.5}
_MOST_PENALTY = 1e9


def dot(a: Tensor, b: Tensor) -> float:
    """The inner product of two arrays of one shape."""
    return float(torch.dot(a.reshape(-1), b.reshape(-1)))


@dataclass(frozen=True)
class Movement:
    """Squared distances gone since the last look, in the norm in which the iteration contracts."""

    primal: float
    dual: float
    total: float
    idle: bool


class Block:
    """The constraint A x = z with z in the term's set, in Douglas–Rachford form.

    `s` is the state, `z` its projection, and `penalty` · (s − z) the multiplier. `x` holds the
    unknowns and `right` the right-hand side of their linear system: all blocks share the two.
    """

    def __init__(
        self, term: Term, mix: list[float], gram: list[float], x: Tensor, right: Tensor
    ) -> None:
        self.term, self.project, self.x, self.right = term, tracking(term.project), x, right
        self.mix = [(index, weight) for index, weight in enumerate(mix) if weight]
        self.on_x = self.mix == [(0, 1)]
        self.s = self.image(x).clone(memory_format=torch.contiguous_format)
        self.unit = 1 / max(gram[0] + 4 * max(gram[1:]), 1e-30)
        role = "differences" if any(gram[1:]) else "x" if self.on_x else "component"
        self.penalty = self.unit * _FIRST_PENALTY[role]

    def start(self, s: Tensor | None = None, penalty: float | None = None) -> None:
        """Begin at a saved state, or else at A x."""
        if s is not None:
            self.s.copy_(s)
        self.z = self.project(self.s).contiguous()
        self.seen_z, self.seen_u = self.z.clone(), self.s - self.z
        idle = dot(self.seen_u, self.seen_u) == 0
        self.penalty = penalty or self.penalty * (_IDLE_SHARE if idle else 1)

    def mixed(self, x: Tensor) -> Tensor:
        """The combination of the unknowns `x` that the term constrains."""
        (first, weight), *others = self.mix
        total = x[first] if weight == 1 else x[first] * weight
        for index, weight in others:
            total = torch.add(total, x[index], alpha=weight)
        return total

    def image(self, x: Tensor) -> Tensor:
        """A x."""
        return self.term.operator.forward(self.mixed(x))

    def push(self, values: Tensor, right: Tensor) -> None:
        """Add penalty · Aᵀ values to `right`."""
        force = self.term.operator.adjoint(values, right.shape[1:])
        for index, weight in self.mix:
            right[index].add_(force, alpha=weight * self.penalty)

    def pull(self) -> None:
        """Draw A x towards the reflection 2z − s."""
        self.push(torch.lerp(self.s, self.z, 2.0).sub_(self.image(self.x)), self.right)

    def advance(self, relaxation: float) -> None:
        """Follow the new unknowns."""
        self.s.add_(self.image(self.x) - self.z, alpha=relaxation)
        self.z = self.project(self.s)

    def look(self) -> Movement:
        """How far z and the multiplier have moved since the last look."""
        primal, dual, total, size = (self.penalty * square for square in self._squares())
        return Movement(primal, dual, total, size == 0)

    def _squares(self) -> tuple[float, ...]:
        u = self.s - self.z
        primal, dual = self.z - self.seen_z, u - self.seen_u
        self.seen_z, self.seen_u = self.z.clone(), u
        return tuple(dot(each, each) for each in (primal, dual, primal + dual, u))

    def balance(self, moved: Movement) -> None:
        """Move the penalty towards the one at which z and the multiplier travel equally far.

        Near it the two spiral about each other at any penalty, so the aim is a little low: else
        the penalty would wander upwards.
        """
        ratio = math.sqrt((moved.dual + 1e-300) / (moved.primal + 1e-300))
        penalty = self.penalty * min(max((0.85 * ratio) ** 0.8, 1 / 4), 4)
        role = "idle" if moved.idle else "x" if self.on_x else "component"
        self.set_penalty(max(penalty, _LEAST_PENALTY[role] * self.unit))

    def set_penalty(self, penalty: float, forget: bool = False) -> None:
        """Change the penalty just after `look`, keeping z and, unless `forget`, the multiplier."""
        penalty = min(penalty, _MOST_PENALTY * self.unit)
        if penalty != self.penalty or forget:
            torch.add(self.z, self.seen_u.mul_(0 if forget else self.penalty / penalty), out=self.s)
            self.penalty = penalty


class CompiledBlock(Block):
    """The same steps for the identity and for differences on the CPU, each in one pass."""

    @staticmethod
    def suits(term: Term, grid: Grid) -> bool:
        """Whether there are kernels for `term`."""
        known = isinstance(term.operator, Identity | Difference | Gradient)
        return known and grid.device.type == "cpu"

    def start(self, s: Tensor | None = None, penalty: float | None = None) -> None:
        from pdseg.core.sets import _kernels

        super().start(s, penalty)
        self.kernels, first, operator = _kernels, self.x[0], self.term.operator
        layout = [(0.0, 1.0, 1.0)]
        if isinstance(operator, Difference | Gradient):
            steps = operator.steps(first.ndim)
            layout = [(first.stride(axis), first.shape[axis], 1 / step) for axis, step in steps]
        self.layout = np.array(layout)
        self.rights = self._flat(self.right)
        self.flat_s, self.flat_z = self._flat(self.s), self._flat(self.z)
        self.flat_x = self._flat(self.mixed(self.x))[0]
        self.scratch = np.empty_like(self.flat_x)

    def _flat(self, values: Tensor) -> Any:
        return values.numpy().reshape(-1, math.prod(self.x.shape[1:]))

    def pull(self) -> None:
        arrays = self.flat_x, self.flat_z, self.flat_s, self.scratch
        for index, weight in self.mix:
            self.kernels.pull(self.layout, *arrays, weight * self.penalty, self.rights[index])

    def advance(self, relaxation: float) -> None:
        if not self.on_x:
            self.flat_x = self._flat(self.mixed(self.x))[0]
        self.kernels.advance(self.layout, self.flat_x, self.flat_z, self.flat_s, relaxation)
        self.z = self.project(self.s).contiguous()
        self.flat_z = self.z.numpy().reshape(self.flat_s.shape)

    def _squares(self) -> tuple[float, ...]:
        arrays = (self.z, self.s, self.seen_z, self.seen_u)
        return self.kernels.look(*(each.numpy().reshape(-1) for each in arrays))
