"""Compiled loops for 3×3 and 3×3×3 convolutions, by Winograd's F(4, 3) along the first axis.

Four rows of output come from six products instead of twelve: with d six rows of input and g the
kernel's three, they are OUTPUTᵀ [(KERNEL g) ⊙ (INPUT d)]. Each ⊙ is an ordinary convolution over
the remaining axes and the channels. Vectors run along pixels, so any channel count is efficient.

A state is (channel, phase, pixel) amid zeros. Phase i holds rows i, i + 4, … of all images end to
end, so any length of row is efficient too. A unit of work is a patch: a stretch of pixels that is
short enough to stay in the cache.
"""

from functools import reduce
from itertools import product
from operator import add
from typing import NamedTuple

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from pdseg.core.networks.hyperbolic.simd import LANES, REGISTERS, Value, cases, routine, steps

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]

ACTIVATE, GATE, ADVANCE = 1, 2, 3
# It takes this many channels of three vectors of sums to occupy a processor's multipliers.
BLOCK, STRIP = REGISTERS // 4, 3 * LANES


def _transforms() -> tuple[Doubles, Doubles, Doubles]:
    """Evaluation and interpolation at five points and infinity. These points round little."""
    points = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])
    kernel, output, both = (
        np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (3, 4, 6)
    )
    basis = np.linalg.inv(both).T
    leading = np.append(basis[:5, 4], 1)[:, None]  # without it, INPUT is exact in float32
    return (basis / leading).round(12), kernel * leading, output


INPUT, KERNEL, OUTPUT = _transforms()


class Layout(NamedTuple):
    """Where things lie, in pixels."""

    channels: int
    origin: int  # of a state's first channel and phase
    pitch: int  # from one channel of a state to the next
    phase: int  # from one phase to the next
    row: int  # from a row to the fourth after it
    reach: int  # how far the kernel looks to each side, along the pixels
    span: int  # from one channel of a patch to the next
    taps: Indices  # where each term of the kernel lies in a patch's (channel, span)
    inside: Floats  # a state of one channel: 1 in an image, 0 in the padding


def _times(matrix: Doubles, vectors: list[Value]) -> list[Value]:
    """Zeros in the matrix are skipped, so no NaN passes from one image to the next."""
    return [
        reduce(add, (v * float(factor) for factor, v in zip(row, vectors, strict=True) if factor))
        for row in matrix
    ]


@routine
def _spread_input(
    out: Value, part: Value, state: Value, phase: Value, row: Value, count: Value
) -> None:
    """INPUT times four rows of a state and the two beside them, which gives six parts."""
    rows = [state + phase * i for i in range(4)]
    rows = [rows[3] + row * -1, *rows, rows[0] + row]
    for x in steps(count, LANES):
        for t, vector in enumerate(_times(INPUT, [each[x] for each in rows])):
            out[part * t + x] = vector


@routine
def _spread_output(out: Value, part: Value, state: Value, phase: Value, count: Value) -> None:
    for x in steps(count, LANES):
        for t, vector in enumerate(_times(OUTPUT, [state[phase * i + x] for i in range(4)])):
            out[part * t + x] = vector


@routine
def _multiply(
    out: Value,
    source: Value,
    kernel: Value,
    taps: Value,
    terms: Value,
    channels: Value,
    span: Value,
    count: Value,
) -> None:
    """out[c·span + x] = Σ_k kernel[c·terms + k] · source[taps[k] + x]."""
    for block in cases(channels, BLOCK):
        for x in steps(count, STRIP):
            sums = {cell: out.new_sum() for cell in product(range(block), range(3))}
            for k in steps(terms):
                vectors = [source[taps.item(k) + x + i * LANES] for i in range(3)]
                for (c, i), total in sums.items():
                    total[0] += kernel.item(terms * c + k) * vectors[i]
            for (c, i), total in sums.items():
                out[span * c + x + i * LANES] = total[0]


