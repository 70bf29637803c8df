"""Fixed maps from a file's values to a network's input, with statistics taken from data."""

from pdseg.core.features.base import Features
from pdseg.core.features.multiscale import MultiScale
from pdseg.core.features.standardised import Standardised

__all__ = ["Features", "MultiScale", "Standardised"]
