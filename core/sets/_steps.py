"""Compiled steps of ADMM, for the identity and for differences."""

import numpy as np

from pdseg.core.sets._compiling import BLOCK, Array, compiled, summing


@compiled
def _clear_ends(block: Array, start: int, stride: int, length: int) -> None:
    """Zero the last entry of each line, where there is no difference. `block` lies at `start`."""
    period = stride * length
    for first in range(period - stride - start % period, block.size, period):
        for i in range(max(first, 0), min(first + stride, block.size)):
            block[i] = 0


@compiled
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


@compiled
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


@summing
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


@compiled
def rescale(z: Array, u: Array, ratios: Array, s: Array) -> None:
    """Multiply each item of u by its ratio, and set s = z + u."""
    for item in range(len(z)):
        point, scaled, state = z[item].ravel(), u[item].ravel(), s[item].ravel()
        ratio = z.dtype.type(ratios[item])
        for i in range(point.size):
            scaled[i] *= ratio
            state[i] = point[i] + scaled[i]


@summing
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


@compiled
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


@compiled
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
