"""Model I of Liu, Tai and Chan: the Potts model with a double well, and a UNet as region force."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from pdseg.core.networks.checks import check_counts
from pdseg.core.networks.normalisation import BatchNorm
from pdseg.core.networks.two_phase import TwoPhase
from pdseg.core.networks.unet import UNet
from pdseg.core.splitting import Piece, sequential
from pdseg.core.splitting.potts import double_well, periodic_convolution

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
        depth: float = 15.0,
    ) -> None:
        super().__init__(in_channels, classes, dims, step, diffusion=diffusion, depth=depth)
        check_counts(time_steps=time_steps)
        self.depth = depth
        self.unet = UNet(in_channels, 1, 2, widths)
        self.force = BatchNorm(1, scale=0.5 / step)
        self.first = nn.Sequential(_Periodic(in_channels), BatchNorm(1))
        # The controls start as the constant that makes the two wells equally deep.
        self.controls = nn.ModuleList(
            nn.Sequential(_Periodic(1), BatchNorm(1, scale=0.0, shift=-0.5 / step))
            for _ in range(time_steps)
        )
        # From small random weights here, the output can stay all background for long.
        self.last = _Periodic(1)
        with torch.no_grad():
            self.last.weight.zero_()[0, 0, 1, 1] = 8.0
        self.bias = nn.Parameter(torch.tensor(-4.0))
        laplacian = diffusion * torch.tensor([[FIVE_POINTS]])
        self.register_buffer("laplacian", laplacian, persistent=False)

    def pieces(self, x: Tensor) -> list[Piece]:
        """One piece for each time step, for the images `x`."""
        force = self.force(self.unet(x))

        def rate(control: nn.Module, u: Tensor) -> Tensor:
            total: Tensor = periodic_convolution(u, self.laplacian) + control(u) + force
            return total

        return [Piece(partial(rate, control), self._activation) for control in self.controls]

    def flow(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        states = [self._activation(self.first(x), self.step)]
        for piece in self.pieces(x):
            states.append(sequential([piece], states[-1], self.step))
        return states, self.last(states[-1]) + self.bias

    def _activation(self, z: Tensor, step: float) -> Tensor:
        return double_well(z.sigmoid(), step, self.depth)


class _Periodic(nn.Conv2d):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, 1, 3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return periodic_convolution(x, self.weight)


COMPONENT = Potts1
