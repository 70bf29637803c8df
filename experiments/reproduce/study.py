"""One experiment's named sweep, planned on the data that can be had."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pdseg.core.errors import PdsegError
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets.download import Progress
from pdseg.experiments.sweeps.comparison import Result, Value, read_result
from pdseg.experiments.sweeps.grid import expand
from pdseg.experiments.sweeps.plan import Run, configs_of, plan_of

STAND_INS = {"hermiston": "farmland", "arizona": "basin"}
"""What takes the place of a data set that cannot be had."""

MISSING_ROWS = "simulate.missing_rows"


@dataclass
class Study:
    """Each run's values name its `section`, `dataset` and `method`."""

    runs: dict[Path, Run] = field(default_factory=dict)
    results: dict[Path, Result] = field(default_factory=dict)
    excluded: list[dict[str, Value]] = field(default_factory=list)
    """The combinations that the sweep leaves out."""
    absent: dict[str, str] = field(default_factory=dict)
    """The data sets that cannot be had, and why."""

    def select(self, values: dict[str, Value]) -> list[Result]:
        return [run for run in self.results.values() if values.items() <= run.values.items()]

    def values_of(self, key: str) -> list[Value]:
        every = (run.values for run in self.runs.values())
        return list(dict.fromkeys(values[key] for values in every if key in values))

    def update(self, results: Sequence[Result]) -> None:
        """Take those of the results that are this study's."""
        self.results |= {run.folder: run for run in results if run.folder in self.runs}

    def is_pretrained(self, result: Result) -> bool:
        config = self.runs[result.folder].config
        parts = (config.features, config.guess, config.baseline, result.values["method"])
        return "dinov2" in str(parts).lower()


def plan_study(
    section: str, overrides: Sequence[str], folder: Path, progress: Progress | None = None
) -> Study:
    """It downloads the data sets that are not here yet, and writes nothing in `folder`."""
    name, overrides = f"reproduce_{section}", [*overrides, f"output_dir={folder}"]
    merged: dict[str, object] = {}
    configs = configs_of(grid := expand(name, overrides), merged=merged)
    study = Study()
    datasets = list(dict.fromkeys(config.dataset["name"] for _, config in configs))
    for dataset in datasets:
        try:
            if dataset in catalogue.CATALOGUE:
                catalogue.obtain(dataset, progress)
        except PdsegError as error:
            study.absent[dataset] = str(error)
    if study.absent.keys() & STAND_INS.keys():
        chosen = (STAND_INS.get(each, each) if each in study.absent else each for each in datasets)
        grid = expand(name, [*overrides, f"dataset={','.join(dict.fromkeys(chosen))}"])
        configs = configs_of(grid, merged=merged)
    for run in plan_of(name, configs).runs:
        values: dict[str, Value] = {"section": section, "dataset": run.config.dataset["name"]}
        if (rows := run.config.flat().get(MISSING_ROWS)) is not None:
            values[MISSING_ROWS] = rows
        run = study.runs[run.folder] = replace(run, values=values | run.values)
        study.results[run.folder] = read_result(run.folder, run.config, run.values, run.finished)
    study.excluded = [each for each, _ in replace(grid, exclude=()) if grid.excludes(each)]
    return study


def data_label(dataset: Value) -> str:
    """The name of a data set, which nobody can take for a paper's own if it is not."""
    entry = catalogue.CATALOGUE.get(str(dataset))
    replaced = {value: key for key, value in STAND_INS.items()} | {"ecssd": "MSRA10K"}
    notes = ["simulated"] if entry is not None and entry.simulated else []
    if dataset in replaced:
        notes.append(f"stands in for {replaced[str(dataset)]}")
    return f"{dataset} ({'; '.join(notes)})" if notes else str(dataset)
