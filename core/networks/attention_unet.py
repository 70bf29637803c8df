"""The Attention U-Net of Oktay and others, from MONAI."""

from collections.abc import Sequence

from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_unet
from pdseg.core.networks.rival import Rival, monai_networks


class AttentionUNet(Rival):
    """`widths` are the channels of the levels, from the finest to the bottleneck."""

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        widths: Sequence[int] = (16, 16, 32, 32, 64),
    ) -> None:
        check_unet(in_channels, classes, dims, widths)
        if len(widths) < 2 or min(widths) < 2:
            raise InputError(f"network widths is {list(widths)}; give two or more, from 2 up")
        network = monai_networks("attention_unet").AttentionUnet(
            dims, in_channels, classes, widths, strides=[2] * (len(widths) - 1)
        )
        super().__init__(network, in_channels, dims, len(widths))


COMPONENT = AttentionUNet
