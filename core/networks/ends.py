"""The two ends of a convolutional network: input to first state, and last state to logits."""

import torch
from torch import Tensor, nn

from pdseg.core.errors import unknown
from pdseg.core.networks.checks import check_counts, check_input


class Ends(nn.Module):
    """`learned`: a 1×1 convolution at each end.

    `paper`: the input is repeated across the state's channels, and the first `classes` channels
    of the last state are the logits. The state is widened where it could not hold either.

    States are (batch, width, *spatial), with the channels last in memory.
    """

    def __init__(self, kind: str, in_channels: int, classes: int, dims: int, width: int) -> None:
        super().__init__()
        if kind not in ("learned", "paper"):
            raise unknown("network ends", kind, ("learned", "paper"))
        check_counts(in_channels=in_channels, classes=classes, width=width)
        self.in_channels, self.classes, self.dims = in_channels, classes, dims
        learned = kind == "learned"
        self.width = width if learned else max(width, in_channels, classes)
        self.first = nn.Linear(in_channels, width) if learned else None
        self.last = nn.Linear(width, classes) if learned else None

    def state(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        pixels = x.movedim(1, -1)
        if self.first is None:
            channels = torch.arange(self.width, device=x.device) % self.in_channels
            return pixels[..., channels].contiguous().movedim(-1, 1)
        state: Tensor = self.first(pixels)
        return state.movedim(-1, 1)

    def logits(self, state: Tensor) -> Tensor:
        pixels = state.movedim(1, -1)
        logits: Tensor = pixels[..., : self.classes] if self.last is None else self.last(pixels)
        return logits.movedim(-1, 1).contiguous()
