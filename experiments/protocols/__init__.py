"""Simulated users. Each draws what a user would know from the truth, once, before training.

A module's COMPONENT takes the settings under `simulate`, and is called with the source and the
config to give a `Job`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError

SIMULATED = "simulated"
"""As a value in the constraint tree: the one that the simulated user gives."""


def filled(tree: Any, given: Mapping[str, Any], path: str = "constraints") -> Any:
    """`tree` with the `given` value of each key that is simulated."""
    if isinstance(tree, Mapping):
        return {
            key: given[key]
            if value == SIMULATED and key in given
            else filled(value, given, f"{path}.{key}")
            for key, value in tree.items()
        }
    if tree == SIMULATED:
        raise InputError(
            f"{path} is {SIMULATED!r}, but this experiment's simulated user does not know it; "
            "give it a value, or choose other constraints"
        )
    return tree


def draw_pixels(among: Tensor, count: int, seed: int | list[int], what: str) -> Tensor:
    """The flat indices of `count` pixels of a mask. More of them are the same and some more."""
    candidates = among.flatten().nonzero()[:, 0]
    if count > len(candidates):
        raise InputError(
            f"simulate asks for {count} clicks, but {what} has {len(candidates)} pixels"
        )
    order = np.random.default_rng(seed).permutation(len(candidates))
    return candidates[torch.from_numpy(order[:count])]
