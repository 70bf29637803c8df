"""Finds run folders, and the keys in which their configs differ. It does not import torch."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pdseg.core.errors import InputError
from pdseg.experiments import run_folder
from pdseg.experiments.config.groups import GROUPS
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.sweeps.comparison import ABSENT, Result, Value, read_result


def gather(folders: Iterable[Path]) -> tuple[list[Result], list[str]]:
    """The runs in or below `folders`, and why any other config.yaml there was passed over."""
    configs: dict[Path, tuple[Path, RunConfig]] = {}
    skipped = []
    for top in folders:
        if not top.is_dir():
            raise InputError(f"{top} is not a folder; name run folders, or folders of runs")
        found = [Path(place) for place, _, names in os.walk(top) if run_folder.CONFIG in names]
        if not found:
            raise InputError(f"there is no run in or below {top}: a run has a {run_folder.CONFIG}")
        for folder in sorted(found):
            try:
                configs[folder.resolve()] = folder, run_folder.read_config(folder)
            except InputError as error:
                skipped.append(str(error))
    if not configs:
        raise InputError(skipped[0])
    settings = [_settings(config) for _, config in configs.values()]
    keys = [*_differing(settings), "seed"]
    results = [
        read_result(
            folder,
            config,
            {key: values.get(key, ABSENT) for key in keys},
            run_folder.is_finished(folder),
        )
        for (folder, config), values in zip(configs.values(), settings, strict=True)
    ]
    results.sort(key=lambda run: [(isinstance(each, str), each) for each in run.values.values()])
    return results, skipped


def _settings(config: RunConfig) -> dict[str, Value]:
    """The recipe by dotted keys. A group goes by its name, or by the names of its parts."""
    flat = config.flat()
    names = {
        group: flat.pop(f"{group}.name", "")
        or flat.pop(f"{group}._target_", "")
        or flat.pop(group, "")
        or "+".join(getattr(config, group) or {})
        for group in GROUPS
    }
    return {
        group: "none" if name in ("{}", "None") else name for group, name in names.items()
    } | flat


def _differing(settings: Sequence[Mapping[str, Value]]) -> list[str]:
    """The keys that differ, but for those that merely come with the choice of their group."""
    keys = []
    for key in dict.fromkeys(key for values in settings for key in values if key != "seed"):
        group = key.partition(".")[0]
        present = {values[key] for values in settings if key in values}
        pairs = {(values.get(group), values.get(key)) for values in settings}
        by_group = len(pairs) == len({name for name, _ in pairs})
        if len(present) > 1 or not by_group:
            keys.append(key)
    return keys
