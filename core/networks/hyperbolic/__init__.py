"""The reversible hyperbolic network."""

import math

import torch
from torch import Tensor, nn

from pdseg.core.errors import InputError
from pdseg.core.memory import fits
from pdseg.core.networks.checks import check_counts, check_kernel
from pdseg.core.networks.ends import Ends
from pdseg.core.networks.hyperbolic.grid import Grid
from pdseg.core.networks.hyperbolic.leapfrog import Leapfrog

COMPILED_FROM = 2**14  # values in a state; smaller ones do not repay loading numba


class Hyperbolic(nn.Module):
    """y_j = 2 y_{j−1} − y_{j−2} − h² K_jᵀ relu(K_j y_{j−1} + b_j), from two equal first states.

    `step` is h, and `ends` is described in `Ends`. The recursion can be run backwards, so the
    backward pass can rebuild the states instead of storing them, and memory then does not grow
    with depth. `rebuild=None` does so when they would not fit; see `memory.fits`.
    The recursion runs in the parameters' precision, whatever autocast is on.

    >>> Hyperbolic(3, classes=2)(torch.zeros(1, 3, 37, 53)).shape
    torch.Size([1, 2, 37, 53])
    """

    def __init__(
        self,
        in_channels: int,
        classes: int,
        dims: int = 2,
        width: int = 16,
        layers: int = 6,
        step: float = 0.2,
        kernel_size: int = 3,
        ends: str = "learned",
        rebuild: bool | None = None,
    ) -> None:
        super().__init__()
        check_counts(layers=layers)
        check_kernel(dims, kernel_size)
        if not 0 < step < math.inf:
            raise InputError(f"network step is {step}; give a positive number, such as 0.2")
        self.ends = Ends(ends, in_channels, classes, dims, width, channels_last=False)
        self.step, self.rebuild = step, rebuild
        self.halo = layers * (kernel_size - 1)
        width = self.ends.width
        glorot = math.sqrt(3 / (width * kernel_size**dims))
        kernels = torch.empty(layers, width, width, *[kernel_size] * dims)
        self.kernels = nn.ParameterList(k.clone() for k in kernels.uniform_(-glorot, glorot))
        self.biases = nn.ParameterList(torch.zeros(width) for _ in range(layers))

    def forward(self, x: Tensor) -> Tensor:
        kernels, biases = torch.stack([*self.kernels]), torch.stack([*self.biases])
        first = self.ends.state(x).to(kernels.dtype)
        inputs = (first, kernels, biases)
        learning = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
        store = learning and not self._rebuilds(first)
        last = Leapfrog.apply(*inputs, self.step, self._grid(first), store)  # type: ignore[no-untyped-call]
        return self.ends.logits(last)

    def _rebuilds(self, state: Tensor) -> bool:
        if self.rebuild is not None:
            return self.rebuild
        stored, working = 2 * len(self.kernels), 8
        return not fits((stored + working) * state.nbytes, state.device)

    def _grid(self, state: Tensor) -> Grid:
        size = self.kernels[0].shape[-1]
        if size == 3 and state.is_cpu and state.dtype == torch.float32 and _pays(*state.shape):
            from pdseg.core.networks.hyperbolic.compiled_grid import CompiledGrid  # slow import

            return CompiledGrid(state)
        return Grid(state, size)


def _pays(batch: int, channels: int, rows: int, *rest: int) -> bool:
    """Whether the compiled loops beat PyTorch's, though they also work on padding and kernels."""
    pixels = batch * rows * math.prod(rest)
    groups = (batch - 1) * (rows // 4 + 1) + math.ceil(rows / 4)
    work = 4 * groups * math.prod(size + 1 for size in rest) + 2 * channels
    # PyTorch's vectors run along channels, and it has no fast code for a lone small volume.
    lead = 3 if channels < 16 or (batch == 1 and len(rest) == 2) else 1.35
    return pixels * channels >= COMPILED_FROM and work <= lead * pixels


COMPONENT = Hyperbolic
