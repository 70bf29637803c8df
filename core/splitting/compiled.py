"""Model I's operators with hand-written gradients, for float32 on a CPU.

PyTorch's convolutions are slow for one channel, and a time step would take it a hundred passes.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pdseg.core.splitting import loops
from pdseg.core.splitting.loops import Floats


class PeriodicConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor) -> Tensor:
        x = x.contiguous()
        context.save_for_backward(x, kernel)
        return torch.from_numpy(_convolved(_array(x), _array(kernel)))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        (x, kernel), given = map(_array, context.saved_tensors), _array(gradient)
        of_x = _adjoint(given, kernel) if context.needs_input_grad[0] else None
        return of_x, _kernel_gradient(x, given)


class DoubleWell(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, z: Tensor, alpha: float) -> Tensor:
        v, context.slope = _well(_array(z), alpha)
        return torch.from_numpy(v)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * torch.from_numpy(context.slope), None


class ControlledStep(torch.autograd.Function):
    """Q(S(u + τ(D∗u + scale · standardised(W∗u) + shift + force))), for Q the well's resolvent.

    W is `control` and D `diffusion`, which gets no gradient. `moments` are the mean and variance
    that standardise, or None for the batch's own. It returns the new u and the moments it used.
    """

    @staticmethod
    def forward(
        context: Any,
        u: Tensor,
        force: Tensor,
        control: Tensor,
        diffusion: Tensor,
        scale: Tensor,
        shift: Tensor,
        moments: tuple[float, float] | None,
        epsilon: float,
        step: float,
        alpha: float,
    ) -> tuple[Tensor, tuple[float, float]]:
        kernels = np.concatenate([_array(control), step * _array(diffusion)])
        kernels[1, 0, 1, 1] += 1
        both = _convolved(_array(u), kernels)
        mean, variance = moments or loops.moments(_flat(both))
        inverse, z = 1 / math.sqrt(variance + epsilon), u.new_empty(u.shape)
        factors = np.array([mean, inverse, scale.item(), shift.item(), step], np.float32)
        loops.explicit(_flat(both), _flat(_array(force)), factors, _flat(z.numpy()))
        chance = z.sigmoid_().numpy()
        v, slope = _well(chance, alpha)
        context.save_for_backward(u)
        context.kept = kernels, both, chance, slope, factors, moments is None
        return torch.from_numpy(v), (mean, variance)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor, _: None) -> tuple[Tensor | None, ...]:
        kernels, both, chance, slope, factors, own = context.kept
        of_both, of_force = np.empty_like(both), np.empty_like(chance)
        arrays = (_array(gradient), both, chance, slope, of_both, of_force)
        arguments: list[Any] = [*map(_flat, arrays), factors, own]
        sums = loops.explicit_adjoint(*arguments)
        of_scale, of_shift = torch.tensor(sums, dtype=torch.float32)[:, None]
        of_u = _adjoint(of_both, kernels)
        of_control = _kernel_gradient(_array(context.saved_tensors[0]), of_both)
        return of_u, torch.from_numpy(of_force), of_control, None, of_scale, of_shift, *[None] * 4


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()


def _flat(x: Floats) -> Floats:
    return x.reshape(*x.shape[:2], -1)


def _well(z: Floats, alpha: float) -> tuple[Floats, Floats]:
    v, slope = np.empty_like(z), np.empty_like(z)
    loops.well(z.ravel(), np.float32(alpha), v.ravel(), slope.ravel())
    return v, slope


def _scratch(x: Floats) -> Floats:
    return np.zeros((2, (x.shape[2] + 3) * (x.shape[3] + 2)), np.float32)


def _convolved(x: Floats, kernel: Floats) -> Floats:
    out = np.empty((len(x), len(kernel), *x.shape[2:]), np.float32)
    loops.convolve(x, kernel, out, _scratch(x))
    return out


def _adjoint(gradient: Floats, kernel: Floats) -> Tensor:
    return torch.from_numpy(_convolved(gradient, kernel.swapaxes(0, 1)[..., ::-1, ::-1].copy()))


def _kernel_gradient(x: Floats, gradient: Floats) -> Tensor:
    out = np.zeros((1, x.shape[1], 3, 3), np.float32)
    loops.correlate(x, gradient, out, _scratch(x))
    return torch.from_numpy(out)
