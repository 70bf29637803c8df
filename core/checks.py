"""Checks of settings, shared by the constructors that take them."""

import math

from pdseg.core.errors import InputError


def check_at_least(least: float, **values: float) -> None:
    for name, value in values.items():
        if not least <= value < math.inf:
            raise InputError(f"{name} is {value!r}; give a number from {least:g} up")


def check_order(lower: float, upper: float, owner: str = "") -> None:
    if lower > upper:
        prefix = f"{owner}: " if owner else ""
        raise InputError(f"{prefix}lower ({lower:g}) is above upper ({upper:g}); swap them")
