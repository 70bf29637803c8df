"""KEY=VALUE on the command line, in Hydra's grammar."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf

from pdseg.core.errors import InputError
from pdseg.experiments.config.groups import GROUPS


def parse(overrides: Sequence[str]) -> list[Override]:
    parser = OverridesParser.create()
    parsed = []
    for text in overrides:
        key, _, value = text.partition("=")
        if key.lstrip("+") == "output_dir" and value[:1] not in "'\"":  # a path is not Hydra's
            text = "output_dir='" + value.replace("'", r"\'") + "'" if value else "output_dir=null"
        try:
            parsed += parser.parse_overrides([text])
        except HydraException:
            raise InputError(
                f"cannot read the override {text!r}; write KEY=VALUE, such as seed=1"
            ) from None
    return parsed


def names_class(overrides: list[Override]) -> bool:
    return any(override.key_or_group == "network._target_" for override in overrides)


def is_choice(override: Override) -> bool:
    """Whether the override picks a file of a group, as `network=resnet` does."""
    return override.key_or_group in GROUPS and not (
        override.is_delete() or isinstance(override.value(), dict | None)
    )


def apply(override: Override, values: Any) -> None:
    """Set a key, whether or not a file lists it: the schema knows which keys exist."""
    key = override.key_or_group
    if override.is_delete():
        parent, _, last = key.rpartition(".")
        section = OmegaConf.select(values, parent)
        if not OmegaConf.is_dict(section) or last not in section:
            raise InputError(f"{override.input_line}: there is no key {key} to delete")
        del section[last]
    else:
        OmegaConf.update(values, key, override.value(), force_add=True)
