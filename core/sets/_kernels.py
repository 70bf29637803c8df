"""Compiled loops for the CPU. Importing this module imports numba, so callers do it late."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_STEPS = 100  # Newton's method ends in a few steps; this bounds the bisection behind it
BLOCK = 2048
"""So many entries stay in the cache. They are summed in their precision, and blocks in float64."""


def _compiled(function: _Function, fastmath: frozenset[str] = frozenset()) -> _Function:
    flags = {"contract", "nsz", *fastmath}  # infinities keep their meaning
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)
    return cast(_Function, jit(function))


def _summing(function: _Function) -> _Function:
    """Compile with leave to reorder sums, which vectorises them."""
    return _compiled(function, frozenset({"reassoc"}))


@_compiled
def _newton(at: float, excess: float, slope: float, bracket: Array, reach: float) -> float:
    """The next guess at the root of a falling function. Narrows `bracket`.

    Where the function is flat and the bracket open, the guess moves by at least `reach`.
    """
    bracket[0 if excess > 0 else 1] = at
    guess = at + (excess / slope if slope > 0 else np.sign(excess) * max(3 * abs(at), reach))
    inside = guess == at or bracket[0] < guess < bracket[1]
    return float(guess if inside else (bracket[0] + bracket[1]) / 2)


@_compiled
def _block(values: Array, start: int) -> Array:
    """The entries from `start` on. An array that ends before it holds one block of a constant."""
    return values[start:] if start < values.size else values


@_summing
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


@_compiled
def shrink(rows: Array, weights: Array, radius: float, thresholds: Array, out: Array) -> None:
    """Project each row on Σ weights·|x| ≤ radius. Starts from `thresholds` and updates them."""
    precision = 2 * np.finfo(rows.dtype).eps
    for row in range(len(rows)):
        y, scales, threshold, before = rows[row], weights[row % len(weights)], thresholds[row], 0.0
        for _ in range(_STEPS):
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


@_summing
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


@_compiled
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
        for _ in range(_STEPS):
            if abs(total - target) <= precision * size:
                break
            guess = _newton(at, total - target, slope, bracket, abs(total - target) / y.size)
            if at == 0 and bracket[0] < shifts[row] < bracket[1]:
                guess = shifts[row]
            if abs(guess - at) <= precision * abs(at):
                break
            at = guess
            total, slope, size = _shifted_sum(y, scales, low, high, at, x)
        shifts[row] = at


@_compiled
def _clear_ends(block: Array, start: int, stride: int, length: int) -> None:
    """Zero the last entry of each line, where there is no difference. `block` lies at `start`."""
    period = stride * length
    for first in range(period - stride - start % period, block.size, period):
        for i in range(max(first, 0), min(first + stride, block.size)):
            block[i] = 0


@_compiled
def advance(layout: Array, x: Array, z: Array, s: Array, relaxation: float) -> None:
    """s += relaxation · (A x − z), each of shape (batch, part, pixel). x has one part.

    A row of `layout` has the stride, the length and the scale of one difference. Stride 0 stands
    for the identity.
    """
    rate = x.dtype.type(relaxation)
    for item in range(len(x)):
        for start in range(0, x.shape[2], BLOCK):
            for part in range(len(layout)):
                stride, scale = int(layout[part, 0]), x.dtype.type(layout[part, 2])
                back, here = x.dtype.type(stride > 0), x[item, 0, start:]
                ahead, target = here[stride : stride + BLOCK], z[item, part, start:]
                state = s[item, part, start : start + BLOCK]
                for i in range(ahead.size):
                    state[i] += rate * (scale * (ahead[i] - back * here[i]) - target[i])
                if stride:
                    _clear_ends(state, start, stride, int(layout[part, 1]))


@_compiled
def pull(
    layout: Array, x: Array, z: Array, s: Array, penalties: Array, weight: float, right: Array
) -> None:
    """right += penalty · weight · Aᵀ(2z − s − A x), laid out as in `advance`."""
    work = np.empty(BLOCK, x.dtype)
    for item in range(len(x)):
        for start in range(0, x.shape[2], BLOCK):
            here, out = x[item, 0, start:], right[item, 0, start:]
            for part in range(len(layout)):
                stride, scale = int(layout[part, 0]), x.dtype.type(layout[part, 2])
                ahead, later = here[stride : stride + BLOCK], out[stride:]
                state, target = s[item, part, start:], z[item, part, start:]
                force = x.dtype.type(penalties[item] * weight) * scale
                if not stride:
                    for i in range(ahead.size):
                        out[i] += force * ((target[i] - state[i]) + (target[i] - here[i]))
                    continue
                for i in range(ahead.size):
                    change = scale * (ahead[i] - here[i])
                    work[i] = force * (target[i] + target[i] - state[i] - change)
                _clear_ends(work[: ahead.size], start, stride, int(layout[part, 1]))
                for i in range(ahead.size):
                    out[i] -= work[i]
                for i in range(ahead.size):
                    later[i] += work[i]


@_summing
def look(z: Array, s: Array, seen_z: Array, seen_u: Array, squares: Array) -> None:
    """Each item's squared changes in z, in u = s − z and in s, and ‖u‖². Updates what was seen."""
    for item in range(len(z)):
        point, state = z[item].ravel(), s[item].ravel()
        last_z, last_u = seen_z[item].ravel(), seen_u[item].ravel()
        primal = dual = total = size = z.dtype.type(0)
        for i in range(point.size):
            u = state[i] - point[i]
            moved, pushed = point[i] - last_z[i], u - last_u[i]
            last_z[i], last_u[i] = point[i], u
            primal += moved * moved
            dual += pushed * pushed
            total += (moved + pushed) * (moved + pushed)
            size += u * u
        squares[item, 0], squares[item, 1] = primal, dual
        squares[item, 2], squares[item, 3] = total, size


