"""From an experiment's name and Hydra overrides to a checked config. It does not import torch."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pdseg.core.errors import InputError, unknown
from pdseg.experiments.config.schema import Component, RunConfig, leaves
from pdseg.experiments.config.validation import validated

GROUPS = (
    "experiment",
    "preset",
    "dataset",
    "simulate",
    "network",
    "features",
    "constraints",
    "guess",
    "objective",
    "enforcement",
    "schedule",
    "optimizer",
    "baseline",
)


def options(group: str, folders: Sequence[Path] = ()) -> dict[str, Path]:
    """The files of a config group by name. pdseg's own come first, as in Hydra's search."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"the config folder {folder} does not exist")
    found: dict[str, Path] = {}
    for folder in (_shipped(), *folders):
        for path in sorted((folder / group).glob("*.yaml")):
            if path.stem in found and not path.samefile(found[path.stem]):
                raise InputError(f"{path} has the name of another {group}; rename it")
            found[path.stem] = path
    return found


def _shipped() -> Path:
    return Path(str(files("pdseg.conf")))


def choose(group: str, name: str, folders: Sequence[Path] = ()) -> Path:
    """The file of one option."""
    known = options(group, folders)
    if name in known:
        return known[name]
    for folder in folders:
        for path in (folder / group).glob("*"):
            if path.stem == name:
                raise InputError(f"Hydra reads only .yaml files; rename {path} to {name}.yaml")
    raise unknown(group, name, known)


def summary(path: Path) -> str:
    """A config file's first comment."""
    comments = (line for line in path.read_text("utf-8-sig").splitlines() if line.startswith("#"))
    return next((line.lstrip("# ") for line in comments if "@package" not in line), "")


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
    if not _names_class(parsed):
        check_trusted(config.network, trusted)
    return config


