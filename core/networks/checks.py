"""The checks that the networks make of their settings and inputs."""

from collections.abc import Sequence
from numbers import Integral

from torch import Tensor

from pdseg.core.errors import InputError


def check_counts(least: int = 1, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"network {name} is {count!r}; give a whole number from {least} up")


def check_levels(**lists: Sequence[int]) -> None:
    """Each list holds one count for each level."""
    lengths = {len(counts) for counts in lists.values()}
    if 0 in lengths or len(lengths) > 1:
        given = ", ".join(f"{name} is {list(counts)}" for name, counts in lists.items())
        raise InputError(f"network {given}; give one number for each level")
    for name, counts in lists.items():
        check_counts(**{f"{name}[{level}]": count for level, count in enumerate(counts)})


def check_kernel(dims: int, kernel_size: int) -> None:
    check_counts(dims=dims, kernel_size=kernel_size)
    if dims not in (2, 3):
        raise InputError(f"network dims is {dims}; give 2 for images or 3 for volumes")
    if kernel_size % 2 == 0:
        raise InputError(f"network kernel_size is {kernel_size}; give an odd number")


def check_input(x: Tensor, channels: int, dims: int) -> None:
    if x.ndim != dims + 2 or x.shape[1] != channels:
        raise InputError(
            f"the network's input has shape {tuple(x.shape)}; "
            f"give (batch, {channels}) followed by {dims} spatial axes"
        )


def check_unet(in_channels: int, classes: int, dims: int, widths: Sequence[int]) -> None:
    check_counts(in_channels=in_channels, classes=classes)
    check_kernel(dims, 3)
    check_levels(widths=widths)
