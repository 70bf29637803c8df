"""Applies a set of real arrays to the moduli of Fourier coefficients."""

from dataclasses import replace

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.terms import Clip, Clipped, Lengthwise, Term


def on_moduli(term: Term, grid: Grid) -> Term:
    """`term` as a condition on stacked real and imaginary parts. Projection keeps the phases."""
    if term.operator != Identity():
        raise InputError("Fourier() must be the last operator before the set")
    project = term.project
    if isinstance(project, Clipped):
        project = replace(project, clip=project.clip & Clip.on(grid, 0.0))
    axes = tuple(range(len(grid.shape)))

    def symmetric(moduli: Tensor) -> Tensor:
        """A real array's coefficients come in conjugate pairs: what one loses, both do."""
        wanted = project(moduli).clamp(min=0)
        mirrored = wanted.flip(axes).roll([1] * len(axes), axes)
        return torch.where((wanted - moduli).abs() >= (mirrored - moduli).abs(), wanted, mirrored)

    holds_zero = not project(grid.tensor(0.0).expand(grid.shape).contiguous()).any()
    return replace(term, project=Lengthwise(symmetric), convex=term.convex and holds_zero)
