"""A linear layer on many pixels, by the fastest kernel that PyTorch has for it."""

import torch
import torch.nn.functional as F
from torch import Tensor


def affine(values: Tensor, weight: Tensor, bias: Tensor | None, relu: bool = False) -> Tensor:
    """`weight @ values + bias` for (channel, pixel), and then a ReLU if asked.

    With channels last in memory, oneDNN's convolution is up to three times faster than the matrix
    product, and leaves them last. Dilation changes nothing in a 1×1 kernel, but makes PyTorch
    choose oneDNN on one thread too.
    """
    if values.is_cpu and values.stride(0) == 1:
        image = values.T[None, None].permute(0, 3, 1, 2)
        result = F.conv2d(image, weight[..., None, None], bias, dilation=2)
    else:
        result = weight @ values if bias is None else torch.addmm(bias[:, None], weight, values)
    # The view comes last: an in-place ReLU on one would cost autograd a copy.
    return (result.relu_() if relu else result).view(len(weight), -1)
