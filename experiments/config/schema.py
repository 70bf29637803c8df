"""The keys of a run's config, with their types and limits."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from pdseg.core.errors import InputError

Count = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0)]
Component = dict[str, Any]
"""A registered `name` and the settings of that class. `components` checks them."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise ValueError(f"there is no device {name!r}; give auto, cpu, cuda or cuda:N")
    return name


class RunConfig(Section):
    experiment: str
    preset: str
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    steps: Count
    batch_size: Count = 1
    dataset: Component
    simulate: Component
    """What a simulated user knows, drawn from the truth before training."""
    constraints: dict[str, Any]
    features: Component
    network: Component
    cube: bool = False
    """Whether the network convolves along the bands too, and the map is one slice of it."""
    shrink: Count = 1
    """How many times coarser than the features' the network's grid is."""
    guess: Component | None = None
    """What makes a starting map for the objective's `guess` term."""
    objective: dict[str, Component | None]
    enforcement: Component
    schedule: Component
    optimizer: Component
    baseline: Component | None = None
    """A classical method to run in place of training."""
    log_every: Count = 10
    checkpoint_seconds: Weight = 60.0
    device: Annotated[str, AfterValidator(_device)] = "auto"
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    output_dir: str | None = None

    def recipe(self) -> dict[str, Any]:
        """The keys that say what is computed, without those that say where and how watched."""
        return self.model_dump(
            exclude={"log_every", "checkpoint_seconds", "device", "threads", "output_dir"}
        )

    def flat(self) -> dict[str, str | float]:
        """The recipe by dotted keys, as `network.width`, with numbers and text for values."""
        return {
            key: value if type(value) in (int, float) else str(value)
            for key, value in leaves(self.recipe())
        }


def check_trusted(network: Component, trusted: Sequence[str]) -> None:
    """Raise if a saved config names code that the user has not named too."""
    if (target := network.get("_target_")) is not None and target not in trusted:
        raise InputError(
            f"the saved network is {target!r}, and importing it runs its code; "
            "if you trust it, repeat that name after --trust"
        )


def leaves(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested dictionaries, by dotted keys."""
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
