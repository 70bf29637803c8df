"""The UNet++ of Zhou and others, from MONAI."""

from collections.abc import Sequence

from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_unet
from pdseg.core.networks.rival import Rival, monai_networks

LEVELS = 5


class UNetPlusPlus(Rival):
    """`widths` are the channels of its five levels. Like `UNet`, it normalises over the batch."""

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        widths: Sequence[int] = (8, 16, 16, 32, 64),
    ) -> None:
        check_unet(in_channels, classes, dims, widths)
        if len(widths) != LEVELS or min(widths) < 2:
            raise InputError(f"network widths is {list(widths)}; give {LEVELS} numbers from 2 up")
        network = monai_networks("unet_plus_plus").BasicUNetPlusPlus(
            dims, in_channels, classes, (*widths, widths[0]), norm="batch", bias=False
        )
        super().__init__(network, in_channels, dims, LEVELS)


COMPONENT = UNetPlusPlus
