"""The two ends of a convolutional network: input to first state, and last state to logits."""

import torch
from torch import Tensor, nn

from pdseg.core.errors import unknown
from pdseg.core.layout import innermost
from pdseg.core.networks.checks import check_counts, check_input


class Ends(nn.Module):
    """`learned`: a 1×1 convolution at each end.

    `paper`: the input is repeated across the state's channels, and the first `classes` channels
    of the last state are the logits. The state is widened where it could not hold either.

    States are (batch, width, *spatial), and `channels_last` says how they lie in memory.
    """

    def __init__(
        self, kind: str, in_channels: int, classes: int, dims: int, width: int, channels_last: bool
    ) -> None:
        super().__init__()
        if kind not in ("learned", "paper"):
            raise unknown("network ends", kind, ("learned", "paper"))
        check_counts(in_channels=in_channels, classes=classes, width=width)
        self.in_channels, self.classes, self.dims = in_channels, classes, dims
        self.channels_last = channels_last
        learned = kind == "learned"
        self.width = width if learned else max(width, in_channels, classes)
        self.first = nn.Linear(in_channels, width) if learned else None
        self.last = nn.Linear(width, classes) if learned else None

    def state(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        if self.first is not None:
            return self._mix(self.first, x)
        channels = torch.arange(self.width, device=x.device) % self.in_channels
        state = x.index_select(1, channels)
        return innermost(state, 1) if self.channels_last else state

    def logits(self, state: Tensor) -> Tensor:
        if self.last is not None:
            return self._mix(self.last, state).contiguous()
        if self.channels_last:  # sliced this way, the gradient keeps the layout
            return state.movedim(1, -1)[..., : self.classes].movedim(-1, 1).contiguous()
        return state[:, : self.classes].contiguous()

    def _mix(self, linear: nn.Linear, x: Tensor) -> Tensor:
        """A 1×1 convolution as a matrix product."""
        if self.channels_last:
            pixels: Tensor = linear(x.movedim(1, -1))
            return pixels.movedim(-1, 1)
        weight = linear.weight.expand(len(x), -1, -1)
        mixed = torch.baddbmm(linear.bias[:, None], weight, x.flatten(2))
        return mixed.view(*mixed.shape[:2], *x.shape[2:])
