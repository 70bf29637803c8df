"""The compiled loops of `compiled`. Images are (batch, channel, rows, columns), or flat after two.

A convolution lays an image's rows, wrapped by one pixel, end to end in `scratch`, so that each
tap of a 3×3 kernel is a fixed offset.
"""

from typing import TypeVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

ZERO, ONE, TWO, THREE, SIX = np.array([0, 1, 2, 3, 6], np.float32)

Loop = TypeVar("Loop")


def _compiled(loop: Loop) -> Loop:
    """The loops allocate nothing, so they do without reference counts, which are slow."""
    flags = {"contract", "reassoc", "nsz"}
    return njit(loop, cache=True, nogil=True, fastmath=flags, _nrt=False)  # type: ignore[call-overload, no-any-return]


@_compiled
def well(z: Floats, alpha: np.float32, out: Floats, slope: Floats) -> None:
    share = ONE / (ONE + alpha)
    for i in range(len(z)):
        v, derivative = z[i], ONE
        for _ in range(3):
            derivative = (ONE + alpha * SIX * v * (ONE - v) * derivative) * share
            v = (z[i] + alpha * v * v * (THREE - TWO * v)) * share
        out[i], slope[i] = v, derivative


@_compiled
def moments(x: Floats) -> tuple[float, float]:
    """The mean and the variance of channel 0."""
    total = squares = 0.0
    for item in range(len(x)):
        for i in range(x.shape[2]):
            value = np.float64(x[item, 0, i])
            total += value
            squares += value * value
    count = len(x) * x.shape[2]
    return total / count, max(squares / count - (total / count) ** 2, 0.0)


@_compiled
def explicit(both: Floats, force: Floats, factors: Floats, z: Floats) -> None:
    """`both` holds W∗u, which is standardised in place, and u + τD∗u."""
    mean, inverse, scale, shift, step = factors[0], factors[1], factors[2], factors[3], factors[4]
    for item in range(len(z)):
        control, diffused, out = both[item, 0], both[item, 1], z[item, 0]
        for i in range(len(out)):
            control[i] = (control[i] - mean) * inverse
            out[i] = diffused[i] + step * (scale * control[i] + shift + force[item, 0, i])


@_compiled
def explicit_adjoint(
    gradient: Floats,
    both: Floats,
    chance: Floats,
    slope: Floats,
    of_both: Floats,
    of_force: Floats,
    factors: Floats,
    own: bool,
) -> tuple[float, float]:
    """Back through the well, the sigmoid and `explicit`. Returns the gradients of scale and shift.

    `own` says that the batch was standardised by its own moments.
    """
    inverse, scale, step = factors[1], factors[2], factors[4]
    batch, _, pixels = gradient.shape
    of_scale = of_shift = ZERO
    for item in range(batch):
        for i in range(pixels):
            s = chance[item, 0, i]
            of_z = gradient[item, 0, i] * slope[item, 0, i] * s * (ONE - s)
            of_both[item, 1, i], of_force[item, 0, i] = of_z, step * of_z
            of_scale += step * of_z * both[item, 0, i]
            of_shift += step * of_z
    share = np.float32(1 / (batch * pixels)) if own else ZERO
    for item in range(batch):
        for i in range(pixels):
            through_moments = share * (of_shift + of_scale * both[item, 0, i])
            of_both[item, 0, i] = scale * inverse * (of_force[item, 0, i] - through_moments)
    return of_scale, of_shift


@_compiled
def convolve(x: Floats, kernel: Floats, out: Floats, scratch: Floats) -> None:
    batch, channels, rows, columns = x.shape
    stride = columns + 2
    flat, total = scratch[0], scratch[1][: rows * stride]
    for item in range(batch):
        for to in range(len(kernel)):
            for i in range(len(total)):
                total[i] = ZERO
            for channel in range(channels):
                if channels > 1 or to == 0:
                    _wrap(x[item, channel], flat)
                for row in range(3):
                    taps, line = kernel[to, channel, row], flat[row * stride :]
                    left, middle, right = taps[0], taps[1], taps[2]
                    for i in range(len(total)):
                        total[i] += left * line[i] + middle * line[i + 1] + right * line[i + 2]
            for row in range(rows):
                _copy(total[row * stride :], out[item, to, row], columns)


@_compiled
def correlate(x: Floats, gradient: Floats, out: Floats, scratch: Floats) -> None:
    """Add to `out` the gradient of the kernel that made channel 0."""
    batch, channels, rows, columns = x.shape
    stride = columns + 2
    flat, given = scratch[0], scratch[1][: rows * stride]
    for item in range(batch):
        for row in range(rows):
            _copy(gradient[item, 0, row], given[row * stride :], columns)
        for channel in range(channels):
            _wrap(x[item, channel], flat)
            for row in range(3):
                taps, line = out[0, channel, row], flat[row * stride :]
                left = middle = right = ZERO
                for i in range(len(given)):
                    left += given[i] * line[i]
                    middle += given[i] * line[i + 1]
                    right += given[i] * line[i + 2]
                taps[0] += left
                taps[1] += middle
                taps[2] += right


@_compiled
def _wrap(image: Floats, flat: Floats) -> None:
    rows, columns = image.shape
    for row in range(rows + 2):
        source = image[row - 1 if row <= rows else 0]
        target = flat[row * (columns + 2) :]
        target[0], target[columns + 1] = source[-1], source[0]
        _copy(source, target[1:], columns)


@_compiled
def _copy(source: Floats, target: Floats, count: int) -> None:
    for i in range(count):  # several times as fast as numba's slice assignment
        target[i] = source[i]
