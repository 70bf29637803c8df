"""The grid for float32 on a CPU: states laid out for the compiled Winograd loops."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import product
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from pdseg.core.networks import winograd
from pdseg.core.networks.grid import Grid
from pdseg.core.networks.simd import STRIP

T = TypeVar("T")

PATCH_VALUES = 12_000  # channels × pixels in one row of a patch, so that it stays in the cache
THREAD_VALUES = 100_000  # of a state, to be worth waking a thread for


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


class _Plan:
    """The layout of one shape of state, and its division into patches.

    The axes after the first are flattened into one row of pixels, each with a zero at its end.
    That zero is also the padding before the next line, so a kernel's taps are fixed offsets.
    """

    def __init__(self, batch: int, channels: int, rows: int, *rest: int) -> None:
        inside = np.pad(np.ones(rest, np.float32), (0, 1))
        steps = [stride // inside.itemsize for stride in inside.strides]
        pixels, reach = _round_up(inside.size, STRIP), sum(steps)
        pieces = math.ceil(pixels / max(PATCH_VALUES / channels, 4 * reach, 8 * STRIP))
        longest = _round_up(math.ceil(pixels / pieces), STRIP)
        span = _round_up(longest + 2 * reach, STRIP)
        taps = np.array(list(product(range(channels), *[range(3)] * len(rest)))) @ [span, *steps]
        mask = np.pad(inside.ravel(), (0, pixels - inside.size))
        self.layout = winograd.Layout(channels, pixels, longest, reach, span, taps, mask)

        row = channels * pixels
        image = (_round_up(rows, 4) + 1) * row
        margin = _round_up(reach + STRIP, STRIP)  # transforms read this far past a row's ends
        self.origin = margin + row
        self.size = self.origin + batch * image + margin
        self.strides = (image, pixels, row, *steps)
        self.patches = np.array(
            [
                (
                    self.origin + b * image + r * row + x,
                    min(4, rows - r),
                    x,
                    min(longest, pixels - x),
                )
                for b, r, x in product(range(batch), range(0, rows, 4), range(0, pixels, longest))
            ]
        )


_plan = lru_cache(maxsize=16)(_Plan)


class CompiledGrid(Grid):
    """For kernels of size 3. It uses as many threads as PyTorch does."""

    def __init__(self, like: Tensor) -> None:
        super().__init__(like, 3)
        self._plan = _plan(*like.shape)
        threads = min(torch.get_num_threads(), math.ceil(like.numel() / THREAD_VALUES))
        self._shares = np.array_split(self._plan.patches, threads)

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(len(self._shares))  # a lasting one would hang in a fork
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def zeros(self, count: int) -> Sequence[Tensor]:
        # One block from NumPy, which asks for huge pages and so takes few page faults.
        block = np.zeros(count * self._plan.size + 16, np.float32)
        aligned = block[-block.ctypes.data % 64 // block.itemsize :][: count * self._plan.size]
        return [torch.from_numpy(state) for state in aligned.reshape(count, -1)]

    def view(self, state: Tensor) -> Tensor:
        return state[self._plan.origin :].as_strided(self.shape, self._plan.strides)

    def activate(self, source: Tensor, kernel: Tensor, bias: Tensor, out: Tensor) -> None:
        self._convolve(winograd.ACTIVATE, source, kernel, bias.contiguous(), out, out)

    def gate(self, source: Tensor, kernel: Tensor, active: Tensor, out: Tensor) -> None:
        self._convolve(winograd.GATE, source, kernel, active, out, out)

    def advance(
        self, source: Tensor, kernel: Tensor, velocity: Tensor, position: Tensor, out: Tensor
    ) -> None:
        self._convolve(winograd.ADVANCE, source, kernel, velocity, position, out)

    def correlate(self, left: Tensor, right: Tensor, kernel: Tensor) -> Tensor:
        sums = np.sum(self._share(winograd.correlate, left.numpy(), right.numpy()), axis=0)
        rows_first = (winograd.KERNEL.T @ sums.reshape(6, -1)).astype(np.float32)
        return torch.from_numpy(rows_first).view(3, *kernel[:, :, 0].shape).movedim(0, 2)

    def total(self, state: Tensor) -> Tensor:
        # In NumPy, since PyTorch's threads would go on spinning, on the cores that ours need.
        layout = self._plan.layout
        rows = state.numpy()[self._plan.origin :][: self.shape[0] * self._plan.strides[0]]
        sums = np.einsum("rcx->rc", rows.reshape(-1, layout.channels, layout.pixels))
        return torch.from_numpy(sums.sum(0, np.float64).astype(np.float32))

    def _convolve(self, mode: int, source: Tensor, kernel: Tensor, *others: Tensor) -> None:
        rows_first = kernel.movedim(2, 0).numpy().reshape(3, -1)
        transformed = (winograd.KERNEL @ rows_first).astype(np.float32).ravel()
        arrays = [other.numpy() for other in others]
        self._share(winograd.convolve, mode, source.numpy(), transformed, *arrays)

    def _share(self, loop: Callable[..., T], *arguments: object) -> list[T]:
        """Run `loop` on each share of the patches, the first of them in this thread."""
        first, *rest = self._shares
        jobs = [self._pool.submit(loop, share, self._plan.layout, *arguments) for share in rest]
        return [loop(first, self._plan.layout, *arguments), *(job.result() for job in jobs)]
