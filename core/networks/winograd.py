"""Compiled loops for 3×3 and 3×3×3 convolutions, by Winograd's F(4, 3) along the first axis.

Four rows of output come from six products instead of twelve: with d six rows of input and g the
kernel's three, they are OUTPUTᵀ [(KERNEL g) ⊙ (INPUT d)]. Each ⊙ is an ordinary convolution over
the remaining axes and the channels. Vectors run along pixels, so any channel count is efficient.

A unit of work is a patch: four rows and a stretch of pixels, small enough to stay in the cache.
It is given as (its start in the state, rows in the image, its first pixel, pixels). `scratch` is
two flat arrays of (6, channel, span) for each thread.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from pdseg.core.networks.simd import LANES, STRIP, combine_block, dot_block

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]
Start = tuple[Floats, int]

ACTIVATE, GATE, ADVANCE = range(3)


def _compiled(loop: Callable[..., None]) -> Callable[..., None]:
    """The loops allocate nothing, so they do without reference counts, which stall stores."""
    return njit(loop, nogil=True, cache=True, _nrt=False)  # type: ignore[call-overload, no-any-return]


def _transforms() -> tuple[Floats, Doubles, Floats]:
    """Evaluation and interpolation at five points and infinity. These points round little."""
    points = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])
    kernel, output, product = (
        np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (3, 4, 6)
    )
    basis = np.linalg.inv(product).T
    leading = np.append(basis[:5, 4], 1)[:, None]  # without it, INPUT is exact in float32
    return (basis / leading).astype(np.float32), kernel * leading, output.astype(np.float32)


INPUT, KERNEL, OUTPUT = _transforms()
_INPUT, _OUTPUT, _OUTPUT_T = INPUT.ravel(), OUTPUT.ravel(), OUTPUT.T.ravel()
_combine1, _combine3, _combine4 = (combine_block(rows) for rows in (1, 3, 4))
_dot1, _dot3, _dot4 = (dot_block(rows) for rows in (1, 3, 4))


class Layout(NamedTuple):
    """Where things lie in a flat state, which is (batch, row, channel, pixel) amid zeros."""

    channels: int
    pixels: int  # from one channel to the next
    reach: int  # how far the kernel looks to each side, in pixels of a row
    span: int  # the longest patch and its reach, in whole strips
    taps: Indices  # where each term of the kernel lies in a (channel, span) array
    rows: Indices  # where six rows of a state start
    planes: Indices  # where the six parts of a (6, channel, span) array start
    inside: Floats  # by pixel: 1 in the image, 0 in the padding


@_compiled
def _combine(
    out: Start, stride: int, weights: Start, rows: int, source: Start, offsets: Indices, count: int
) -> None:
    """`combine_block` for any number of rows, and `count` pixels rounded up to whole strips."""
    terms = len(offsets)
    for x in range(0, count, STRIP):
        row = 0
        while row < rows:
            target = (out[0], out[1] + row * stride + x)
            factors = (weights[0], weights[1] + row * terms)
            block = (target, stride, factors, (source[0], source[1] + x), (offsets, 0), terms)
            if (rows - row) % 4 == 0:
                _combine4(*block)
                row += 4
            elif rows - row >= 3:
                _combine3(*block)
                row += 3
            else:
                _combine1(*block)
                row += 1


@_compiled
def _spread(
    out: Floats, matrix: Floats, source: Floats, start: int, count: int, layout: Layout
) -> None:
    """Multiply rows of a state by a matrix with six rows, into a (6, channel, span) array."""
    channels, span, rows = layout.channels, layout.span, layout.rows[: len(matrix) // 6]
    for c in range(channels):
        origin = (source, start + c * layout.pixels)
        _combine((out, c * span), channels * span, (matrix, 0), 6, origin, rows, count)


@_compiled
def _convolve(
    patches: Indices,
    scratch: Floats,
    layout: Layout,
    mode: int,
    source: Floats,
    kernel: Floats,
    first: Floats,
    second: Floats,
    out: Floats,
) -> None:
    """Convolve `source` with a transformed kernel, and use the result r as `mode` says.

    ACTIVATE: out = relu(r + first), where `first` is the bias.
    GATE: out = r where first > 0, and 0 elsewhere.
    ADVANCE: first += r, and then out = second + first.
    """
    channels, pixels, reach, span, taps, _, planes, inside = layout
    spread, products, zero = scratch[0], scratch[1], np.float32(0)
    for patch in range(len(patches)):
        start, rows, pixel, count = patches[patch]
        above = start - channels * pixels - reach
        _spread(spread, _INPUT, source, above, count + 2 * reach, layout)
        for t in range(6):
            weights, values = (kernel, t * channels * len(taps)), (spread, planes[t])
            _combine((products, planes[t]), span, weights, channels, values, taps, count)
        mask = inside[pixel:]
        for c in range(channels):
            _combine((spread, 0), span, (_OUTPUT_T, 0), 4, (products, c * span), planes, count)
            for row in range(rows):
                at = start + (row * channels + c) * pixels
                result, target = spread[row * span :], out[at:]
                if mode == ACTIVATE:
                    bias = first[c]
                    for x in range(count):
                        value = result[x] + bias
                        target[x] = zero if (value < 0) | (mask[x] == 0) else value
                elif mode == GATE:
                    gate = first[at:]
                    for x in range(count):
                        value = result[x]
                        target[x] = value if gate[x] > 0 else zero
                else:
                    velocity, position = first[at:], second[at:]
                    for x in range(count):
                        value = velocity[x] + result[x]
                        velocity[x] = value = value if mask[x] else zero
                        result[x] = position[x] + value
                    for x in range(count):  # apart, or `out` being `second` would stop vectorising
                        target[x] = result[x]


@_compiled
def _correlate(
    patches: Indices, scratch: Floats, layout: Layout, left: Floats, right: Floats, sums: Doubles
) -> None:
    """Add to `sums` the gradient of ⟨left, kernel ⋆ right⟩ in the transformed kernel."""
    channels, pixels, reach, span, taps = layout[:5]
    lefts, rights, terms = scratch[0], scratch[1], len(taps)
    for patch in range(len(patches)):
        start, _, _, count = patches[patch]
        _spread(lefts, _OUTPUT, left, start, count, layout)
        _spread(rights, _INPUT, right, start - channels * pixels - reach, count + 2 * reach, layout)
        vectors = count // LANES
        for t in range(0, 6 * channels, channels):
            row = 0
            while row < channels:
                rest = channels - row
                rows = 4 if rest % 4 == 0 else 3 if rest >= 3 else 1
                for k in range(0, terms, 3):
                    target, factors = (sums, (t + row) * terms + k), (lefts, (t + row) * span)
                    block = (target, terms, factors, span, (rights, t * span + taps[k]), vectors)
                    if rows == 4:
                        _dot4(*block)
                    elif rows == 3:
                        _dot3(*block)
                    else:
                        _dot1(*block)
                row += rows


@njit(nogil=True, cache=True, parallel=True)
def convolve(
    patches: Indices, cuts: Indices, scratch: Floats, layout: Layout, mode: int, *arrays: Floats
) -> None:
    """`_convolve`, with a thread for each share of the patches between two `cuts`."""
    source, kernel, first, second, out = arrays
    for i in prange(len(scratch)):
        share = patches[cuts[i] : cuts[i + 1]]
        _convolve(share, scratch[i], layout, mode, source, kernel, first, second, out)


@njit(nogil=True, cache=True, parallel=True)
def correlate(
    patches: Indices, cuts: Indices, scratch: Floats, layout: Layout, sums: Doubles, *arrays: Floats
) -> None:
    """`_correlate` likewise. Each share has its own sums, so their order is fixed."""
    left, right = arrays
    for i in prange(len(scratch)):
        _correlate(patches[cuts[i] : cuts[i + 1]], scratch[i], layout, left, right, sums[i])
