"""Runs side by side: what each found, and the mean and spread over seeds."""

import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pdseg.core.errors import InputError
from pdseg.data_scripts.catalogue import CATALOGUE
from pdseg.experiments import run_folder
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
MOST_KEYS = 4  # with more, a table leaves out those that tell no runs apart
_ALWAYS = ("dataset", "baseline")  # or simulated data, or a rival, could pass for something else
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


def keys_of(results: Iterable[Result]) -> list[str]:
    """The compared keys, without the seed."""
    return list(dict.fromkeys(key for run in results for key in run.values if key != "seed"))


def telling_keys(results: Sequence[Result]) -> list[str]:
    """The keys that tables and plots show. Runs of different experiments differ in dozens."""
    keys = keys_of(results)
    if len(keys) <= MOST_KEYS:
        return keys
    telling: list[str] = []
    settings = 1
    for key in sorted(keys, key=lambda key: key.partition(".")[0] not in ("experiment", *_ALWAYS)):
        more = len({tuple(map(run.values.get, [*telling, key])) for run in results})
        if more > settings or key in _ALWAYS:
            telling.append(key)
            settings = more
    return [key for key in keys if key in telling]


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
    keys = telling_keys(results)
    shown = [name for name in MEASURES if any(name in run.measures for run in results)]
    rows = [[*map(printable, keys), "runs", *(MEASURES[name][0] for name in shown)]]
    for values, runs in grouped(results, keys).items():
        row = [*map(str, values), count_text(runs)]
        rows.append(row + [plus_minus(runs, name, MEASURES[name][1]) for name in shown])
    return rows


def count_text(runs: Sequence[Result]) -> str:
    done = sum(run.status == "done" for run in runs)
    return str(done) if done == len(runs) else f"{done} of {len(runs)}"


def plus_minus(runs: Iterable[Result], measure: str, form: str) -> str:
    numbers = [format(number, form) for number in spread(runs, measure) or () if number is not None]
    return " ± ".join(numbers) or ABSENT


def caption(results: Sequence[Result]) -> str:
    """What the table's numbers are."""
    simulated = sum(run.simulated for run in results)
    sentences = ["Mean ± standard deviation over seeds."]
    if simulated:
        sentences.append(f"{'The' if simulated == len(results) else 'Some'} data is simulated.")
    if more := len(keys_of(results)) - len(telling_keys(results)):
        sentences.append(f"Keys that differ along with these are in summary.csv ({more} more).")
    return " ".join(sentences)


def describe(values: Mapping[str, Value]) -> str:
    return printable(" ".join(f"{key}={value}" for key, value in values.items()))


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def slug(text: str) -> str:
    """`text` as part of a file name that is safe on any system. Two texts may share one."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[:40].strip("-.") or "x"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100
