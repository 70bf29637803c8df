"""One time step of u_t = Σ_k (A_k u + g_k + B_k(u)), with A_k linear. Both are first order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Resolvent = Callable[[Tensor, float], Tensor]
"""From z and h to the v that solves v − h·B(v) = z."""


@dataclass(frozen=True)
class Piece:
    """One term of the sum. It acts on a batch of states: explicitly in A, implicitly in B."""

    rate: Callable[[Tensor], Tensor]
    """From u to A u + g."""
    resolvent: Resolvent

    def __call__(self, u: Tensor, step: float) -> Tensor:
        return self.resolvent(u.add(self.rate(u), alpha=step), step)


def sequential(pieces: Sequence[Piece], u: Tensor, step: float) -> Tensor:
    """Lie's scheme: each piece starts from the result of the one before."""
    for piece in pieces:
        u = piece(u, step)
    return u


def parallel(pieces: Sequence[Piece], u: Tensor, step: float) -> Tensor:
    """Each of K pieces takes a step K times as long from `u`, and the results are averaged."""
    return torch.stack([piece(u, len(pieces) * step) for piece in pieces]).mean(0)
