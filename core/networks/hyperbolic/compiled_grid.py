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

from pdseg.core.networks.hyperbolic import winograd
from pdseg.core.networks.hyperbolic.grid import Grid
from pdseg.core.networks.hyperbolic.simd import LANES

PATCH = 16_000  # values in a row of a patch, so that it stays in the cache
THREADS_FROM = 30_000  # values in a state
_KERNEL = torch.from_numpy(winograd.KERNEL)
_TURN = threading.Lock()  # numba's plainest threading layer aborts if two callers meet in it


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _zeros(*shape: int) -> winograd.Floats:
    """Aligned to a cache line. NumPy asks for huge pages, so one block takes few page faults."""
    size = math.prod(shape)
    block = np.zeros(size + 16, np.float32)
    return block[-block.ctypes.data % 64 // block.itemsize :][:size].reshape(shape)


def _odd_lines(count: int) -> int:
    """Rows so far apart start on a cache line, and do not compete for the same places in it."""
    return _round_up(count, 16) | 16


class _Plan:
    """The layout of one shape of state, and its division into patches.

    Each axis ends in zeros, which are also the padding before the next line or image. So a
    kernel's taps are fixed offsets. The phases lie in reverse, so that one gap between channels
    holds both the row above the first image and the row below the last.
    """

    def __init__(self, batch: int, channels: int, rows: int, *rest: int) -> None:
        padded = (rows // 4 + 1, *(size + 1 for size in rest))
        image, row, *steps = (math.prod(padded[axis:]) for axis in range(len(padded) + 1))
        reach, strip = sum(steps), winograd.STRIP
        strips = math.ceil(((batch - 1) * image + math.ceil(rows / 4) * row) / strip)
        longest = max(PATCH // channels, 6 * reach, 4 * strip)
        patches = min(_round_up(math.ceil(strips * strip / longest), 2), strips)
        self.ends = np.arange(patches + 1) * strips // patches * strip
        span = _odd_lines(math.ceil(strips / patches) * strip + 2 * reach)
        taps = np.array(list(product(range(channels), *[range(3)] * len(rest)))) @ [span, *steps]

        phase, self.gap = _odd_lines(strips * strip + reach), _odd_lines(row + reach + strip)
        origin, pitch = self.gap + 3 * phase, self.gap + 4 * phase
        self.strides = (image, pitch, row, *steps)
        inside = torch.from_numpy(_zeros(self.gap + pitch))
        for i in range(4):
            shape = (batch, 1, len(range(i, rows, 4)), *rest)
            inside.as_strided(shape, self.strides, origin - i * phase).fill_(1)
        self.layout = winograd.Layout(
            channels, origin, pitch, -phase, row, reach, span, taps, inside.numpy()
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
        self._layout = layout = self._plan.layout
        self._scratch = _zeros(self._threads, 6 * (layout.channels + winograd.BLOCK) * layout.span)

    def states(self, count: int) -> Sequence[Tensor]:
        size = self._plan.gap + self._layout.channels * self._layout.pitch
        return [torch.from_numpy(state) for state in _zeros(count, size)]

    def write(self, values: Tensor, out: Tensor) -> None:
        for plain, own in self._phases(values, out):
            own.copy_(plain)

    def read(self, state: Tensor) -> Tensor:
        values = torch.from_numpy(np.empty(self.shape, np.float32))  # on huge pages too
        for plain, own in self._phases(values, state):
            plain.copy_(own)
        return values

    def totals(self, state: Tensor) -> Tensor:
        return state[self._plan.gap :].view(self._layout.channels, -1).sum(1)

    def kernels(self, stack: Tensor) -> Tensor:
        rows_first = stack.movedim(3, 1).reshape(len(stack), 3, -1)
        return (_KERNEL @ rows_first.double()).float().flatten(1)

    def activate(self, source: Tensor, kernel: Tensor, bias: Tensor, out: Tensor) -> None:
        self._convolve(winograd.ACTIVATE, 0, source, kernel, bias.contiguous(), out, out, out)

    def advance(
        self, source: Tensor, kernel: Tensor, velocity: Tensor, position: Tensor, out: Tensor
    ) -> None:
        self._convolve(winograd.ADVANCE, 0, source, kernel, velocity, position, out, out)

    def gate(self, source: Tensor, kernel: Tensor, active: Tensor, out: Tensor) -> Tensor:
        return self._learn(winograd.GATE, source, kernel, active, out, out, active)

    def pull(
        self, source: Tensor, kernel: Tensor, velocity: Tensor, position: Tensor, left: Tensor
    ) -> Tensor:
        return self._learn(winograd.ADVANCE, source, kernel, velocity, position, position, left)

    def _phases(self, values: Tensor, state: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Every fourth row of (batch, channel, *spatial), and where it lies in a state."""
        for i in range(4):
            plain, own = values[:, :, i::4], state[self._layout.origin + i * self._layout.phase :]
            yield plain, own.as_strided(plain.shape, self._plan.strides)

    def _learn(self, mode: int, source: Tensor, kernel: Tensor, *others: Tensor) -> Tensor:
        sums = self._convolve(mode, len(kernel) + LANES, source, kernel, *others)
        rows = (_KERNEL.T @ torch.from_numpy(sums[:, :-LANES].sum(0)).view(6, -1)).float()
        _, channels, *spatial = self.shape
        # From (first tap, in, any middle tap, out, last tap).
        return rows.view(3, channels, *[3] * (len(spatial) - 2), channels, 3).movedim(
            (-2, 1), (0, 1)
        )

    def _convolve(self, mode: int, count: int, *tensors: Tensor) -> winograd.Doubles:
        """`winograd.convolve`, which fills `count` sums for each thread."""
        sums, arrays = np.zeros((self._threads, count)), (tensor.numpy() for tensor in tensors)
        arguments: Any = (self._plan.ends, self._scratch, sums, self._layout, mode, *arrays)
        if self._threads == 1:
            winograd.convolve.py_func(*arguments)  # starts no threads: safe in a forked process
        else:
            with _numba_threads(self._threads):
                winograd.convolve(*arguments)
        return sums
