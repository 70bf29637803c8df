"""A network that sees one pixel at a time."""

from torch import Tensor, nn

from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_counts, check_input


class PixelNet(nn.Module):
    """A ReLU perceptron with `layers` hidden layers, applied to each pixel's channels.

    An input whose channels are last in memory is read without a copy.
    """

    halo = 0

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 32,
        layers: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_counts(in_channels=in_channels, classes=classes, dims=dims, width=width)
        check_counts(0, layers=layers)
        if not 0 <= dropout < 1:
            raise InputError(f"network dropout is {dropout}; give a fraction from 0 to below 1")
        self.in_channels, self.dims = in_channels, dims
        self.layers = nn.Sequential()
        channels = in_channels
        for _ in range(layers):
            self.layers.extend(
                [nn.Linear(channels, width), nn.ReLU(inplace=True), nn.Dropout(dropout)]
            )
            channels = width
        self.layers.append(nn.Linear(channels, classes))

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, self.dims)
        pixels = x.movedim(1, -1)
        # On a matrix, Linear returns no view, so the in-place ReLU costs autograd no copy.
        logits: Tensor = self.layers(pixels.flatten(0, -2))
        return logits.view(*pixels.shape[:-1], logits.shape[1]).movedim(-1, 1).contiguous()


COMPONENT = PixelNet
