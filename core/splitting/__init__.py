"""Operator splitting: two schemes, the networks that they equal, and the Potts model's parts."""

from pdseg.core.splitting.conversion import parallel_kernel, parallel_network, sequential_network
from pdseg.core.splitting.schemes import Piece, parallel, sequential

__all__ = [
    "Piece",
    "parallel",
    "parallel_kernel",
    "parallel_network",
    "sequential",
    "sequential_network",
]
