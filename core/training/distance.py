"""The squared distance from a network's output to its constraint sets, as a loss."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.errors import InputError, unknown
from pdseg.core.sets import ConstraintSet, ConvergenceWarning
from pdseg.core.sets.admm import WarmStart
from pdseg.core.sets.base import MAX_ITERATIONS, TOLERANCE, where_needed
from pdseg.core.sets.checks import check_number, check_whole

_REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": torch.mean,
    "sum": torch.sum,
    "none": torch.clone,
}
_ROUNDING = 0.01  # how far past 0 and 1 arithmetic in bfloat16 can leave a probability


class DistanceLoss(nn.Module):
    """½‖y − P(y)‖², summed over pixels and constrained classes. Its gradient is y − P(y).

    `sets` maps a class, an index along the channel axis, to its set. `reduction` is "mean" or
    "sum" over the batch, or "none" for one value a sample. The loss works in float32 or better,
    whatever autocast is on. `unconverged` counts the projections that stopped short of their
    `tolerance`. The count and the warm starts are in the `state_dict`.

    `warm_iterations` caps a projection that has a warm start. The solver then follows the output
    from step to step at a fixed cost, and stopping at the cap is counted but gives no warning.

    >>> from pdseg.core.sets import Bounds
    >>> DistanceLoss({1: Bounds(0, 0.25)})(torch.full((1, 2, 2, 2), 0.5))
    tensor(0.1250)
    """

    def __init__(
        self,
        sets: Mapping[int, ConstraintSet] | None = None,
        reduction: str = "mean",
        *,
        tolerance: float = TOLERANCE,
        warm_iterations: int | None = None,
    ) -> None:
        super().__init__()
        if reduction not in _REDUCTIONS:
            raise unknown("reduction", reduction, _REDUCTIONS)
        self.sets = None if sets is None else _checked(sets)
        self.reduction, self.tolerance, self.warm_iterations = reduction, tolerance, warm_iterations
        check_number(self, "tolerance", 1e-12, 1)
        if warm_iterations is not None:
            check_whole(self, "warm_iterations", 1)
        self._warned = False
        self.unconverged = 0
        self._warm_starts: dict[str, WarmStart] = {}

    def forward(
        self,
        probabilities: Tensor,
        sets: Sequence[Mapping[int, ConstraintSet]] | None = None,
        valid: Tensor | None = None,
        ids: Sequence[str | int] | Tensor | None = None,
    ) -> Tensor:
        """The loss of `probabilities`, which has shape (batch, class, *spatial).

        `sets` has one mapping for each sample, used in place of the constructor's. Pixels outside
        `valid`, a boolean mask of shape (batch, *spatial), count in nothing. With `ids`, each
        sample's projection starts from where the last one with that id ended.
        """
        shape = tuple(probabilities.shape)
        if len(shape) < 3 or 0 in shape:
            raise InputError(f"DistanceLoss takes shape (batch, class, *spatial), not {shape}")
        if sets is None:
            if self.sets is None:
                raise InputError("DistanceLoss has no sets: give them to it or to the call")
            sets = [self.sets] * shape[0]
        for name, given in (("sets", sets), ("ids", ids)):
            if given is not None and (isinstance(given, Mapping | str) or len(given) != shape[0]):
                raise InputError(
                    f"DistanceLoss: {name} must be a list with one entry for each of the "
                    f"{shape[0]} samples"
                )
        sets = [_checked(each) for each in sets]
        if valid is not None and (
            valid.dtype != torch.bool or valid.shape != (shape[0], *shape[2:])
        ):
            raise InputError(
                f"DistanceLoss: valid must be a boolean mask of shape {(shape[0], *shape[2:])}, "
                f"not {valid.dtype} of shape {tuple(valid.shape)}"
            )
        y = probabilities.to(torch.promote_types(probabilities.dtype, torch.float32))
        if (valid := where_needed(valid, y.device)) is not None:
            y = torch.where(valid[:, None], y, 0.0)
        low, high = (float(end) for end in torch.aminmax(y.detach()))
        if low < -_ROUNDING or high > 1 + _ROUNDING:
            raise InputError(
                f"DistanceLoss takes probabilities, but its input runs from {low:.3g} to "
                f"{high:.3g}: apply softmax or sigmoid to logits first"
            )
        keys = ids.tolist() if isinstance(ids, Tensor) else ids
        losses = []
        for channel in sorted({channel for each in sets for channel in each}):
            priors = [each.get(channel) for each in sets]
            if not 0 <= channel < shape[1]:
                raise InputError(
                    f"DistanceLoss: {next(filter(None, priors))} is for class {channel}, but the "
                    f"input has classes 0 to {shape[1] - 1}"
                )
            output = y.select(1, channel)
            names = None if keys is None else [f"{channel}/{key}" for key in keys]
            nearest = self._nearest(output.detach(), priors, valid, names)
            losses.append(F.mse_loss(output, nearest, reduction="none").flatten(1).sum(1))
        first, *others = losses or [y[:, :0].flatten(1).sum(1)]  # zero, yet part of the graph
        return _REDUCTIONS[self.reduction](sum(others, first) / 2)

    def _nearest(
        self,
        y: Tensor,
        priors: list[ConstraintSet | None],
        valid: Tensor | None,
        names: list[str] | None,
    ) -> Tensor:
        """Each array's projection on its set. Neighbours with one set are solved together."""
        warm = [None] * len(priors) if names is None else [*map(self._warm_starts.get, names)]
        caps = [None if state is None else self.warm_iterations for state in warm]
        points = []
        for _, run in groupby(range(len(priors)), lambda index: (id(priors[index]), caps[index])):
            first, *others = run
            span, prior, cap = slice(first, first + 1 + len(others)), priors[first], caps[first]
            if prior is None:
                points.append(y[span])
                continue
            solution = prior.solve(
                y[span],
                None if valid is None else valid[span],
                warm[span],
                tolerance=self.tolerance,
                max_iterations=cap or MAX_ITERATIONS,
            )
            points.append(solution.points)
            if names is not None:
                states = zip(names[span], solution.warm_start, strict=True)
                self._warm_starts |= {name: state for name, state in states if state is not None}
            self.unconverged += (short := solution.converged.tolist().count(False))
            if short and cap is None and not self._warned:
                self._warned = True
                warnings.warn(
                    f"the projection on {prior} stopped short of its tolerance; "
                    "DistanceLoss.unconverged counts such projections",
                    ConvergenceWarning,
                    stacklevel=2,
                )
        return points[0] if len(points) == 1 else torch.cat(points)

    def get_extra_state(self) -> dict[str, Any]:
        return {"warm_starts": dict(self._warm_starts), "unconverged": self.unconverged}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._warm_starts = dict(state["warm_starts"])
        self.unconverged = state["unconverged"]


def _checked(sets: Mapping[int, ConstraintSet]) -> dict[int, ConstraintSet]:
    if not isinstance(sets, Mapping) or not all(
        hasattr(channel, "__index__") and isinstance(prior, ConstraintSet)
        for channel, prior in sets.items()
    ):
        raise InputError(
            f"DistanceLoss: sets must map classes to sets, as {{1: prior}}, not {sets}"
        )
    return dict(sets)
