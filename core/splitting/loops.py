"""The compiled loops of `compiled`.

A batch of images, each inside a ring of one pixel, lies end to end in one flat array, so that each
tap of a 3×3 kernel is a fixed offset. `stride` is the length of a row with its ring. An array named
`whole` is all of that. The others lack `stride` + 1 values at each end, where no kernel fits.
`inside` is 1 in the images and 0 on their rings.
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
def wrap(images: Floats) -> None:
    """Fill the rings of `images` (batch, rows, columns) from their opposite sides."""
    _, rows, columns = images.shape
    for item in range(len(images)):
        image = images[item]
        for row in range(1, rows - 1):
            image[row, 0], image[row, columns - 1] = image[row, columns - 2], image[row, 1]
        for i in range(columns):
            image[0, i], image[rows - 1, i] = image[rows - 2, i], image[1, i]


@_compiled
def convolve(whole: Floats, kernel: Floats, stride: int, out: Floats, add: bool) -> None:
    """`kernel` is flat too. The result replaces `out`, or with `add` is added to it."""
    above, level, below = whole, whole[stride:], whole[2 * stride :]
    a, b, c, d, e, f, g, h, k = kernel
    for i in range(len(out)):
        total = a * above[i] + b * above[i + 1] + c * above[i + 2]
        total += d * level[i] + e * level[i + 1] + f * level[i + 2]
        total += g * below[i] + h * below[i + 1] + k * below[i + 2]
        out[i] = out[i] + total if add else total


@_compiled
def correlate(whole: Floats, gradient: Floats, inside: Floats, stride: int, out: Floats) -> None:
    """The gradient of the kernel in `convolve`."""
    for row in range(3):
        line = whole[row * stride :]
        left = middle = right = ZERO
        for i in range(len(gradient)):
            given = gradient[i] * inside[i]
            left += given * line[i]
            middle += given * line[i + 1]
            right += given * line[i + 2]
        out[3 * row], out[3 * row + 1], out[3 * row + 2] = left, middle, right


@_compiled
def moments(x: Floats, inside: Floats, count: int) -> tuple[float, float]:
    """The mean and the variance."""
    total = squares = 0.0
    for i in range(len(x)):
        value = np.float64(x[i] * inside[i])
        total += value
        squares += value * value
    return total / count, max(squares / count - (total / count) ** 2, 0.0)


@_compiled
def explicit(control: Floats, force: Floats, factors: Floats, z: Floats) -> None:
    """Standardise `control` in place, and add it and the force to `z`."""
    mean, inverse, scale, shift, step = factors
    for i in range(len(z)):
        control[i] = (control[i] - mean) * inverse
        z[i] += step * (scale * control[i] + shift + force[i])


@_compiled
def well(z: Floats, alpha: np.float32, slope: Floats, squashed: bool) -> None:
    """The resolvent in place, and its derivative: in the logit, if `z` is `squashed` from one."""
    share = ONE / (ONE + alpha)
    for i in range(len(z)):
        v, derivative = z[i], ONE
        for _ in range(3):
            derivative = (ONE + alpha * SIX * v * (ONE - v) * derivative) * share
            v = (z[i] + alpha * v * v * (THREE - TWO * v)) * share
        slope[i] = derivative * z[i] * (ONE - z[i]) if squashed else derivative
        z[i] = v


@_compiled
def explicit_adjoint(
    gradient: Floats,
    slope: Floats,
    control: Floats,
    inside: Floats,
    factors: Floats,
    share: np.float32,
    of_z: Floats,
    of_control: Floats,
    of_force: Floats,
) -> tuple[float, float]:
    """Back through `well` and `explicit`, adding to `of_force`. Returns scale's and shift's parts.

    `share` is that of one pixel in the moments that standardised the control.
    """
    _, inverse, scale, _, step = factors
    of_scale = of_shift = ZERO
    for i in range(len(gradient)):
        of_z[i] = value = gradient[i] * slope[i] * inside[i]
        of_scale += value * control[i]
        of_shift += value
    for i in range(len(gradient)):
        value = of_z[i]
        of_force[i] += step * value
        through_moments = share * (of_shift + of_scale * control[i])
        of_control[i] = step * scale * inverse * (value - through_moments)
    return step * of_scale, step * of_shift
