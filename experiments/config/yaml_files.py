"""YAML as Hydra reads it, but on libyaml, which is thirty times faster."""

import re
from pathlib import Path
from typing import Any

import yaml

from pdseg.core.errors import InputError, one_line
from pdseg.experiments.config.schema import RunConfig


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, and a blank value, which would switch a prior off unnoticed."""

    def construct_scalar(self, node: Any) -> Any:
        if not node.value and not node.style:
            raise _fault(
                node, "the key has no value; write {} for the defaults, or null to switch it off"
            )
        return super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _fault(key, f"found duplicate key {key.value}")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.CSafeDumper):
    """Quotes the text that `_Loader` would take for a number."""


def _fault(node: yaml.Node, reason: str) -> yaml.YAMLError:
    return yaml.YAMLError(f"line {node.start_mark.line + 1}: {reason}")


# To Hydra, 1e-3 is a number and a date is text.
_EXPONENT = re.compile(r"[-+]?\d[\d_]*(\.[\d_]*)?[eE][-+]?\d+$")
for _side in (_Loader, _Dumper):
    _side.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, "-+0123456789")
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)  # type: ignore[type-var]


def parse_yaml(path: Path) -> Any:
    """A file's values as they stand: nothing in it is interpolated or run."""
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except (yaml.YAMLError, OSError, ValueError) as error:
        cause = one_line(error)
        hint = "; is it a tab? YAML takes only spaces" * ("cannot start any token" in cause)
        raise InputError(f"cannot read {path}: {cause}{hint}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    if not isinstance(values := parse_yaml(path), dict) or not values:
        raise InputError(f"{path} must hold keys and their values")
    return {str(key): value for key, value in values.items()}


def to_yaml(config: RunConfig) -> str:
    values = config.model_dump(mode="json")
    return yaml.dump(values, Dumper=_Dumper, allow_unicode=True, sort_keys=False)
