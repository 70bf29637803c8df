"""Compiled loops for Model I's steps, with hand-written gradients: float32 on a CPU.

PyTorch's convolutions are slow for one channel, and the well would take it thirty passes.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

Floats = NDArray[np.float32]

_compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "nsz"})


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()


class PeriodicConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor) -> Tensor:
        x = x.contiguous()
        context.save_for_backward(x, kernel)
        out = x.new_empty(len(x), 1, *x.shape[2:])
        _convolve(_array(x), _array(kernel), out.numpy())
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, kernel = context.saved_tensors
        given, of_x, of_kernel = _array(gradient), None, None
        if context.needs_input_grad[0]:
            of_x = torch.empty_like(x)
            adjoint = _array(kernel).transpose(1, 0, 2, 3)[:, :, ::-1, ::-1].copy()
            _convolve(given, adjoint, of_x.numpy())
        if context.needs_input_grad[1]:
            of_kernel = kernel.new_zeros(kernel.shape)
            _correlate(_array(x), given, of_kernel.numpy())
        return of_x, of_kernel


class DoubleWell(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, z: Tensor, alpha: float) -> Tensor:
        v, slope = z.new_empty(z.shape), z.new_empty(z.shape)
        _well(_array(z).ravel(), np.float32(alpha), v.numpy().ravel(), slope.numpy().ravel())
        context.save_for_backward(slope)
        return v

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * context.saved_tensors[0], None


@_compiled
def _well(z: Floats, alpha: np.float32, out: Floats, slope: Floats) -> None:
    one, two, three, six = np.float32(1), np.float32(2), np.float32(3), np.float32(6)
    share = one / (one + alpha)
    for i in range(len(z)):
        v, derivative = z[i], one
        for _ in range(3):
            derivative = (one + alpha * six * v * (one - v) * derivative) * share
            v = (z[i] + alpha * v * v * (three - two * v)) * share
        out[i], slope[i] = v, derivative


@_compiled
def _wrap(image: Floats, flat: Floats) -> None:
    """Lay out the rows, wrapped by one pixel, end to end: a tap is then a fixed offset."""
    rows, columns = image.shape
    for row in range(rows + 2):
        source = image[row - 1 if row <= rows else 0]
        target = flat[row * (columns + 2) :]
        target[0], target[columns + 1] = source[-1], source[0]
        _copy(source, target[1:], columns)


@_compiled
def _copy(source: Floats, target: Floats, count: int) -> None:
    for i in range(count):  # several times as fast as numba's slice assignment
        target[i] = source[i]


@_compiled
def _convolve(x: Floats, kernel: Floats, out: Floats) -> None:
    batch, channels, rows, columns = x.shape
    stride = columns + 2
    flat = np.zeros((rows + 2) * stride + 2, np.float32)
    total = np.empty(rows * stride, np.float32)
    for item in range(batch):
        for to in range(len(kernel)):
            total.fill(0)
            for channel in range(channels):
                _wrap(x[item, channel], flat)
                for row in range(3):
                    taps, line = kernel[to, channel, row], flat[row * stride :]
                    left, middle, right = taps[0], taps[1], taps[2]
                    for i in range(len(total)):
                        total[i] += left * line[i] + middle * line[i + 1] + right * line[i + 2]
            for row in range(rows):
                _copy(total[row * stride :], out[item, to, row], columns)


@_compiled
def _correlate(x: Floats, gradient: Floats, out: Floats) -> None:
    """Add the gradient of the kernel to `out`."""
    batch, channels, rows, columns = x.shape
    stride = columns + 2
    flat = np.zeros((rows + 2) * stride + 2, np.float32)
    given = np.zeros(rows * stride, np.float32)
    for item in range(batch):
        for row in range(rows):
            _copy(gradient[item, 0, row], given[row * stride :], columns)
        for channel in range(channels):
            _wrap(x[item, channel], flat)
            for row in range(3):
                taps, line = out[0, channel, row], flat[row * stride :]
                left = middle = right = np.float32(0)
                for i in range(len(given)):
                    left += given[i] * line[i]
                    middle += given[i] * line[i + 1]
                    right += given[i] * line[i + 2]
                taps[0] += left
                taps[1] += middle
                taps[2] += right
