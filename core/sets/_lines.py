"""Compiled projections on monotone lines, and on sums of a rising and a falling one."""

import numpy as np

from pdseg.core.sets._compiling import STEPS, Array, compiled, newton


@compiled
def isotonic(y: Array, lower: Array, upper: Array, valid: Array, out: Array) -> None:
    """Make each row non-decreasing within bounds, by pooling adjacent violators."""
    length = y.shape[1]
    total, low, high, level = np.empty(length), np.empty(length), np.empty(length), np.empty(length)
    start = np.empty(length + 1, np.int64)
    for row in range(len(y)):
        pools = floor = 0  # no pool below `floor` is joined: a pixel without data lies between
        for i in range(length):
            mass, first = float(y[row, i]), i
            least, most = float(lower[row, i]), float(upper[row, i])
            value = min(max(mass, least), most)
            if not valid[row, i]:
                floor = pools + 1
            while pools > floor and level[pools - 1] > value:
                pools -= 1
                mass, first = mass + total[pools], start[pools]
                least, most = max(least, low[pools]), min(most, high[pools])
                value = min(max(mass / (i + 1 - first), least), most)
            total[pools], low[pools], high[pools] = mass, least, most
            level[pools], start[pools] = value, first
            pools += 1
        for i in range(length - 1, -1, -1):
            pools -= start[pools - 1] > i
            out[row, i] = level[pools - 1]


@compiled
def plain_isotonic(y: Array, sign: float, lower: float, upper: float, out: Array) -> None:
    """`isotonic` of sign·y along the middle of three axes, with the same bounds all over."""
    totals, sizes = np.empty(y.shape[1] + 1), np.empty(y.shape[1] + 1)
    totals[0], sizes[0] = -np.inf, 1.0  # a pool that none joins
    for row in range(y.shape[0]):
        for column in range(y.shape[2]):
            line, result = y[row, :, column], out[row, :, column]
            pools, total, size = 0, sign * line[0], 1.0
            for i in range(1, line.size):
                value = sign * line[i]
                if value * size >= total:
                    pools += 1
                    totals[pools], sizes[pools], total, size = total, size, value, 1.0
                    continue
                total, size = total + value, size + 1
                while totals[pools] * size > total * sizes[pools]:
                    total, size, pools = total + totals[pools], size + sizes[pools], pools - 1
            totals[pools + 1], sizes[pools + 1], start = total, size, 0
            for pool in range(1, pools + 2):
                level = min(max(sign * totals[pool] / sizes[pool], lower), upper)
                stop = start + int(sizes[pool])
                for i in range(start, stop):
                    result[i] = level
                start = stop


@compiled
def _denoise(
    y: Array, lower: Array, upper: Array, ends: Array, weight: float, work: Array, x: Array
) -> None:
    """Minimise ½‖x − y‖² + weight·TV(ends[0], x, ends[1]) within bounds, by dynamic programming.

    The derivative of the least cost so far, as a function of the current pixel, is piecewise
    linear. A double-ended queue holds its knots, each with the jump in slope and in offset.
    """
    knot, slope_jump, offset_jump, floor, ceiling = work[0], work[1], work[2], work[3], work[4]
    left = right = y.size
    knot[left], slope_jump[left], offset_jump[left] = ends[0], 0.0, 2 * weight
    for i in range(y.size):
        low, high = lower[i], upper[i]
        slope, offset, least = 1.0, -y[i] - weight, low
        while left <= right and (
            knot[left] <= low or (slope * knot[left] + offset < -weight and knot[left] < high)
        ):
            slope, offset = slope + slope_jump[left], offset + offset_jump[left]
            least = max(least, knot[left])
            left += 1
        floor[i] = min(max((-weight - offset) / slope, least), high)
        top_slope, top_offset, most = 1.0, -y[i] + weight, high
        while left <= right and (
            knot[right] >= high or top_slope * knot[right] + top_offset > weight
        ):
            top_slope, top_offset = top_slope - slope_jump[right], top_offset - offset_jump[right]
            most = min(most, knot[right])
            right -= 1
        ceiling[i] = max(min((weight - top_offset) / top_slope, most), floor[i])
        left, right = left - 1, right + 1
        knot[left], slope_jump[left], offset_jump[left] = floor[i], slope, offset + weight
        knot[right], slope_jump[right] = ceiling[i], -top_slope
        offset_jump[right] = weight - top_offset
    value = ends[1]
    for i in range(y.size - 1, -1, -1):
        value = x[i] = min(max(value, floor[i]), ceiling[i])


