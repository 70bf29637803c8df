"""Builds a model from its description, and saves and loads the two together."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import safetensors
import safetensors.torch
import torch
from pydantic import Field, ValidationError
from torch import nn

from pdseg.core.errors import InputError, one_line
from pdseg.core.model import Model
from pdseg.core.networks import SpectralSlice
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.experiments.config.components import construct, construct_own
from pdseg.experiments.config.schema import Component, Count, Section
from pdseg.experiments.run_folder import FORMAT_VERSION, WEIGHTS, check_version


class Description(Section):
    """All that building a model needs, as names and numbers."""

    bands: Count
    dates: Literal[1, 2]
    dims: Literal[2, 3]
    categories: dict[int, list[int]]
    """The codes that each categorical band held in training."""
    spacing: list[float] | None
    class_names: Annotated[list[str], Field(min_length=2)]
    codes: list[Annotated[int, Field(ge=0, lt=255)]] = Field(default_factory=list)
    """Each class's value in a mask file, if that is not its index."""
    band_names: list[str | None] = Field(default_factory=list)
    ranges: list[Annotated[list[float], Field(min_length=2, max_length=2)]] = Field(
        default_factory=list
    )
    """The usual values in training, as (low, high) for each band of each date."""
    features: Component
    network: Component
    cube: bool
    shrink: Count


def build_model(description: Description, own: type[nn.Module] | None = None) -> Model:
    """An untrained model. `own` is the class of a network that is not one of pdseg's."""
    d = description
    features = construct(
        "features",
        d.features,
        bands=d.bands,
        dates=d.dates,
        categories=d.categories,
        spacing=d.spacing,
    )
    given = {"in_channels": features.channels, "classes": len(d.class_names), "dims": d.dims}
    if d.cube:
        if features.channels != d.dates * d.bands:
            raise InputError("cube=true takes the bands as they are; add features=standardised")
        given |= {"in_channels": d.dates, "dims": d.dims + 1}
    if "_target_" not in d.network:
        network = construct("network", d.network, **given)
    elif own is None:
        raise InputError(
            f"the model's network is {d.network['_target_']!r}, which pdseg does not import on a "
            "file's word; pass the class, as load_model(folder, network=TheClass)"
        )
    else:
        network = construct_own(own, d.network, **given)
    network = SpectralSlice(network, d.dates) if d.cube else network
    return Model(features, network, tuple(d.class_names), d.shrink)


def save_model(model: Model, description: Description, folder: Path) -> None:
    tensors = {
        name: tensor.cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in model.state_dict().items()
    }
    metadata = {"format_version": str(FORMAT_VERSION), "model": description.model_dump_json()}
    write_bytes(folder / WEIGHTS, safetensors.torch.save(tensors, metadata))


def load_description(folder: str | Path) -> Description:
    with _loading(path := Path(folder) / WEIGHTS):
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        check_version(metadata.get("format_version"), path)
        return Description.model_validate_json(metadata["model"])


def load_model(
    folder: str | Path,
    network: type[nn.Module] | None = None,
    description: Description | None = None,
) -> Model:
    """The model that a run folder holds, on the CPU. No code in or named by the folder is run.

    If it was trained with a network class of your own, pass that class as `network`.
    A `description` replaces the folder's own, as for a volume of another spacing.
    """
    with _loading(path := Path(folder) / WEIGHTS):
        with torch.random.fork_rng([]):  # the first weights are drawn only to be overwritten
            model = build_model(description or load_description(folder), network)
        model.load_state_dict(safetensors.torch.load_file(path))
    return model.eval()


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, ValidationError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot load {path}: {one_line(error, 200)}") from None
