"""Model I of Liu, Tai and Chan: the Potts model with a double well, and a UNet as region force."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pdseg.core.networks.checks import check_counts
from pdseg.core.networks.normalisation import BatchNorm
from pdseg.core.networks.two_phase import TwoPhase
from pdseg.core.networks.unet import UNet
from pdseg.core.splitting import Piece, potts, sequential

FIVE_POINTS = [[0.0, 1.0, 0.0], [1.0, -4.0, 1.0], [0.0, 1.0, 0.0]]


class Potts1(TwoPhase):
    """u_t = R(f) + λε Δu − (2λ/ε)(2u³ − 3u² + u) + W(t)∗u + b(t), with periodic borders.

    R is a `UNet` of `widths` and `per_image`, `diffusion` is λε and `depth` λ/ε. Each of
    `time_steps` steps of length `step` is explicit in all but the well, which a sigmoid keeps
    within the range where its resolvent converges. The logit is a convolution of the last u.
    """

    laplacian: Tensor

    def __init__(
        self,
        in_channels: int,
        classes: int = 2,
        dims: int = 2,
        widths: Sequence[int] = (16, 16, 32, 32, 64),
        time_steps: int = 10,
        step: float = 0.5,
        diffusion: float = 0.25,
        depth: float = 4.0,
        per_image: bool = False,
    ) -> None:
        super().__init__(in_channels, classes, dims, step, diffusion=diffusion, depth=depth)
        check_counts(time_steps=time_steps)
        self.depth = depth
        self.unet = UNet(in_channels, 1, 2, widths, per_image)
        # A strong force would start with u in the wells, where it has no gradient.
        self.force = BatchNorm(1, scale=0.2 / step, shift=-0.15 / step)
        self.first = _Control(in_channels)
        # The controls start as the constant that makes the two wells equally deep.
        self.controls = nn.ModuleList(
            _Control(1, scale=0.0, shift=-0.5 / step) for _ in range(time_steps)
        )
        # From small random weights here, the output can stay all background for long.
        self.last = _Periodic(1)
        with torch.no_grad():
            self.last.weight.zero_()[0, 0, 1, 1] = 12.0
        self.bias = nn.Parameter(torch.tensor(-6.0))
        laplacian = diffusion * torch.tensor([[FIVE_POINTS]])
        self.register_buffer("laplacian", laplacian, persistent=False)

    def piece(self, control: nn.Module, force: Tensor) -> Piece:
        """What one time step solves, for one of `controls` and the region force R."""
        return Piece(
            lambda u: potts.periodic_convolution(u, self.laplacian) + control(u) + force,
            self._activation,
        )

    def flow(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        force = self.force(self.unet(x))
        states = [self._activation(self.first(x), self.step)]
        if potts.compiles(*states, force, self.bias):
            states += self._compiled_steps(states[0], force)
        else:
            for control in self.controls:
                states.append(sequential([self.piece(control, force)], states[-1], self.step))
        return states, self.last(states[-1]) + self.bias

    def _compiled_steps(self, u: Tensor, force: Tensor) -> Sequence[Tensor]:
        """The steps of every `piece`, all in one."""
        from pdseg.core.splitting.compiled import ControlledSteps

        controls: list[Any] = list(self.controls)
        norms: list[BatchNorm] = [control.norm for control in controls]
        moments = torch.cat([each for norm in norms for each in (norm.mean, norm.variance)])
        measure = norms[0].measures(u)
        states: Sequence[Tensor] = ControlledSteps.apply(  # type: ignore[no-untyped-call]
            u,
            force,
            torch.cat([control.weight for control in controls]),
            torch.cat([norm.weight for norm in norms]),
            torch.cat([norm.bias for norm in norms]),
            self.laplacian,
            moments.view(-1, 2),
            measure,
            BatchNorm.EPSILON,
            self.step,
            2 * self.step * self.depth,
        )
        if measure:
            for norm, mean, variance in zip(norms, moments[::2], moments[1::2], strict=True):
                norm.remember(mean, variance)
        return states

    def _activation(self, z: Tensor, step: float) -> Tensor:
        return potts.double_well(z.sigmoid(), step, self.depth)


class _Periodic(nn.Conv2d):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, 1, 3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return potts.periodic_convolution(x, self.weight)


class _Control(_Periodic):
    """W∗u + b, where the normalisation's shift is b."""

    def __init__(self, channels: int, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__(channels)
        self.norm = BatchNorm(1, scale, shift)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.norm(super().forward(x))
        return out


COMPONENT = Potts1
