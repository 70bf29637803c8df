"""Loads a frozen DINOv2 transformer. Its name may come from a stranger's run folder."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from pdseg.core.errors import InputError
from pdseg.core.extras import MissingExtraError

PUBLISHED = "facebook/dinov2-"  # no other name is downloaded on a config's word

# A config.json can also name pickled weights or compiled kernels to fetch, so no other key is read.
_ARCHITECTURE = (
    "hidden_act",
    "hidden_size",
    "image_size",
    "layer_norm_eps",
    "mlp_ratio",
    "num_attention_heads",
    "num_hidden_layers",
    "patch_size",
    "qkv_bias",
    "use_swiglu_ffn",
)


def folder_of(model: str) -> Path:
    """The folder that `model` is, or the one that holds the hub's model of that name."""
    if find_spec("transformers") is None:
        raise MissingExtraError.of("transformers", "DINOv2")
    if not (folder := Path(model).expanduser()).is_dir():
        _architecture(_from_hub(model, "config.json"))  # before paying for the weights
        folder = _from_hub(model, "model.safetensors").parent
    for name in ("config.json", "model.safetensors"):
        if not (folder / name).is_file():
            raise InputError(f"the model folder {model} has no {name}")
    return folder.resolve()


@cache
def load(folder: Path, device: torch.device) -> Any:
    """The transformer in float32, once for each process and device."""
    from transformers import Dinov2Config, Dinov2Model
    from transformers.utils import logging

    settings = _architecture(folder / "config.json")
    logs: Any = logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with torch.random.fork_rng([]):  # or the first run of a process would get other weights
            loaded: Any = Dinov2Model.from_pretrained(
                folder,
                config=Dinov2Config(**settings),
                use_safetensors=True,
                output_loading_info=True,
            )
    except Exception as error:  # each library below raises errors of its own
        raise InputError(f"cannot load the model in {folder}: {_gist(error)}") from None
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()
    transformer, report = loaded
    if missing := report["missing_keys"]:
        raise InputError(f"the model in {folder} lacks weights, such as {min(missing)}")
    return transformer.to(device, torch.float32).eval().requires_grad_(False)


def _from_hub(model: str, file: str) -> Path:
    """A file in the hub's cache. The hub is asked only if it is not there yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(path := try_to_load_from_cache(model, file), str):
            return Path(path)
        if model.startswith(PUBLISHED):
            return Path(hf_hub_download(model, file))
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
        raise InputError(f"cannot read {path}: {_gist(error)}") from None
    if (kind := settings.get("model_type")) != "dinov2":
        raise InputError(f"{path} describes a model of type {kind!r}, not 'dinov2'")
    return {key: settings[key] for key in _ARCHITECTURE if key in settings}


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
