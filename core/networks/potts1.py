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

    R is a UNet of `widths`, `diffusion` is λε and `depth` λ/ε. Each of `time_steps` steps of length
    `step` is explicit in all but the well, which a sigmoid keeps within the range where its
    resolvent converges. The logit is a convolution of the last u.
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
    ) -> None:
        super().__init__(in_channels, classes, dims, step, diffusion=diffusion, depth=depth)
        check_counts(time_steps=time_steps)
        self.depth = depth
        self.unet = UNet(in_channels, 1, 2, widths)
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
        for control in self.controls:
            states.append(self._advance(states[-1], control, force))
        return states, self.last(states[-1]) + self.bias

    def _advance(self, u: Tensor, control: Any, force: Tensor) -> Tensor:
        """The step of `piece`: on a CPU, all in one."""
        if not potts.compiles(u, force, control.weight):
            return sequential([self.piece(control, force)], u, self.step)
        from pdseg.core.splitting.compiled import ControlledStep

        norm = control.norm
        kept = None if norm.measures(u) else (norm.mean.item(), norm.variance.item())
        tensors = u, force, control.weight, self.laplacian, norm.weight, norm.bias
        u, moments = ControlledStep.apply(  # type: ignore[no-untyped-call]
            *tensors, kept, norm.EPSILON, self.step, 2 * self.step * self.depth
        )
        if kept is None:
            norm.remember(*u.new_tensor(moments))
        return u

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
