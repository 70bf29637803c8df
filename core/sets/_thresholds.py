"""Compiled searches for the threshold of an ℓ1 ball and of a weighted sum."""

import numpy as np

from pdseg.core.sets._compiling import BLOCK, STEPS, Array, compiled, newton, summing


@compiled
def _block(values: Array, start: int) -> Array:
    """The entries from `start` on. An array that ends before it holds one block of a constant."""
    return values[start:] if start < values.size else values


@summing
def _shrunk_sum(y: Array, weights: Array, threshold: float) -> tuple[float, float]:
    zero, level = y.dtype.type(0), y.dtype.type(threshold)
    total = slope = 0.0
    for start in range(0, y.size, BLOCK):
        values, scales = y[start : start + BLOCK], _block(weights, start)
        part = steep = zero
        for i in range(values.size):
            scale = scales[i]
            left = abs(values[i]) - level * scale
            scale = scale if left > zero else zero
            part += scale * left
            steep += scale * scale
        total += part
        slope += steep
    return total, slope


@compiled
def shrink(rows: Array, weights: Array, radius: float, thresholds: Array, out: Array) -> None:
    """Project each row on Σ weights·|x| ≤ radius. Starts from `thresholds` and updates them."""
    precision = 2 * np.finfo(rows.dtype).eps
    for row in range(len(rows)):
        y, scales, threshold, before = rows[row], weights[row % len(weights)], thresholds[row], 0.0
        for _ in range(STEPS):
            total, slope = _shrunk_sum(y, scales, threshold)
            if abs(total - radius) <= precision * total or (threshold == 0 and total <= radius):
                break
            guess = max(0.0, threshold + (total - radius) / slope) if slope > 0 else 0.0
            doubt = abs((guess - threshold) * (slope - before))  # it is exact if nothing bends
            threshold, before = guess, slope
            if doubt <= precision * threshold * slope and slope > 0:
                break
        thresholds[row], level = threshold, y.dtype.type(threshold)
        for start in range(0, y.size, BLOCK):
            values, reach, x = y[start : start + BLOCK], _block(scales, start), out[row, start:]
            for i in range(values.size):
                x[i] = values[i] - min(max(values[i], -level * reach[i]), level * reach[i])


@summing
def _shifted_sum(
    y: Array, weights: Array, lower: Array, upper: Array, shift: float, out: Array
) -> tuple[float, float, float]:
    zero, level = y.dtype.type(0), y.dtype.type(shift)
    total = slope = size = 0.0
    for start in range(0, y.size, BLOCK):
        values, scales, result = y[start : start + BLOCK], _block(weights, start), out[start:]
        low, high = _block(lower, start), _block(upper, start)
        part = steep = bulk = zero
        for i in range(values.size):
            moved = values[i] - level * scales[i]
            x = min(max(moved, low[i]), high[i])
            result[i] = x
            part += scales[i] * x
            bulk += abs(scales[i] * x)
            steep += scales[i] * scales[i] if x == moved else zero
        total += part
        slope += steep
        size += bulk
    return total, slope, size


@compiled
def slab(
    rows: Array,
    weights: Array,
    lower: Array,
    upper: Array,
    least: float,
    most: float,
    shifts: Array,
    out: Array,
) -> None:
    """Project each row on bounds and least ≤ Σ weights·x ≤ most. It uses and updates `shifts`."""
    precision, bracket = 2 * np.finfo(rows.dtype).eps, np.empty(2)
    for row in range(len(rows)):
        y, scales, x = rows[row], weights[row % len(weights)], out[row]
        low, high = lower[row % len(lower)], upper[row % len(upper)]
        total, slope, size = _shifted_sum(y, scales, low, high, 0.0, x)
        at, target, bracket[0], bracket[1] = 0.0, min(max(total, least), most), -np.inf, np.inf
        for _ in range(STEPS):
            if abs(total - target) <= precision * size:
                break
            guess = newton(at, total - target, slope, bracket, abs(total - target) / y.size)
            if at == 0 and bracket[0] < shifts[row] < bracket[1]:
                guess = shifts[row]
            if abs(guess - at) <= precision * abs(at):
                break
            at = guess
            total, slope, size = _shifted_sum(y, scales, low, high, at, x)
        shifts[row] = at
