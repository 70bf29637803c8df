"""Networks from (batch, channel, *spatial) to logits of the same spatial size.

Each has an attribute `halo`: how many pixels it looks to each side, or None if no margin would do.
One that sets `channels_last` is faster on inputs that lie so in memory.
"""

from pdseg.core.networks.dilated import Dilated
from pdseg.core.networks.hyperbolic import Hyperbolic
from pdseg.core.networks.pixel import PixelNet
from pdseg.core.networks.potts1 import Potts1
from pdseg.core.networks.potts2 import Potts2
from pdseg.core.networks.resnet import ResNet
from pdseg.core.networks.spectral import SpectralSlice
from pdseg.core.networks.unet import UNet

__all__ = [
    "Dilated",
    "Hyperbolic",
    "PixelNet",
    "Potts1",
    "Potts2",
    "ResNet",
    "SpectralSlice",
    "UNet",
]