@compiled
def _variation(x: Array, lower: Array, upper: Array, ends: Array) -> tuple[float, float]:
    """TV(ends[0], x, ends[1]), and how fast `_denoise` lowers it as its weight grows."""
    total = slope = 0.0
    before, first, free = ends[0], 0, True
    for i in range(x.size):
        free = free and lower[i] < x[i] < upper[i]
        after = x[i + 1] if i + 1 < x.size else ends[1]
        if after != x[i] or i + 1 == x.size:
            total += abs(x[i] - before)
            if free and (x[i] - before) * (x[i] - after) > 0:
                slope += 4 / (i + 1 - first)
            before, first, free = x[i], i + 1, True
    return total + abs(ends[1] - before), slope


@compiled
def _stretches(valid: Array) -> list[tuple[int, slice]]:
    """The row and the columns of each unbroken stretch of valid pixels."""
    found = []
    for row in range(len(valid)):
        first = 0
        for i in range(valid.shape[1] + 1):
            if i == valid.shape[1] or not valid[row, i]:
                if i > first:
                    found.append((row, slice(first, i)))
                first = i + 1
    return found


@compiled
def limit_variation(
    y: Array,
    lower: Array,
    upper: Array,
    valid: Array,
    ends: Array,
    budget: float,
    weights: Array,
    out: Array,
) -> None:
    """Project each stretch on TV(ends[0], x, ends[1]) ≤ budget within bounds. All is float64.

    `weights` has each row's last weight for `_denoise`, or 0, and is updated.
    """
    work = np.empty((5, 2 * y.shape[1] + 1))
    bracket = np.empty(2)
    for row in range(len(y)):
        for i in range(y.shape[1]):
            out[row, i] = min(max(y[row, i], lower[row, i]), upper[row, i])
    last = 0.0  # neighbouring lines need much the same weight
    for row, span in _stretches(valid):
        line, low, high, x = y[row][span], lower[row][span], upper[row][span], out[row][span]
        total, slope = _variation(x, low, high, ends)
        if total <= budget:
            continue
        weight, reach = 0.0, total - budget
        bracket[0], bracket[1] = 0.0, np.inf
        for step in range(STEPS):
            weight = newton(weight, total - budget, slope, bracket, reach)
            if step == 0:
                weight = weights[row] or max(weight, last)
            _denoise(line, low, high, ends, weight, work, x)
            total, slope = _variation(x, low, high, ends)
            if abs(total - budget) <= 1e-12 * (budget + reach) or (
                slope == 0 and weight > 1e6 * reach * x.size
            ):
                break
        last = weights[row] = weight


@compiled
def least_variation(
    lower: Array, upper: Array, valid: Array, ends: Array
) -> tuple[float, int, int]:
    """The most variation that bounds force on any stretch, and the row and column of its start."""
    worst = (0.0, 0, 0)
    for row, span in _stretches(valid):
        value, total = ends[0], 0.0
        for i in range(span.start, span.stop):
            moved = min(max(value, lower[row, i]), upper[row, i])
            value, total = moved, total + abs(moved - value)
        total += abs(ends[1] - value)
        if total > worst[0]:
            worst = (total, row, span.start)
    return worst


@compiled
def least_rising(x: Array, floor: Array, linked: Array, strides: Array) -> None:
    """Raise `floor` to the least u for which u rises, and x − u falls, along every link.

    linked[a, i] joins the flat indices i and i + strides[a].
    """
    for i in range(x.size):
        for axis in range(strides.size):
            if linked[axis, i]:
                j = i + strides[axis]
                floor[j] = max(floor[j], floor[i] + max(0.0, x[j] - x[i]))
