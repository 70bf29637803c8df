"""Loads a frozen DINOv2 transformer. Its name may come from a stranger's run folder."""

import json
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from pdseg.core.errors import InputError, one_line
from pdseg.core.extras import library
from pdseg.core.features.transformer import Transformer

PUBLISHED = "facebook/dinov2-"  # no other name is downloaded on a config's word


def folder_of(model: str) -> Path:
    """The folder that `model` is, or the one that holds the hub's model of that name."""
    if not (folder := Path(model).expanduser()).is_dir():
        _architecture(_from_hub(model, "config.json"))  # before paying for the weights
        folder = _from_hub(model, "model.safetensors").parent
    for name in ("config.json", "model.safetensors"):
        if not (folder / name).is_file():
            raise InputError(f"the model folder {model} has no {name}")
    return folder.resolve()


@cache
def load(folder: Path, device: torch.device) -> Transformer:
    """The transformer in float32, once for each process and device."""
    settings = _architecture(folder / "config.json")
    try:
        weights = {  # a classifier's checkpoint has the prefix
            name.removeprefix("dinov2."): weight.to(device, torch.float32)
            for name, weight in load_file(folder / "model.safetensors").items()
        }
        transformer = Transformer(weights, **settings)
        transformer(torch.zeros(3, transformer.patch, transformer.patch, device=device))
    except KeyError as error:
        raise InputError(f"the model in {folder} lacks weights, such as {error}") from None
    except (OSError, IndexError, RuntimeError, TypeError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model in {folder}: {one_line(error, 200)}") from None
    return transformer


def _from_hub(model: str, file: str) -> Path:
    """A file in the hub's cache. The hub is asked only if it is not there yet."""
    hub = library("huggingface_hub", "DINOv2")
    try:
        if isinstance(path := hub.try_to_load_from_cache(model, file), str):
            return Path(path)
        if model.startswith(PUBLISHED):
            return Path(hub.hf_hub_download(model, file))
    except Exception as error:
        raise InputError(
            f"{model!r} is no folder, and the model hub did not give its {file} "
            f"({type(error).__name__}); name a folder that holds it as features.model"
        ) from None
    raise InputError(
        f"{model!r} is no folder, and only {PUBLISHED}* is fetched from the model hub; "
        "if you trust it, fetch it yourself with `hf download`"
    )


def _architecture(path: Path) -> dict[str, Any]:
    try:
        settings = dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {path}: {one_line(error, 200)}") from None
    if (kind := settings.get("model_type")) != "dinov2":
        raise InputError(f"{path} describes a model of type {kind!r}, not 'dinov2'")
    if (activation := settings.get("hidden_act", "gelu")) != "gelu":
        raise InputError(f"{path} names the activation {activation!r}; DINOv2's is 'gelu'")
    return {key.name: settings[key.name] for key in fields(Transformer)[1:] if key.name in settings}
