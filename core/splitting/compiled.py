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


class _Ringed:
    """One channel of a batch in the layout of `loops`, and views of it."""

    def __init__(self, images: Floats) -> None:
        self.images, self.whole, self.stride = images, images.ravel(), images.shape[2]
        self.core = self.whole[self.stride + 1 : -self.stride - 1]
        self.pixels = self.images[:, None, 1:-1, 1:-1]

    @classmethod
    def empty(cls, like: Tensor, count: int = 1) -> list["_Ringed"]:
        batch, _, rows, columns = like.shape
        return [cls(np.empty((batch, rows + 2, columns + 2), np.float32)) for _ in range(count)]

    @classmethod
    def of(cls, x: Tensor) -> "_Ringed":
        [ringed] = cls.empty(x)
        ringed.pixels[:] = x.detach().numpy()
        loops.wrap(ringed.images)
        return ringed

    def convolve(self, kernel: Floats, out: "_Ringed", add: bool = False) -> None:
        loops.convolve(self.whole, kernel, self.stride, out.core, add)

    def inside(self) -> Floats:
        mask = np.zeros_like(self.images)
        mask[:, 1:-1, 1:-1] = 1
        return mask.ravel()[self.stride + 1 : -self.stride - 1]

    def tensor(self) -> Tensor:
        return torch.from_numpy(self.pixels)


class PeriodicConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor) -> Tensor:
        context.channels, context.kernels = (
            list(map(_Ringed.of, x.chunk(x.shape[1], 1))),
            _taps(kernel),
        )
        [out] = _Ringed.empty(x)
        for place, channel in enumerate(context.channels):
            channel.convolve(context.kernels[place], out, add=place > 0)
        return out.tensor().contiguous()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        given, of_kernels, of_x = _Ringed.of(gradient), np.empty_like(context.kernels), []
        inside = given.inside()
        for place, channel in enumerate(context.channels):
            loops.correlate(channel.whole, given.core, inside, given.stride, of_kernels[place])
            if context.needs_input_grad[0]:
                [out] = _Ringed.empty(gradient)
                given.convolve(context.kernels[place, ::-1].copy(), out)
                of_x.append(out.tensor())
        return torch.cat(of_x, 1) if of_x else None, torch.from_numpy(of_kernels).view(1, -1, 3, 3)


class DoubleWell(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, z: Tensor, alpha: float) -> Tensor:
        v, context.slope = z.clone(memory_format=torch.contiguous_format), z.new_empty(z.shape)
        loops.well(v.numpy().ravel(), np.float32(alpha), context.slope.numpy().ravel(), False)
        return v

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * context.slope, None


class ControlledSteps(torch.autograd.Function):
    """u ← Q(S(u + τ(D∗u + scale · standardised(W∗u) + shift + force))), for Q the well's resolvent.

    It takes a step for each W in `controls`. D is `diffusion`, which is symmetric and gets no
    gradient. `moments` (step, 2) are the means and variances that standardise: with `measure`, the
    batch's own are written there. It returns u after each step.
    """

    @staticmethod
    def forward(
        context: Any,
        start: Tensor,
        force: Tensor,
        controls: Tensor,
        scales: Tensor,
        shifts: Tensor,
        diffusion: Tensor,
        moments: Tensor,
        measure: bool,
        epsilon: float,
        step: float,
        alpha: float,
    ) -> tuple[Tensor, ...]:
        states, source, kernels = [_Ringed.of(start)], _Ringed.of(force), _taps(controls)
        diffuse, inside, statistics = step * _taps(diffusion)[0], source.inside(), moments.numpy()
        diffuse[4] += 1
        kept = []
        for time, affine in enumerate(zip(scales.tolist(), shifts.tolist(), strict=True)):
            u, (control, z, slope) = states[-1], _Ringed.empty(start, 3)
            u.convolve(kernels[time], control)
            u.convolve(diffuse, z)
            if measure:
                statistics[time] = loops.moments(control.core, inside, start.numel())
            mean, variance = statistics[time].tolist()
            factors = np.array([mean, 1 / math.sqrt(variance + epsilon), *affine, step], np.float32)
            loops.explicit(control.core, source.core, factors, z.core)
            torch.from_numpy(z.core).sigmoid_()
            loops.well(z.core, np.float32(alpha), slope.core, True)
            loops.wrap(z.images)
            states.append(z)
            if any(context.needs_input_grad):
                kept.append((u, slope.core, control.core, factors))
        context.kept = kept, kernels, diffuse, inside, np.float32(measure / start.numel())
        context.set_materialize_grads(False)
        return tuple(state.tensor() for state in states[1:])

    @staticmethod
    @once_differentiable
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        kept, kernels, diffuse, inside, share = context.kept
        of_u, of_z, of_control, of_force = _Ringed.empty(kept[0][0].tensor(), 4)
        of_u.whole[:] = of_force.whole[:] = 0
        of_kernels, of_affine = np.empty_like(kernels), np.empty((2, len(kept)), np.float32)
        mirrored = kernels[:, ::-1].copy()
        for time, (u, slope, control, factors) in reversed(list(enumerate(kept))):
            if (given := gradients[time]) is not None:
                of_u.pixels += given.numpy()
            saved = slope, control, inside, factors
            results = of_z.core, of_control.core, of_force.core
            of_affine[:, time] = loops.explicit_adjoint(of_u.core, *saved, share, *results)
            loops.correlate(u.whole, of_control.core, inside, u.stride, of_kernels[time])
            loops.wrap(of_z.images)
            loops.wrap(of_control.images)
            of_z.convolve(diffuse, of_u)
            of_control.convolve(mirrored[time], of_u, add=True)
        of_controls = torch.from_numpy(of_kernels).view(-1, 1, 3, 3)
        of_images = of_u.tensor().contiguous(), of_force.tensor().contiguous()
        return *of_images, of_controls, *torch.from_numpy(of_affine), *[None] * 6


def _taps(kernels: Tensor) -> Floats:
    """A row for each 3×3 kernel."""
    return kernels.detach().numpy().reshape(-1, 9).copy()
