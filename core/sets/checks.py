"""What can go wrong with a set: bad parameters, an empty intersection, a solver that stops."""

import math
from collections.abc import Callable, Iterable
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from pdseg.core.checks import check_order
from pdseg.core.errors import InputError


class ConvergenceWarning(UserWarning):
    """A projection stopped short of its tolerance."""


class EmptySetError(InputError):
    """No array lies in all of the sets `names`.

    `reason` is a format string. It is filled with `amounts`, which count pixels, and with `pixel`,
    an index, so that a caller can restate it in other units.
    """

    def __init__(
        self,
        names: Iterable[str],
        reason: str,
        amounts: tuple[float, ...] = (),
        pixel: tuple[int, ...] = (),
    ) -> None:
        self.names = tuple(dict.fromkeys(names))
        self.reason, self.amounts, self.pixel = reason, amounts, pixel
        super().__init__(self.names, reason, amounts, pixel)

    def explain(
        self, amount: Callable[[float], str], pixel: Callable[[tuple[int, ...]], str]
    ) -> str:
        """The reason, with amounts and the pixel written by the two functions."""
        return self.reason.format(*map(amount, self.amounts), pixel=pixel(self.pixel))

    def __str__(self) -> str:
        reason = self.explain("{:.10g}".format, lambda index: str(list(index)))
        return f"{' & '.join(self.names)} is empty: {reason}"


def check_number(
    owner: object, field: str, least: float = -math.inf, most: float = math.inf
) -> None:
    """Require `owner.field` to be a number from `least` to `most`, and store it as a plain one."""
    value = getattr(owner, field)
    if getattr(value, "ndim", None) == 0:
        value = value.item()
        object.__setattr__(owner, field, value)
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        limits = f" from {least:g} to {most:g}" if most < math.inf else f" of at least {least:g}"
        raise InputError(
            f"{type(owner).__name__}: {field} must be a number"
            f"{limits if least > -math.inf else ''}, not {value!r}"
        )


def check_whole(owner: object, field: str, least: float = -math.inf) -> None:
    """Require `owner.field` to be a whole number of at least `least`, and store it as an int."""
    check_number(owner, field, least)
    value = getattr(owner, field)
    if not float(value).is_integer():
        raise InputError(f"{type(owner).__name__}: {field} must be a whole number, not {value!r}")
    object.__setattr__(owner, field, int(value))


def check_interval(owner: object, least: float = -math.inf) -> None:
    """Require `owner.lower` and `owner.upper` to be numbers with something between them."""
    check_number(owner, "lower", least)
    check_number(owner, "upper", least)
    lower, upper = vars(owner)["lower"], vars(owner)["upper"]
    check_order(lower, upper, type(owner).__name__)
    if lower == math.inf or upper == -math.inf:
        raise InputError(f"{type(owner).__name__}: no number lies from {lower:g} to {upper:g}")


def store_tensor(owner: object, field: str, finite: bool = False) -> Tensor:
    """Replace `owner.field` by a copy as a tensor, which may hold no NaN."""
    given = getattr(owner, field)
    try:
        tensor = torch.as_tensor(given if isinstance(given, Tensor) else np.array(given))
    except (TypeError, ValueError):
        raise InputError(f"{type(owner).__name__}: {field} must be an array of numbers") from None
    if (wrong := ~tensor.isfinite() if finite else tensor.isnan()).any():
        at = wrong.nonzero()[0].tolist()
        raise InputError(f"{type(owner).__name__}: {field} holds {tensor[tuple(at)]} at {at}")
    object.__setattr__(owner, field, tensor := tensor.detach().clone())
    return tensor
