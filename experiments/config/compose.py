"""From an experiment's name and Hydra overrides to a checked config. It does not import torch."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pdseg.core.errors import InputError, one_line
from pdseg.experiments.config.conditions import apply_conditions
from pdseg.experiments.config.groups import SHIPPED, choose, options
from pdseg.experiments.config.overrides import apply, is_choice, names_class, parse
from pdseg.experiments.config.schema import RunConfig, check_trusted
from pdseg.experiments.config.validation import validated
from pdseg.experiments.config.yaml_files import parse_yaml, read_yaml


def compose(
    experiment: str,
    overrides: Sequence[str] = (),
    folders: Sequence[Path] = (),
    trusted: Sequence[str] = (),
    merged: dict[str, Any] | None = None,
) -> RunConfig:
    """The experiment, changed by its preset and then by `overrides`.

    `experiment` is a name or a YAML file, such as a run's config.yaml. `folders` hold the user's
    own config groups. A file may come from anyone, so it may name only a `trusted` network class.
    Calls that share a dictionary as `merged` run Hydra once for each choice of files.
    """
    parsed = parse(overrides)
    for override in parsed:
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} names several values; use `pdseg sweep`")
    with _one_line_errors():
        if not experiment.lower().endswith((".yaml", ".yml")):
            values = _from_groups(experiment, parsed, folders, {} if merged is None else merged)
            return validated(RunConfig, values)
        config = validated(RunConfig, _from_file(Path(experiment), parsed, folders))
    if not names_class(parsed):
        check_trusted(config.network, trusted)
    return config


def _from_groups(
    experiment: str, overrides: list[Override], folders: Sequence[Path], merged: dict[str, Any]
) -> Any:
    choices = {"experiment": experiment}
    if names_class(overrides):
        choices["network"] = "custom"  # so that it inherits no settings of pdseg's own network
    changes = []
    for override in overrides:
        if is_choice(override):
            choices[override.key_or_group] = override.get_value_element_as_str().strip("'\"")
        else:
            changes.append(override)
    if (key := repr((choices, folders))) not in merged:
        merged[key] = _merge(choices, folders)
    values = copy.deepcopy(merged[key])
    for change in changes:
        apply(change, values)
    return OmegaConf.to_container(values, resolve=True, throw_on_missing=True)


def _merge(choices: dict[str, str], folders: Sequence[Path]) -> Any:
    for group, name in choices.items():
        parse_yaml(choose(group, name, folders))  # for the slips that Hydra lets through
    search = ",".join(f"'file://{folder.resolve()}'" for folder in folders)
    preset = choices.get("preset", "default")
    lineage = _lineage(choices["experiment"], folders)
    owner = next((name for name in lineage if preset in options(f"preset/{name}", folders)), None)
    picked = choices | {"preset": f"{owner}/{preset}"} if owner else choices
    arguments = [f"{group}='{name}'" for group, name in picked.items()]
    with hydra.initialize_config_module("pdseg.conf", version_base="1.3"):
        config = hydra.compose("config", [*arguments, f"hydra.searchpath=[{search}]"], True)
    chosen = config.hydra.runtime.choices
    values = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.set_struct(values, False)
    for group in ("experiment", "preset"):
        if OmegaConf.is_dict(values.get(group)):  # where Hydra puts a file with no such first line
            raise InputError(
                f"{group}/{chosen[group]}.yaml, and any {group} that it inherits, "
                "must start with the line # @package _global_, above any comment or ---"
            )
    values.experiment, values.preset = chosen.experiment, preset
    paths = [choose("experiment", choices["experiment"], folders)]
    paths.append(choose(f"preset/{owner}" if owner else "preset", preset, folders))
    users = [read_yaml(path) for path in paths if not path.is_relative_to(SHIPPED)]
    apply_conditions(values, users, {**chosen, "preset": preset}, choices)
    return values


def _lineage(experiment: str, folders: Sequence[Path]) -> list[str]:
    """The experiment, and then those that it inherits. It has their presets too."""
    known, names = options("experiment", folders), [experiment]
    for name in names:
        values = parse_yaml(known[name])
        defaults = values.get("defaults") if isinstance(values, dict) else None
        for entry in map(str, defaults[::-1]) if isinstance(defaults, list) else ():
            if entry in known and entry not in names:
                names.append(entry)
    return names


def _from_file(path: Path, overrides: list[Override], folders: Sequence[Path]) -> Any:
    values = OmegaConf.create({**read_yaml(path), "output_dir": None})
    if names_class(overrides) and "_target_" not in values.get("network", {}):
        values.network = {}
    for override in sorted(overrides, key=is_choice, reverse=True):
        group = override.key_or_group
        if not is_choice(override):
            apply(override, values)
        elif group in ("experiment", "preset"):
            raise InputError(f"{path} is a whole config, so it takes no {group}")
        else:
            values[group] = read_yaml(choose(group, override.get_value_element_as_str(), folders))
    return OmegaConf.to_container(values, resolve=False)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    where = "cannot read the config"
    try:
        yield
    except InputError:
        raise
    except MissingConfigException as error:
        raise InputError(f"{where}: there is no {error.missing_cfg_file}.yaml") from None
    except yaml.YAMLError as error:
        raise InputError(f"{where}: {one_line(error)}") from None
    except (HydraException, OmegaConfBaseException, OSError, ValueError) as error:
        raise InputError(f"{where}: {str(error).strip().splitlines()[0]}") from None
