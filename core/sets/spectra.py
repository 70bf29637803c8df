"""Applies a set of real arrays to the moduli of Fourier coefficients."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Identity
from pdseg.core.sets.terms import Clip, Clipped, Lengthwise, Projection, Term, Tracked, tracking


def on_moduli(term: Term, grid: Grid) -> Term:
    """`term` as a condition on stacked real and imaginary parts. Projection keeps the phases."""
    if term.operator != Identity():
        raise InputError("Fourier() must be the last operator before the set")
    project = term.project
    if isinstance(project, Clipped):
        project = replace(project, clip=project.clip & Clip.on(grid, 0.0))
    holds_zero = not project(grid.tensor(0.0).expand(1, *grid.shape).contiguous()).any()
    return replace(term, project=Lengthwise(_Paired(project)), convex=term.convex and holds_zero)


@dataclass(frozen=True, eq=False)
class _Paired(Tracked):
    """A real array's coefficients come in conjugate pairs: what one loses, both do."""

    project: Projection

    def tracking(self) -> Projection:
        project = tracking(self.project)

        def paired(moduli: Tensor) -> Tensor:
            wanted, axes = project(moduli).clamp(min=0), tuple(range(1, moduli.ndim))
            mirrored = wanted.flip(axes).roll([1] * len(axes), axes)
            further = (wanted - moduli).abs() >= (mirrored - moduli).abs()
            return torch.where(further, wanted, mirrored)

        return paired
