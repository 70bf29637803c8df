"""The hyperbolic recursion and its adjoint, for any grid."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pdseg.core.networks.hyperbolic.grid import Grid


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
            velocity, *block = grid.states(2 * layers + 2)
            states, actives = block[layers:], block[:layers]
        else:
            velocity, state = grid.states(2)  # one block, kept whole for the backward pass
            states, actives = [state] * (layers + 1), [*grid.states(1)] * layers
        grid.write(first, out=states[0])
        velocity.zero_()
        with torch.autocast(first.device.type, enabled=False):
            kernels, forces = grid.kernels(kernels), grid.kernels(-(h**2) * _transposed(kernels))
            for j, (kernel, force, bias) in enumerate(zip(kernels, forces, biases, strict=True)):
                grid.activate(states[j], kernel, bias, out=actives[j])
                grid.advance(actives[j], force, velocity, states[j], out=states[j + 1])
        ctx.h, ctx.grid, ctx.store = h, grid, store
        kept = (*states[:-1], *actives) if store else (states[-1], velocity)
        ctx.save_for_backward(kernels, forces, biases, *kept)
        return grid.read(states[-1])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """The multipliers p of y and q of v follow a leapfrog of their own, from p = q.

        A layer's K acts twice, as itself and in the force −h² Kᵀ, so its gradient has two parts.
        """
        kernels, forces, biases, *kept = ctx.saved_tensors
        grid, layers = ctx.grid, len(kernels)
        if not ctx.store:
            state, active, retreat = grid.states(3)
            torch.sub(*kept, out=state)
            torch.neg(kept[1], out=retreat)
        p, q, inner = grid.states(3)
        grid.write(gradient, out=p)
        q.copy_(p)
        parts = []
        with torch.autocast(gradient.device.type, enabled=False):
            for j in reversed(range(layers)):
                kernel, force = kernels[j], forces[j]
                if ctx.store:
                    state, active = kept[j], kept[layers + j]
                else:
                    grid.activate(state, kernel, biases[j], out=active)
                outer = grid.gate(q, kernel, active, out=inner)
                parts.append((outer, grid.pull(inner, force, p, q, state), grid.totals(inner)))
                if j and not ctx.store:
                    grid.advance(active, force, retreat, state, out=state)
            outers, inners, totals = map(torch.stack, zip(*parts[::-1], strict=True))
        d_first = grid.read(p) if ctx.needs_input_grad[0] else None
        d_kernels = (outers + _transposed(inners)).contiguous()  # or each layer's would be copied
        return d_first, d_kernels.mul_(-(ctx.h**2)), totals.mul_(-(ctx.h**2)), None, None, None
