"""Arithmetic with one number for each array of a batch, in which the host seldom waits."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def dots(a: Tensor, b: Tensor) -> Tensor:
    """The inner product of each array of `a` with its like in `b`."""
    if a.shape[0] == 1:
        return torch.dot(a.reshape(-1), b.reshape(-1))[None]
    return (a * b).flatten(1).sum(1)


def sent(values: Sequence[float] | np.ndarray, like: Tensor) -> Tensor:
    """A copy of `values` with the precision and device of `like`. The host does not wait for it."""
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=True)


def column(values: Sequence[float], batch: Tensor) -> Tensor:
    """One of `values` for each array of `batch`, in a shape that broadcasts to it."""
    return sent(values, batch).view(-1, *[1] * (batch.ndim - 1))


def kept(owner: object, tensor: Tensor, like: Tensor) -> Tensor:
    """`tensor.to(like)`, for a constant of `owner`: it is sent to a device only once."""
    if (tensor.dtype, tensor.device) == (like.dtype, like.device):
        return tensor
    copies: dict[object, Tensor] = vars(owner).setdefault("_kept", {})
    if (key := (id(tensor), like.dtype, like.device)) not in copies:
        copies[key] = tensor.to(like)
    return copies[key]
