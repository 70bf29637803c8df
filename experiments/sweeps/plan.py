"""The runs of a sweep: their configs, their folders and their checks. It writes nothing."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pdseg.core.errors import InputError
from pdseg.data_scripts.datasets.download import Progress
from pdseg.experiments import run_folder
from pdseg.experiments.config.components import blaming, completed
from pdseg.experiments.config.compose import compose
from pdseg.experiments.config.groups import GROUPS
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.loading import load_source
from pdseg.experiments.setup import device_of, set_up
from pdseg.experiments.sources import Source
from pdseg.experiments.sweeps.comparison import Value, describe, slug
from pdseg.experiments.sweeps.grid import Grid


@dataclass(frozen=True)
class Run:
    values: dict[str, Value]
    """Those of the swept keys, and the seed."""
    config: RunConfig
    folder: Path
    finished: bool
    """Whether it was when the sweep was planned."""


@dataclass(frozen=True)
class Plan:
    name: str
    folder: Path
    runs: list[Run]
    others: int
    """How many runs in the folder are no part of this sweep."""

    @property
    def missing(self) -> list[Run]:
        return [run for run in self.runs if not run.finished]


Configs = list[tuple[dict[str, Value], RunConfig]]


def configs_of(
    grid: Grid,
    folders: Sequence[Path] = (),
    trusted: Sequence[str] = (),
    merged: dict[str, object] | None = None,
) -> Configs:
    """The swept values and the completed config of each combination. `merged` is `compose`'s."""
    merged = {} if merged is None else merged
    configs = []
    for values, overrides in grid:
        with blaming(f"run {describe(values) or grid.experiment}"):
            config = completed(compose(grid.experiment, overrides, folders, trusted, merged))
        swept = {key: value for key, value in values.items() if key != "seed"}
        configs.append(({**swept, "seed": config.seed}, config))
    return configs


def plan_of(name: str, configs: Configs) -> Plan:
    """Give each distinct config a folder: the one that holds it already, or a free one.

    Runs are found by what they compute, so a sweep may grow, and its folders may be renamed.
    """
    swept = {key for values, _ in configs for key in values}
    distinct: dict[str, tuple[dict[str, Value], RunConfig]] = {}
    for values, config in configs:
        distinct.setdefault(_identity(config, swept), (values, config))
    root = _root(name, [config for _, config in configs], swept)
    held, taken, count = _survey(root, swept)
    runs = []
    for identity, (values, config) in distinct.items():
        if (folder := held.get(identity)) is None:
            stem = tried = _name(values)
            while tried.lower() in taken:
                tried = f"{stem}_{_digest([identity, tried])[:6]}"
            taken.add(tried.lower())
            folder = root / tried
        config = config.model_copy(update={"output_dir": None})
        runs.append(
            Run(values, config, folder, identity in held and run_folder.is_finished(folder))
        )
    return Plan(name, root, runs, count - len(held.keys() & distinct.keys()))


def data_key(config: RunConfig) -> str:
    return json.dumps(config.dataset)


def load_sources(runs: Iterable[Run], progress: Progress | None = None) -> dict[str, Source]:
    """The runs' data by `data_key`."""
    sources = {}
    for run in runs:
        if (key := data_key(run.config)) not in sources:
            with blaming(f"run {describe(run.values)}"):
                sources[key] = load_source(run.config.dataset, progress)
    return sources


def check_runs(runs: Iterable[Run], sources: dict[str, Source], here: bool) -> None:
    """Raise for the first run that `pdseg run` would refuse. `here`: they use our devices."""
    for run in runs:
        with blaming(f"run {describe(run.values)}"):
            if here:
                device_of(run.config)
            set_up(run.config, sources[data_key(run.config)])


def _identity(config: RunConfig, swept: Collection[str]) -> str:
    """What the run computes. Keys such as `threads` count only where they are swept."""
    recipe = config.recipe()
    where = {key: value for key, value in config if key in swept and key not in recipe}
    return _digest([json.dumps([recipe, where])])


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _root(name: str, configs: Sequence[RunConfig], swept: Collection[str]) -> Path:
    if configs[0].output_dir:
        return Path(configs[0].output_dir).expanduser()
    # Without the seeds, so that more of them go to the same folder.
    content = {_identity(config.model_copy(update={"seed": 0}), swept) for config in configs}
    return Path("sweeps") / f"{slug(name)}-{_digest(sorted(content))[:8]}"


def _survey(root: Path, swept: Collection[str]) -> tuple[dict[str, Path], set[str], int]:
    """The runs in `root` by identity, the names that are in use, and the number of runs."""
    held: dict[str, Path] = {}
    taken, count = set(), 0
    for folder in sorted(root.iterdir()) if root.is_dir() else []:
        if not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir()):
            taken.add(folder.name.lower())
        with suppress(InputError):  # whatever else it is, it is left alone
            identity = _identity(completed(run_folder.read_config(folder)), swept)
            count += 1
            if identity not in held or not run_folder.is_finished(held[identity]):
                held[identity] = folder
    return held, taken, count


def _name(values: dict[str, Value]) -> str:
    """Such as ottawa_clicks-5_seed-0."""
    words = [
        slug(str(value) if key in GROUPS else f"{key.rpartition('.')[2]}-{value}")
        for key, value in values.items()
    ]
    return "_".join(filter(None, ["_".join(words[:-1])[:60], words[-1]]))
