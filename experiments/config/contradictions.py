"""Finds constraints that no probabilities can meet, and names them in the user's terms."""

from collections.abc import Mapping

import torch
from torch import Tensor

from pdseg.core import sets
from pdseg.core.errors import InputError
from pdseg.core.problem import extent
from pdseg.core.sets import ConstraintSet, EmptySetError
from pdseg.data_scripts.reading import pixel_text

_TRIAL_ITERATIONS = 1000


def _conflict(entries: Mapping[str, ConstraintSet], study_area: Tensor) -> InputError | None:
    """What goes wrong in a trial projection on the intersection of `entries`.

    A search in a non-convex set can miss, so it starts again from a blob in a corner.
    """
    prior = sets.Intersection(sets.Bounds(0, 1), *entries.values())
    ramps = [torch.linspace(1, 0, size, device=study_area.device) for size in study_area.shape]
    corner = torch.stack(torch.meshgrid(*ramps, indexing="ij")).amin(0)
    for trial in (torch.full_like(corner, 0.5), corner):
        try:
            solution = prior.solve(trial[None], study_area[None], max_iterations=_TRIAL_ITERATIONS)
        except InputError as error:
            return error
        if prior.convex or solution.converged:
            return None
    return EmptySetError(entries, "a search found no probabilities that fit; loosen one")


def check_class(entries: dict[str, ConstraintSet], study_area: Tensor) -> None:
    """Raise if no probabilities meet all `entries`, naming only those that are at fault."""
    error = _conflict(entries, study_area)
    if error is None:
        return
    for name in list(entries):
        others = {key: prior for key, prior in entries.items() if key != name}
        if (remaining := _conflict(others, study_area)) is not None:
            entries, error = others, remaining
    names = " and ".join(f"constraints.{name}" for name in entries)
    if not isinstance(error, EmptySetError):
        raise InputError(f"{names}: {error}")
    pixels = int(study_area.sum())
    reason = error.explain(
        lambda amount: f"{amount / pixels:.4g} of the study area ({amount:.10g} pixels)",
        pixel_text,
    )
    fault = "contradict each other" if len(entries) > 1 else "cannot be met by probabilities"
    raise InputError(f"{names} {fault}: {reason}")


def check_shares(
    priors: Mapping[int, Mapping[str, ConstraintSet]], pixels: int, classes: int
) -> None:
    """Raise if the classes' areas cannot add up to the study area."""
    extents = [
        {name: extent(prior) for name, prior in entries.items()} for entries in priors.values()
    ]
    lowers = [max((low, name) for name, (low, _) in each.items()) for each in extents]
    uppers = [min((high, name) for name, (_, high) in each.items()) for each in extents]
    rounding = len(extents) / 2
    if sum(low for low, _ in lowers) > pixels + rounding:
        ends, fault = lowers, "lower areas add up to {:.4g}, more than"
    elif len(extents) == classes and sum(high for high, _ in uppers) < pixels - rounding:
        ends, fault = uppers, "upper areas add up to {:.4g}, less than"
    else:
        return
    names = " and ".join(f"constraints.{name}" for end, name in ends if end or ends is uppers)
    total = sum(end for end, _ in ends) / pixels
    raise InputError(
        f"{names} contradict each other: the classes' {fault.format(total)} the whole study area"
    )
