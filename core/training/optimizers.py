"""PyTorch's update rules, each with the schedule of its learning rate.

They call torch.optim's functions, since its classes import the compiler, which takes a second.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from pdseg.core.checks import check_at_least
from pdseg.core.errors import unknown

DECAYS: dict[str, Callable[[int, int], float]] = {
    "constant": lambda step, steps: 1.0,
    "tail": lambda step, steps: min(1.0, 4 * (1 - step / steps)),
    "cosine": lambda step, steps: 0.5 + 0.5 * math.cos(math.pi * step / steps),
    "inverse": lambda step, steps: 1 / (step + 1),
}
"""The share of the learning rate that is left at a step. `inverse` is Algorithm 1's γ₀/i."""


class Optimizer:
    """Its state is laid out as torch.optim's: named tensors for each parameter, by its place."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, decay: str) -> None:
        check_at_least(0, lr=lr)
        if decay not in DECAYS:
            raise unknown("decay", decay, DECAYS)
        self.parameters, self.lr, self.decay = list(parameters), lr, DECAYS[decay]
        self.state: dict[int, dict[str, Tensor]] = {}

    def rate(self, step: int, steps: int) -> float:
        return self.lr * self.decay(step, steps)

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Move the parameters that have a gradient."""
        weights, gradients, states = [], [], []
        for place, weight in enumerate(self.parameters):
            if weight.grad is not None:
                if place not in self.state:
                    self.state[place] = self._first_state(weight)
                weights.append(weight.detach())
                gradients.append(weight.grad)
                states.append(self.state[place])
        self._update(weights, gradients, lambda name: [state[name] for state in states], lr)

    def _first_state(self, weight: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def _update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: Callable[[str], list[Tensor]],
        lr: float,
    ) -> None:
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(self.state)}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for place, values in saved["state"].items():
            # The fused update reads memory unchecked, so shapes and strides must be the weight's.
            self.state[place] = self._first_state(self.parameters[place])
            for name, value in values.items():
                self.state[place][name].copy_(value)


class Adam(Optimizer):
    """`drops` are the shares of the steps after which the rate falls tenfold."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        lr: float,
        decay: str = "constant",
        drops: Sequence[float] = (),
    ) -> None:
        super().__init__(parameters, lr, decay)
        self.drops = drops

    def rate(self, step: int, steps: int) -> float:
        dropped = sum(step >= round(share * steps) for share in self.drops)
        return super().rate(step, steps) * 0.1**dropped

    def _first_state(self, weight: Tensor) -> dict[str, Tensor]:
        moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        return {"step": torch.zeros((), device=weight.device), **moments}

    def _update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: Callable[[str], list[Tensor]],
        lr: float,
    ) -> None:
        adam(
            *(weights, gradients, state("exp_avg"), state("exp_avg_sq"), [], state("step")),
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


class Momentum(Optimizer):
    """Gradient descent, with heavy-ball `momentum`."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        lr: float,
        momentum: float = 0.0,
        decay: str = "constant",
    ) -> None:
        super().__init__(parameters, lr, decay)
        check_at_least(0, momentum=momentum)
        self.momentum = momentum

    def _first_state(self, weight: Tensor) -> dict[str, Tensor]:
        return {"momentum_buffer": torch.zeros_like(weight)}

    def _update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: Callable[[str], list[Tensor]],
        lr: float,
    ) -> None:
        sgd(
            weights,
            gradients,
            [*state("momentum_buffer")],
            weight_decay=0.0,
            momentum=self.momentum,
            lr=lr,
            dampening=0.0,
            nesterov=False,
            maximize=False,
        )
