"""What the compiled loops for the CPU share. They import numba, so callers import them late."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

STEPS = 100  # Newton's method ends in a few steps; this bounds the bisection behind it
BLOCK = 2048
"""So many entries stay in the cache. They are summed in their precision, and blocks in float64."""


def compiled(function: _Function, fastmath: frozenset[str] = frozenset()) -> _Function:
    flags = {"contract", "nsz", *fastmath}  # infinities keep their meaning
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)
    return cast(_Function, jit(function))


def summing(function: _Function) -> _Function:
    """Compile with leave to reorder sums, which vectorises them."""
    return compiled(function, frozenset({"reassoc"}))


@compiled
def newton(at: float, excess: float, slope: float, bracket: Array, reach: float) -> float:
    """The next guess at the root of a falling function. Narrows `bracket`.

    Where the function is flat and the bracket open, the guess moves by at least `reach`.
    """
    bracket[0 if excess > 0 else 1] = at
    guess = at + (excess / slope if slope > 0 else np.sign(excess) * max(3 * abs(at), reach))
    inside = guess == at or bracket[0] < guess < bracket[1]
    return float(guess if inside else (bracket[0] + bracket[1]) / 2)