@_compiled
def rescale(z: Array, u: Array, ratios: Array, s: Array) -> None:
    """Multiply each item of u by its ratio, and set s = z + u."""
    for item in range(len(z)):
        point, scaled, state = z[item].ravel(), u[item].ravel(), s[item].ravel()
        ratio = z.dtype.type(ratios[item])
        for i in range(point.size):
            scaled[i] *= ratio
            state[i] = point[i] + scaled[i]


@_summing
def travel(x: Array, y: Array, weights: Array | None, seen: Array, squares: Array) -> None:
    """Each row's squared distances from x to `seen`, which is then updated, and to y."""
    for item in range(len(x)):
        point, start, last = x[item], y[item], seen[item]
        shift = distance = x.dtype.type(0)
        for i in range(point.size):
            weight = x.dtype.type(1) if weights is None else weights[i]
            moved, away = weight * (point[i] - last[i]), weight * (point[i] - start[i])
            last[i] = point[i]
            shift += moved * moved
            distance += away * away
        squares[item, 0], squares[item, 1] = shift, distance


@_compiled
def factor_tridiagonal(bands: Array, pivots: Array) -> Array:
    """The reciprocal pivots of bands[0, u, j]·I + bands[1, u, j]·DᵀD, as pivots[u, :, j].

    It returns bands[1] in their precision.
    """
    for u in range(len(pivots)):
        diagonal, coupling = bands[0, u], bands[1, u]
        surplus = diagonal.copy()  # of each pivot over the coupling: kept apart, nothing cancels
        for i in range(pivots.shape[1] - 1):
            row = pivots[u, i]
            for j in range(row.size):
                row[j] = pivot = 1 / (surplus[j] + coupling[j])
                surplus[j] = diagonal[j] + coupling[j] * surplus[j] * pivot
        for j in range(surplus.size):
            pivots[u, -1, j] = 1 / surplus[j]
    return np.asarray(bands[1]).astype(pivots.dtype)


@_compiled
def solve_tridiagonal(pivots: Array, couplings: Array, x: Array) -> None:
    """Overwrite `x` with the solution of the factored systems."""
    for u in range(len(x)):
        link = couplings[u]
        for j in range(link.size):
            x[u, 0, j] *= pivots[u, 0, j]
        for i in range(1, x.shape[1]):
            row, before, pivot = x[u, i], x[u, i - 1], pivots[u, i]
            for j in range(row.size):
                row[j] = (row[j] + link[j] * before[j]) * pivot[j]
        for i in range(x.shape[1] - 2, -1, -1):
            row, after, pivot = x[u, i], x[u, i + 1], pivots[u, i]
            for j in range(row.size):
                row[j] += link[j] * pivot[j] * after[j]


@_compiled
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


@_compiled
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


@_compiled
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


@_compiled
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


@_compiled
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


@_compiled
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
        for step in range(_STEPS):
            weight = _newton(weight, total - budget, slope, bracket, reach)
            if step == 0:
                weight = weights[row] or max(weight, last)
            _denoise(line, low, high, ends, weight, work, x)
            total, slope = _variation(x, low, high, ends)
            if abs(total - budget) <= 1e-12 * (budget + reach) or (
                slope == 0 and weight > 1e6 * reach * x.size
            ):
                break
        last = weights[row] = weight


@_compiled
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


@_compiled
def least_rising(x: Array, floor: Array, linked: Array, strides: Array) -> None:
    """Raise `floor` to the least u for which u rises, and x − u falls, along every link.

    linked[a, i] joins the flat indices i and i + strides[a].
    """
    for i in range(x.size):
        for axis in range(strides.size):
            if linked[axis, i]:
                j = i + strides[axis]
                floor[j] = max(floor[j], floor[i] + max(0.0, x[j] - x[i]))
