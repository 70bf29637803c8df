"""What the two Potts networks have in common."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_counts, check_input


class TwoPhase(nn.Module):
    """Evolves u, the share of class 1 in each pixel of an image, in time steps of length `step`."""

    halo = None  # pooling ties it to the image's corner, so no margin makes tiles exact

    def __init__(
        self, in_channels: int, classes: int, dims: int, step: float, **weights: float
    ) -> None:
        super().__init__()
        name = type(self).__name__.lower()
        if classes != 2:
            raise InputError(f"{name} separates two classes, not {classes}; use network=unet")
        if dims != 2:
            raise InputError(f"{name} takes 2-D images, not volumes or cubes; use network=unet")
        check_counts(in_channels=in_channels)
        check_at_least(1e-6, step=step)
        check_at_least(0, **weights)
        self.in_channels, self.step = in_channels, step

    def flow(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """u at each time, and the logit of class 1. All are (batch, 1, rows, columns)."""
        raise NotImplementedError

    def evolution(self, x: Tensor) -> Tensor:
        """u at the start and after each time step: (batch, time, rows, columns), in [0, 1]."""
        check_input(x, self.in_channels, 2)
        return torch.cat(self.flow(x)[0], 1)

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, 2)
        return F.pad(self.flow(x)[1], (0, 0, 0, 0, 1, 0)).contiguous()  # class 0 has logit 0