def check_trusted(network: Component, trusted: Sequence[str]) -> None:
    """Raise if a saved config names code that the user has not named too."""
    if (target := network.get("_target_")) is not None and target not in trusted:
        raise InputError(
            f"the saved network is {target!r}, and importing it runs its code; "
            "if you trust it, repeat that name after --trust"
        )


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping as it stands: nothing in it is interpolated or run."""
    with _one_line_errors(path):
        _refuse_blanks(path)
        values = OmegaConf.to_container(OmegaConf.load(path), resolve=False)
    if not isinstance(values, dict) or not values:
        raise InputError(f"{path} must hold keys and their values")
    return {str(key): value for key, value in values.items()}


def to_yaml(config: RunConfig) -> str:
    return OmegaConf.to_yaml(config.model_dump(mode="json"))


def _refuse_blanks(path: Path) -> None:
    """A key with nothing after it would read as null, and switch a prior off unnoticed."""
    with path.open("rb") as file:
        for event in yaml.parse(file, yaml.SafeLoader):
            if isinstance(event, yaml.ScalarEvent) and not event.value and not event.style:
                line = event.start_mark.line + 1 if event.start_mark else "?"
                raise InputError(
                    f"{path}, line {line}: the key has no value; "
                    "write {} for the defaults, or null to switch it off"
                )


def _from_groups(
    experiment: str, overrides: list[Override], folders: Sequence[Path], merged: dict[str, Any]
) -> Any:
    choices = {"experiment": experiment}
    if _names_class(overrides):
        choices["network"] = "custom"  # so that it inherits no settings of pdseg's own network
    changes = []
    for override in overrides:
        if _is_choice(override):
            choices[override.key_or_group] = override.get_value_element_as_str().strip("'\"")
        else:
            changes.append(override)
    if (key := repr((choices, folders))) not in merged:
        merged[key] = _merge(choices, folders)
    values = copy.deepcopy(merged[key])
    for change in changes:
        _apply(change, values)
    return OmegaConf.to_container(values, resolve=True, throw_on_missing=True)


def _merge(choices: dict[str, str], folders: Sequence[Path]) -> Any:
    for group, name in choices.items():
        _refuse_blanks(choose(group, name, folders))
    search = ",".join(f"'file://{folder.resolve()}'" for folder in folders)
    preset = choices.get("preset", "default")
    own = f"{choices['experiment']}/{preset}"  # an experiment may have a preset file of its own
    has_own = preset in options(f"preset/{choices['experiment']}", folders)
    picked = choices | {"preset": own} if has_own else choices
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
    paths.append(
        choose(f"preset/{choices['experiment']}" if has_own else "preset", preset, folders)
    )
    users = [read_yaml(path) for path in paths if not path.is_relative_to(_shipped())]
    _adapt_all(values, users, {**chosen, "preset": preset}, choices)
    return values


def _adapt_all(
    values: Any, users: Sequence[dict[str, Any]], chosen: Mapping[str, str], typed: Collection[str]
) -> None:
    """What the `users` files say outranks the entries of `when` that they inherit."""
    when = values.pop("when", None) or {}
    if not isinstance(when, Mapping):
        raise InputError("when must map conditions to changes, as {preset=smoke: {steps: 5}}")
    theirs = [key for key in when if any(key in (file.get("when") or ()) for file in users)]
    stated = [
        (key, value)
        for file in users
        for key, value in leaves(file)
        if OmegaConf.select(values, key, default=...) == value and value != {}
    ]
    _adapt(values, {key: when[key] for key in when if key not in theirs}, chosen, typed)
    for key, value in stated:
        OmegaConf.update(values, key, value, force_add=True)
    _adapt(values, {key: when[key] for key in theirs}, chosen, typed)


def _adapt(
    values: Any, when: Mapping[str, Any], chosen: Mapping[str, str], typed: Collection[str]
) -> None:
    """Merge, in their order, the entries of `when` whose conditions all hold.

    A key is like `preset=default,smoke network=resnet`. A component with a name replaces the
    one before it, unless the user `typed` a choice of that group.
    """
    for conditions, changes in when.items():
        pairs = [condition.partition("=")[::2] for condition in str(conditions).split()]
        for group, _ in pairs:
            if group not in GROUPS:
                raise InputError(f"when.{conditions}: {unknown('group', group, GROUPS)}")
        if not OmegaConf.is_dict(changes):
            raise InputError(f"when.{conditions} must hold keys and their values")
        if all(chosen.get(group) in names.split(",") for group, names in pairs):
            for key, value in changes.items():
                named = OmegaConf.is_dict(value) and "name" in value
                if not (named and key in typed):
                    OmegaConf.update(values, key, value, merge=not named, force_add=True)


def _from_file(path: Path, overrides: list[Override], folders: Sequence[Path]) -> Any:
    values = OmegaConf.create({**read_yaml(path), "output_dir": None})
    if _names_class(overrides) and "_target_" not in values.get("network", {}):
        values.network = {}
    for override in sorted(overrides, key=_is_choice, reverse=True):
        group = override.key_or_group
        if not _is_choice(override):
            _apply(override, values)
        elif group in ("experiment", "preset"):
            raise InputError(f"{path} is a whole config, so it takes no {group}")
        else:
            values[group] = read_yaml(choose(group, override.get_value_element_as_str(), folders))
    return OmegaConf.to_container(values, resolve=False)


def _names_class(overrides: list[Override]) -> bool:
    return any(override.key_or_group == "network._target_" for override in overrides)


def _is_choice(override: Override) -> bool:
    """Whether the override picks a file of a group, as `network=resnet` does."""
    return override.key_or_group in GROUPS and not (
        override.is_delete() or isinstance(override.value(), dict | None)
    )


def _apply(override: Override, values: Any) -> None:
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


@contextmanager
def _one_line_errors(path: Path | None = None) -> Iterator[None]:
    where = f"cannot read {path or 'the config'}"
    try:
        yield
    except InputError:
        raise
    except MissingConfigException as error:
        raise InputError(f"{where}: there is no {error.missing_cfg_file}.yaml") from None
    except yaml.YAMLError as error:
        raise InputError(f"{where}: {' '.join(str(error).split())}") from None
    except (HydraException, OmegaConfBaseException, OSError, ValueError) as error:
        raise InputError(f"{where}: {str(error).strip().splitlines()[0]}") from None
