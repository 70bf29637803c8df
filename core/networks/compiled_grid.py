"""The grid for float32 on a CPU: states laid out for the compiled Winograd loops."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import product
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pdseg.core.networks import winograd
from pdseg.core.networks.grid import Grid
from pdseg.core.networks.simd import STRIP

PATCH = 600  # pixels in a row of a patch, so that it stays in the cache
THREAD_VALUES = 250_000  # of a state, to be worth a thread while PyTorch's own are still spinning


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _zeros(*shape: int) -> winograd.Floats:
    """Aligned to a cache line. NumPy asks for huge pages, so one block takes few page faults."""
    size = math.prod(shape)
    block = np.zeros(size + 16, np.float32)
    return block[-block.ctypes.data % 64 // block.itemsize :][:size].reshape(shape)


class _Plan:
    """The layout of one shape of state, and its division into patches.

    The axes after the first are flattened into one row of pixels, each with a zero at its end.
    That zero is also the padding before the next line, so a kernel's taps are fixed offsets.
    """

    def __init__(self, batch: int, channels: int, rows: int, *rest: int) -> None:
        inside = np.pad(np.ones(rest, np.float32), (0, 1))
        steps = [stride // inside.itemsize for stride in inside.strides]
        pixels, reach = _round_up(inside.size, STRIP), sum(steps)
        pieces = math.ceil(pixels / max(PATCH, 6 * reach))
        longest = _round_up(math.ceil(pixels / pieces), STRIP)
        span = _round_up(longest + 2 * reach, STRIP)
        taps = np.array(list(product(range(channels), *[range(3)] * len(rest)))) @ [span, *steps]
        mask = np.pad(inside.ravel(), (0, pixels - inside.size))
        row = channels * pixels
        starts = np.arange(6) * row, np.arange(6) * channels * span
        self.layout = winograd.Layout(channels, pixels, reach, span, taps, *starts, mask)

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
    """For kernels of size 3. It uses up to as many threads as PyTorch does.

    They are Python's. Starting numba's parallel runtime would change PyTorch's thread count.
    """

    def __init__(self, like: Tensor) -> None:
        super().__init__(like, 3)
        self._plan = _plan(*like.shape)
        threads = min(torch.get_num_threads(), math.ceil(like.numel() / THREAD_VALUES))
        self._shares = np.array_split(self._plan.patches, threads)

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(len(self._shares))  # a lasting one would hang in a fork
        layout = self._plan.layout
        self._scratch = _zeros(len(self._shares), 2, 6 * layout.channels * layout.span)
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        del self._scratch

    def zeros(self, count: int) -> Sequence[Tensor]:
        return [torch.from_numpy(state) for state in _zeros(count, self._plan.size)]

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
        sums = np.zeros((len(self._shares), 2 * kernel.numel()))
        self._run(winograd.correlate, [(left.numpy(), right.numpy(), own) for own in sums])
        rows_first = (winograd.KERNEL.T @ sums.sum(0).reshape(6, -1)).astype(np.float32)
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
        arguments = (mode, source.numpy(), transformed, *(other.numpy() for other in others))
        self._run(winograd.convolve, [arguments] * len(self._shares))

    def _run(self, loop: Callable[..., None], arguments: Sequence[tuple[object, ...]]) -> None:
        """Run `loop` on each share of the patches, the first of them in this thread."""
        first, *rest = (
            partial(loop, share, scratch, self._plan.layout, *own)
            for share, scratch, own in zip(self._shares, self._scratch, arguments, strict=True)
        )
        jobs = [self._pool.submit(call) for call in rest]
        first()
        for job in jobs:
            job.result()
