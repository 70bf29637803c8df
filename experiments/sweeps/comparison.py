"""Runs side by side: what each found, which keys differ, and the mean and spread over seeds.

Only config.yaml and metrics.json are read, as plain values. It does not import torch.
"""

import os
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pdseg.core.errors import InputError
from pdseg.data_scripts.catalogue import CATALOGUE
from pdseg.experiments import run_folder
from pdseg.experiments.config.compose import GROUPS
from pdseg.experiments.config.schema import RunConfig

Value = str | float

MEASURES = {
    "iou": ("IoU", ".3f"),
    "dice": ("Dice", ".3f"),
    "accuracy": ("accuracy", ".3f"),
    "area": ("area", ".1%"),
    "distance": ("distance", ".3g"),
    "seconds": ("seconds", ".1f"),
}
"""The title and format of the measures that tables show."""
ABSENT = "–"
"""The value of a key that a run does not have."""


@dataclass(frozen=True)
class Result:
    folder: Path
    values: Mapping[str, Value]
    """Those of the compared keys, and last the seed."""
    simulated: bool
    status: str
    """done, failed or unfinished."""
    measures: Mapping[str, float] = field(default_factory=dict)
    """Every number of metrics.json."""
    error: str = ""

    @property
    def news(self) -> str:
        """How it ended, in a few words."""
        if self.status != "done":
            return self.error or "stopped"
        if (measure := leading([self])) is None:
            return "done"
        title, form = MEASURES[measure]
        return f"{title} {self.measures[measure]:{form}}{' on simulated data' * self.simulated}"


def leading(results: Iterable[Result]) -> str | None:
    """The measure to compare by: IoU or, where there is no truth, the area."""
    present = {name for run in results for name in run.measures}
    return next((name for name in ("iou", "area") if name in present), None)


def read_result(
    folder: Path, config: RunConfig, values: Mapping[str, Value], finished: bool, error: str = ""
) -> Result:
    dataset = CATALOGUE.get(str(config.dataset.get("name")))
    simulated = dataset is not None and dataset.simulated
    if finished:
        try:
            metrics = run_folder.read_metrics(folder)
        except InputError as fault:
            return Result(folder, values, simulated, "failed", error=str(fault))
        del metrics["format_version"]
        measures = {name: value for name, value in metrics.items() if _is_number(value)}
        simulated |= metrics.get("simulated_data") is True
        return Result(folder, values, simulated, "done", measures)
    return Result(folder, values, simulated, "failed" if error else "unfinished", error=error)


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
        or "+".join(config.recipe().get(group) or {})
        for group in GROUPS
    }
    return names | flat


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


def keys_of(results: Iterable[Result]) -> list[str]:
    """The compared keys, without the seed."""
    return list(dict.fromkeys(key for run in results for key in run.values if key != "seed"))


def grouped(
    results: Iterable[Result], keys: Sequence[str]
) -> dict[tuple[Value, ...], list[Result]]:
    """The runs by their values of `keys`, as people should read them."""
    groups: dict[tuple[Value, ...], list[Result]] = {}
    for run in results:
        groups.setdefault(tuple(_shown(run, key) for key in keys), []).append(run)
    return groups


def _shown(run: Result, key: str) -> Value:
    value = run.values.get(key, ABSENT)
    if key == "dataset" and run.simulated:
        value = f"{value} (simulated)"
    return printable(value) if isinstance(value, str) else value


def spread(runs: Iterable[Result], measure: str) -> tuple[float, float | None] | None:
    """The mean and, from two runs on, the sample standard deviation."""
    numbers = [run.measures[measure] for run in runs if measure in run.measures]
    if not numbers:
        return None
    return statistics.fmean(numbers), statistics.stdev(numbers) if len(numbers) > 1 else None


def table(results: Sequence[Result]) -> list[list[str]]:
    """A header, and for each setting a row of means and deviations over its finished seeds."""
    keys = keys_of(results)
    shown = [name for name in MEASURES if any(name in run.measures for run in results)]
    rows = [[*map(printable, keys), "runs", *(MEASURES[name][0] for name in shown)]]
    for values, runs in grouped(results, keys).items():
        done = sum(run.status == "done" for run in runs)
        row = [*map(str, values), str(done) if done == len(runs) else f"{done} of {len(runs)}"]
        rows.append(row + [plus_minus(runs, name, MEASURES[name][1]) for name in shown])
    return rows


def plus_minus(runs: Iterable[Result], measure: str, form: str) -> str:
    numbers = [format(number, form) for number in spread(runs, measure) or () if number is not None]
    return " ± ".join(numbers) or ABSENT


def caption(results: Sequence[Result]) -> str:
    """What the table's numbers are."""
    simulated = sum(run.simulated for run in results)
    note = "The data is simulated." if simulated == len(results) else "Some data is simulated."
    return f"Mean ± standard deviation over seeds. {note if simulated else ''}".strip()


def describe(values: Mapping[str, Value]) -> str:
    return printable(" ".join(f"{key}={value}" for key, value in values.items()))


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def slug(text: str) -> str:
    """`text` as part of a file name that is safe on any system. Two texts may share one."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[:40].strip("-.") or "x"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100
