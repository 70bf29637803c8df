"""The squared distance from a network's output to its constraint sets, as a loss."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pdseg.core.errors import InputError, unknown
from pdseg.core.sets import ConstraintSet, ConvergenceWarning
from pdseg.core.sets.admm import WarmStart
from pdseg.core.sets.base import MAX_ITERATIONS, TOLERANCE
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
        if valid is not None and (
            valid.dtype != torch.bool or valid.shape != (shape[0], *shape[2:])
        ):
            raise InputError(
                f"DistanceLoss: valid must be a boolean mask of shape {(shape[0], *shape[2:])}, "
                f"not {valid.dtype} of shape {tuple(valid.shape)}"
            )
        y = probabilities.to(torch.promote_types(probabilities.dtype, torch.float32))
        if valid is not None:
            valid = valid.to(y.device)
            if not valid.view(torch.uint8).min():
                y = torch.where(valid[:, None], y, 0.0)
        low, high = (float(end) for end in torch.aminmax(y.detach()))
        if low < -_ROUNDING or high > 1 + _ROUNDING:
            raise InputError(
                f"DistanceLoss takes probabilities, but its input runs from {low:.3g} to "
                f"{high:.3g}: apply softmax or sigmoid to logits first"
            )
        keys = ids.tolist() if isinstance(ids, Tensor) else ids
        losses = [
            self._sample(
                sample,
                _checked(sets[index]),
                None if valid is None else valid[index],
                None if keys is None else keys[index],
            )
            for index, sample in enumerate(y)
        ]
        return _REDUCTIONS[self.reduction](torch.stack(losses))

    def _sample(
        self,
        y: Tensor,
        sets: Mapping[int, ConstraintSet],
        valid: Tensor | None,
        sample_id: str | int | None,
    ) -> Tensor:
        loss = y[:0].sum()  # zero, yet part of the graph: a sample may have no sets
        for channel, prior in sets.items():
            if not 0 <= channel < len(y):
                raise InputError(
                    f"DistanceLoss: {prior} is for class {channel}, but the input has classes "
                    f"0 to {len(y) - 1}"
                )
            key = f"{channel}/{sample_id}"
            output = y[channel : channel + 1]
            warm = None if sample_id is None else self._warm_starts.get(key)
            cap = None if warm is None else self.warm_iterations
            solution = prior.solve(
                output,
                None if valid is None else valid[None],
                [warm],
                tolerance=self.tolerance,
                max_iterations=cap or MAX_ITERATIONS,
            )
            if sample_id is not None and (state := solution.warm_start[0]) is not None:
                self._warm_starts[key] = state
            if not solution.converged:
                self.unconverged += 1
                if cap is None and not self._warned:
                    self._warned = True
                    warnings.warn(
                        f"the projection on {prior} stopped short of its tolerance; "
                        "DistanceLoss.unconverged counts such projections",
                        ConvergenceWarning,
                        stacklevel=2,
                    )
            loss = loss + 0.5 * (output - solution.points).square().sum()
        return loss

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
