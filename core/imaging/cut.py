"""The two-phase Potts model with a boundary that is cheap along a picture's edges."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))  # as steps down and right
FLOOR = 0.02  # of the weight, so that no boundary is free


class Cut:
    """Minimises Σ weight · w_ij |u_i − u_j| − Σ evidence_i · u_i over u from 0 to 1.

    The first sum is over the eight neighbours. w_ij is (FLOOR + exp(−d² / 2m)) over their distance,
    where d is their difference in `guide`, (channel, row, column), and m is the mean of d². Any
    threshold of the minimiser is a minimum cut. It is found by Chambolle and Pock's primal-dual
    iteration, and each call starts from where the last one ended.
    """

    STEP = 0.5

    def __init__(self, guide: Tensor, weight: float) -> None:
        # Rows lie end to end, with a spare pixel between them: a neighbour is then a fixed shift.
        pixels = F.pad(guide, (0, 1), value=math.nan).flatten(1)
        pitch = guide.shape[2] + 1
        self.shifts = [down * pitch + right for down, right in NEIGHBOURS]
        squares = [(pixels[:, s:] - pixels[:, :-s]).square().sum(0) for s in self.shifts]
        mean = torch.cat(squares).nanmean().clamp(min=1e-12)
        self.limits = [
            (
                (FLOOR + torch.exp((square / (-2 * mean)).clamp(min=-20))) / math.hypot(*step)
            ).nan_to_num()
            for square, step in zip(squares, NEIGHBOURS, strict=True)
        ]
        self.weight = weight
        self._flows = [torch.zeros_like(limit) for limit in self.limits]
        self._u: Tensor | None = None

    @torch.no_grad()
    def __call__(self, evidence: Tensor, iterations: int) -> Tensor:
        """u, for `evidence` of shape (row, column): the logarithm of the odds for the object."""
        pull = F.pad(evidence, (0, 1)).flatten() / self.weight
        u = (pull > 0).to(pull.dtype) if self._u is None else self._u
        ahead, force = u.clone(), pull.clone()
        links = [
            (ahead[:-s], ahead[s:], force[:-s], force[s:], flow, -limit, limit)
            for s, flow, limit in zip(self.shifts, self._flows, self.limits, strict=True)
        ]
        rate = 1 / (12 * self.STEP)  # the differences' squared norm is below 12
        for _ in range(iterations):
            force.copy_(pull)
            for first, second, on_first, on_second, flow, least, most in links:
                flow.add_(second, alpha=rate).sub_(first, alpha=rate).clamp_(least, most)
                on_first.add_(flow)
                on_second.sub_(flow)
            last, u = u, torch.add(u, force, alpha=self.STEP).clamp_(0, 1)
            torch.lerp(last, u, 2.0, out=ahead)
        self._u = u
        return u.view(len(evidence), -1)[:, :-1]
