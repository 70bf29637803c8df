"""The hyperbolic recursion and its adjoint, for any grid."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pdseg.core.networks.grid import Grid


def _transposed(kernels: Tensor) -> Tensor:
    """Each layer's Kᵀ, as the kernel of an ordinary convolution."""
    return kernels.transpose(1, 2).flip(list(range(3, kernels.ndim)))


class Leapfrog(torch.autograd.Function):
    """The last state of the recursion, from the first.

    It is written with the velocity v_j = y_j − y_{j−1}, which rounds far less when run backwards:

        a_j = relu(K_j y_{j−1} + b_j),   v_j = v_{j−1} − h² K_jᵀ a_j,   y_j = y_{j−1} + v_j.

    With `store`, every y and a is kept for the backward pass. Without, only the last y and v are.
    """

    @staticmethod
    def forward(
        ctx: Any, first: Tensor, kernels: Tensor, biases: Tensor, h: float, grid: Grid, store: bool
    ) -> Tensor:
        layers = len(kernels)
        if store:
            velocity, *block = grid.zeros(2 * layers + 2)
            states, actives = block[layers:], block[:layers]
        else:
            velocity, state = grid.zeros(2)
            states, actives = [state] * (layers + 1), [*grid.zeros(1)] * layers
        forces = -(h**2) * _transposed(kernels)
        grid.view(states[0]).copy_(first)
        with torch.autocast(first.device.type, enabled=False):
            for j in range(layers):
                grid.activate(states[j], kernels[j], biases[j], out=actives[j])
                grid.advance(actives[j], forces[j], velocity, states[j], out=states[j + 1])
        ctx.h, ctx.grid, ctx.store = h, grid, store
        kept = (*states[:-1], *actives) if store else (states[-1], velocity)
        ctx.save_for_backward(kernels, biases, *kept)
        return grid.view(states[-1]).clone(memory_format=torch.contiguous_format)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """The multipliers p of y and q of v follow a leapfrog of their own, from p = q."""
        kernels, biases, *kept = ctx.saved_tensors
        grid, h2, layers = ctx.grid, ctx.h**2, len(kernels)
        if not ctx.store:
            state, active, retreat = grid.zeros(3)
            torch.sub(*kept, out=state)
            torch.neg(kept[1], out=retreat)
        p, q, inner = grid.zeros(3)
        grid.view(p).copy_(gradient)
        q.copy_(p)
        transposed = _transposed(kernels)
        pixel_axes = [0, *range(2, gradient.ndim)]
        d_kernels, d_biases = torch.empty_like(kernels), torch.empty_like(biases)
        with torch.autocast(gradient.device.type, enabled=False):
            for j in reversed(range(layers)):
                kernel = kernels[j]
                if ctx.store:
                    state, active = kept[j], kept[layers + j]
                else:
                    grid.activate(state, kernel, biases[j], out=active)
                grid.gate(q, -h2 * kernel, active, out=inner)
                direct = grid.correlate(inner, state, kernel)
                torch.sub(direct, grid.correlate(active, q, kernel), alpha=h2, out=d_kernels[j])
                d_biases[j] = grid.view(inner).sum(pixel_axes)
                if j or ctx.needs_input_grad[0]:
                    grid.advance(inner, transposed[j], p, q, out=q)
                if j and not ctx.store:
                    grid.advance(active, -h2 * transposed[j], retreat, state, out=state)
        return grid.view(p) if ctx.needs_input_grad[0] else None, d_kernels, d_biases, *[None] * 3
