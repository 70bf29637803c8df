"""The Chan–Vese model, solved by splitting: two phases, each near its own mean, and a short border.

It minimises ∫ F·u + perimeter over u in [0, 1], with F = |f − c₁|² − |f − c₀|². The means c₁ and c₀
follow u. F is in units of the image's variance, so the image's scale does not matter.
"""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.imaging.smoothing import gaussian
from pdseg.core.splitting.potts import double_well, laplacian, threshold_logit
from pdseg.core.splitting.schemes import Piece, sequential


class ChanVese:
    step: float
    time_steps: int

    def check_step(self, dims: int) -> None:
        """Raise if the time step is unstable on so many axes."""

    def piece(self, force: Tensor, valid: Tensor) -> Piece:
        """The flow under a fixed F. States and `force` are (1, *spatial)."""
        raise NotImplementedError

    def __call__(self, image: Tensor, start: Tensor, valid: Tensor) -> Tensor:
        """u (*spatial) for an `image` (channel, *spatial), and 0 where that is not `valid`.

        `start` (2, *spatial) weighs the pixels for the first means, c₀ and c₁.
        """
        self.check_step(valid.ndim)
        deviation, mean = torch.std_mean(image[:, valid], 1, correction=0)
        pixels = (image.flatten(1) - mean[:, None]) / deviation.norm().clamp(min=1e-12)
        pixels = torch.where(valid.flatten(), pixels, 0)

        def force(weights: Tensor) -> Tensor:
            weights = (weights * valid).flatten(1)
            c0, c1 = weights @ pixels.T / weights.sum(1, True).clamp(min=1e-12)
            values: Tensor = 2 * (c0 - c1) @ pixels + c1 @ c1 - c0 @ c0
            return values.view(1, *valid.shape)

        u = (force(start) < 0).to(image.dtype)
        for _ in range(self.time_steps):
            u = sequential([self.piece(force(torch.cat([1 - u, u])), valid)], u, self.step)
        return u[0] * valid


@dataclass
class DoubleWell(ChanVese):
    """The perimeter is λ ∫ (ε/2)|∇u|² + u²(1 − u)²/ε, with λ `smoothness` and ε `width`.

    Diffusion is explicit, so it needs `step` ≤ 1 / (2·axes·λε).
    """

    step: float = 0.04
    time_steps: int = 150
    smoothness: float = 4.0
    width: float = 1.0

    def __post_init__(self) -> None:
        check_at_least(1e-6, step=self.step, smoothness=self.smoothness, width=self.width)
        check_at_least(1, time_steps=self.time_steps)

    def check_step(self, dims: int) -> None:
        if self.step > (limit := 1 / (2 * dims * self.smoothness * self.width)):
            raise InputError(
                f"step is {self.step:g}, at which diffusion is unstable; "
                f"the limit is {limit:.6g} = 1 / ({2 * dims} × smoothness × width)"
            )

    def piece(self, force: Tensor, valid: Tensor) -> Piece:
        diffusion, depth = self.smoothness * self.width, self.smoothness / self.width
        return Piece(
            lambda u: diffusion * laplacian(u, valid) - force,
            lambda z, step: double_well(z.clamp(0, 1), step, depth),
        )


@dataclass
class ThresholdDynamics(ChanVese):
    """The perimeter is λ ∫ u·G∗(1 − u), and ε ∫ u ln u + (1 − u) ln(1 − u) softens the threshold.

    λ is `smoothness`, ε `entropy`, and G a Gaussian of deviation `sigma`. Long steps are stable.
    Short ones are not: the resolvent's iteration needs `step` > 1 / (4ε).
    """

    step: float = 2.0
    time_steps: int = 20
    smoothness: float = 7.0
    entropy: float = 0.5
    sigma: float = 1.5

    ITERATIONS = 3

    def __post_init__(self) -> None:
        check_at_least(1e-6, step=self.step, entropy=self.entropy)
        check_at_least(0, smoothness=self.smoothness, sigma=self.sigma)
        check_at_least(1, time_steps=self.time_steps)

    def check_step(self, dims: int) -> None:
        if self.step <= (limit := 1 / (4 * self.entropy)):
            raise InputError(
                f"step is {self.step:g}, at which the threshold's iteration is unstable; "
                f"give more than the limit, {limit:.6g} = 1 / (4 × entropy)"
            )

    def piece(self, force: Tensor, valid: Tensor) -> Piece:
        blur = partial(gaussian, sigma=self.sigma, valid=valid)
        settings = (blur, self.smoothness, self.entropy, self.ITERATIONS)
        return Piece(lambda _: -force, lambda z, h: threshold_logit(z, h, *settings).sigmoid())