@routine
def _correlate(
    left: Value,
    source: Value,
    out: Value,
    taps: Value,
    terms: Value,
    channels: Value,
    span: Value,
    count: Value,
    stride: Value,
) -> None:
    """out[k·stride + 3c + i] += Σ_x left[c·span + x] · source[taps[k] + i + x], for k = 0, 3, …"""
    for block in cases(channels, BLOCK):
        for k in steps(terms, 3):
            sums = {cell: left.new_sum() for cell in product(range(block), range(3))}
            right = source + taps.item(k)
            for x in steps(count, LANES):
                vectors = [right[x + i] for i in range(3)]
                for (c, i), total in sums.items():
                    total[0] += left[span * c + x] * vectors[i]
            (out + stride * k).add_totals([total[0] for total in sums.values()])


@routine
def _finish(
    mode: Value,
    parts: Value,
    part: Value,
    first: Value,
    second: Value,
    out: Value,
    inside: Value,
    phase: Value,
    count: Value,
) -> None:
    """OUTPUTᵀ times six parts gives four rows of one channel, to use as `convolve` says."""
    for case in cases(mode, ADVANCE):
        for x in steps(count, LANES):
            results = _times(OUTPUT.T, [parts[part * t + x] for t in range(6)])
            for i, result in enumerate(results):
                at = phase * i + x
                if case == ACTIVATE:
                    value = result + first.item(0)
                    out[at] = value.where_positive(value).where_positive(inside[at])
                elif case == GATE:
                    out[at] = result.where_positive(first[at])
                else:
                    first[at] = value = (first[at] + result).where_positive(inside[at])
                    out[at] = second[at] + value


@njit(nogil=True, cache=True, _nrt=False)  # type: ignore[call-overload, untyped-decorator]
def _convolve(
    ends: Indices, scratch: Floats, sums: Doubles, layout: Layout, mode: int, *arrays: Floats
) -> None:
    """The patches between `ends`. It allocates nothing, so it does without reference counts."""
    channels, origin, pitch, phase, row, reach, span, taps, inside = layout
    source, kernel, first, second, out, left = arrays
    terms, whole, part = len(taps), channels * span, BLOCK * span
    parts, blocks = 6 * whole, -(-channels // BLOCK)  # the scratch is (6, whole), then (6, part)
    for patch in range(len(ends) - 1):
        start, count = origin + ends[patch], ends[patch + 1] - ends[patch]
        for c in range(channels):
            rows = (source, start + c * pitch - reach)
            _spread_input((scratch, c * span), whole, rows, phase, row, count + 2 * reach)
        for block in range(blocks):
            low, high = block * channels // blocks, (block + 1) * channels // blocks
            shape = (taps, 0), terms, high - low, span, count
            if len(sums):
                for c in range(low, high):
                    rows = (left, start + c * pitch)
                    _spread_output((scratch, parts + (c - low) * span), part, rows, phase, count)
            for t in range(6):
                spread, own = (scratch, t * whole), (scratch, parts + t * part)
                if len(sums):
                    totals = (sums, t * channels * terms + 3 * low)
                    _correlate(own, spread, totals, *shape, channels)
                _multiply(own, spread, (kernel, (t * channels + low) * terms), *shape)
            for c in range(low, high):
                at, own = start + c * pitch, (scratch, parts + (c - low) * span)
                states = (first, c if mode == ACTIVATE else at), (second, at), (out, at)
                _finish(mode, own, part, *states, (inside, start), phase, count)


@njit(nogil=True, cache=True, parallel=True)
def convolve(
    ends: Indices, scratch: Floats, sums: Doubles, layout: Layout, mode: int, *arrays: Floats
) -> None:
    """Convolve `source` with a transformed `kernel`, and use the result r as `mode` says.

    ACTIVATE: out = relu(r + first), where `first` is the bias.
    GATE: out = r where first > 0, and 0 elsewhere.
    ADVANCE: first += r, and then out = second + first.

    Unless `sums` is empty, the gradient of ⟨left, r⟩ in the kernel is added to it. Each thread has
    its own row of `scratch` and of `sums`, so the order of the additions is fixed.
    """
    source, kernel, first, second, out, left = arrays
    patches, threads = len(ends) - 1, len(scratch)
    for i in prange(threads):
        share = ends[i * patches // threads : (i + 1) * patches // threads + 1]
        _convolve(
            share, scratch[i], sums[i], layout, mode, source, kernel, first, second, out, left
        )
