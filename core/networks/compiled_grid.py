"""The grid for float32 on a CPU: states laid out for the compiled Winograd loops."""

import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from pdseg.core.networks import winograd
from pdseg.core.networks.grid import Grid
from pdseg.core.networks.simd import STRIP

PATCH = 600  # pixels in a row of a patch, so that it stays in the cache
THREADS_FROM = 30_000  # values in a state
_TURN = threading.Lock()  # numba's plainest threading layer aborts if two callers meet in it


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


@contextmanager
def _numba_threads(count: int) -> Iterator[None]:
    """Run numba on `count` threads, and leave both libraries as they were."""
    with _TURN:
        ours = torch.get_num_threads()
        before = numba.get_num_threads()
        if torch.get_num_threads() != ours:  # numba's first start resets the OpenMP they share
            torch.set_num_threads(ours)
        most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        numba.set_num_threads(min(count, most))
        try:
            yield
        finally:
            numba.set_num_threads(before)


class CompiledGrid(Grid):
    """For kernels of size 3. It uses as many threads as PyTorch does.

    On macOS it uses one, since a second OpenMP beside PyTorch's can crash the process there.
    """

    def __init__(self, like: Tensor) -> None:
        super().__init__(like, 3)
        self._plan = _plan(*like.shape)
        shared = like.numel() >= THREADS_FROM and sys.platform != "darwin"
        self._threads = torch.get_num_threads() if shared else 1
        self._cuts = np.arange(self._threads + 1) * len(self._plan.patches) // self._threads
        layout = self._plan.layout
        self._scratch = _zeros(self._threads, 2, 6 * layout.channels * layout.span)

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
        sums = np.zeros((self._threads, 2 * kernel.numel()))
        self._run(winograd.correlate, sums, left.numpy(), right.numpy())
        rows_first = (winograd.KERNEL.T @ sums.sum(0).reshape(6, -1)).astype(np.float32)
        return torch.from_numpy(rows_first).view(3, *kernel[:, :, 0].shape).movedim(0, 2)

    def _convolve(self, mode: int, source: Tensor, kernel: Tensor, *others: Tensor) -> None:
        rows_first = kernel.movedim(2, 0).numpy().reshape(3, -1)
        transformed = (winograd.KERNEL @ rows_first).astype(np.float32).ravel()
        arrays = (other.numpy() for other in others)
        self._run(winograd.convolve, mode, source.numpy(), transformed, *arrays)

    def _run(self, loop: Any, *arguments: object) -> None:
        arguments = (self._plan.patches, self._cuts, self._scratch, self._plan.layout, *arguments)
        if self._threads == 1:
            loop.py_func(*arguments)  # starts no threads, so it is safe in a forked process
        else:
            with _numba_threads(self._threads):
                loop(*arguments)
