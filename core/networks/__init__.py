"""Networks from (batch, channel, *spatial) to logits of the same spatial size.

Each has an attribute `halo`: how many pixels it looks to each side.
"""

from pdseg.core.networks.hyperbolic import Hyperbolic
from pdseg.core.networks.pixel import PixelNet
from pdseg.core.networks.resnet import ResNet
from pdseg.core.networks.spectral import SpectralSlice

__all__ = ["Hyperbolic", "PixelNet", "ResNet", "SpectralSlice"]
