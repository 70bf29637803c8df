"""Chooses how to project on a list of terms: merge what has an exact projection together."""

from dataclasses import replace
from functools import reduce

import torch

from pdseg.core.errors import InputError
from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.selection import Selection
from pdseg.core.sets.slab import Slab
from pdseg.core.sets.terms import Clip, Projection, Term


def plan(terms: list[Term], grid: Grid) -> Projection:
    """The projection on the intersection of `terms`."""
    names = tuple(name for term in terms for name in term.names)
    clips = [term.project for term in terms if isinstance(term.project, Clip)]
    rest = [term.project for term in terms if not isinstance(term.project, Clip)]
    clip = reduce(Clip.__and__, clips, Clip.on(grid, -torch.inf, torch.inf))
    crossed = (clip.lower > clip.upper).expand(grid.shape)
    if crossed.any():
        pixel = tuple(crossed.nonzero()[0].tolist())
        lower, upper = (float(end.expand(grid.shape)[pixel]) for end in (clip.lower, clip.upper))
        reason = f"the pixel at {{pixel}} must be at least {lower:g} and at most {upper:g}"
        raise EmptySetError(names, reason, pixel=pixel)
    counts = [part for part in rest if isinstance(part, Selection)]
    if not rest:
        return clip
    if len(counts) == len(rest):
        least, most = max(part.least for part in counts), min(part.most for part in counts)
        selection = Selection(grid, clip, least, most)
        selection.check(names)
        return selection
    if len(rest) == 1 and isinstance(rest[0], Slab):
        slab = replace(rest[0], clip=clip)
        slab.check(names)
        return slab
    if len(terms) == 1:
        return rest[0]
    raise InputError(f"{' & '.join(names)} has no exact projection")
