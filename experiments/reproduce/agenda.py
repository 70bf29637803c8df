"""The sections that a command covers, and which of their runs can start."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pdseg.core.errors import InputError, PdsegError, unknown
from pdseg.data_scripts.datasets.download import Progress
from pdseg.experiments.loading import load_source
from pdseg.experiments.reproduce.sections import SECTIONS
from pdseg.experiments.reproduce.study import Study, plan_study
from pdseg.experiments.setup import set_up
from pdseg.experiments.sources import Source
from pdseg.experiments.sweeps.comparison import Value
from pdseg.experiments.sweeps.plan import Run, data_key


@dataclass
class Agenda:
    runs: list[Run] = field(default_factory=list)
    """Those that are finished or can start."""
    sources: dict[str, Source] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    """For each run that cannot start, why."""


def plan_studies(
    chosen: Sequence[str], overrides: Sequence[str], folder: Path, progress: Progress | None
) -> dict[str, Study]:
    """The chosen sections, and any others that `folder` holds: the report covers those too."""
    for name in chosen:
        if name not in SECTIONS:
            raise unknown("section", name, SECTIONS)
    studies = {}
    for name in SECTIONS:
        if name in (chosen or SECTIONS):
            studies[name] = plan_study(name, overrides, folder / name, progress)
        elif (folder / name).is_dir():
            with suppress(InputError):  # the overrides are meant for the others
                studies[name] = plan_study(name, overrides, folder / name, progress)
    return studies


def agenda_of(studies: Iterable[Study]) -> Agenda:
    """It marks the runs that cannot start as failed in their study, and raises if all are."""
    agenda = Agenda()
    for study in studies:
        _add(study, agenda)
    if agenda.refusals and not agenda.runs:
        raise InputError(agenda.refusals[0])
    # After an interruption every row has its first seed, and no long run is left to start last.
    agenda.runs.sort(key=lambda run: (run.config.seed, -run.config.steps))
    return agenda


def _add(study: Study, agenda: Agenda) -> None:
    """One run of each row is set up here.

    So pretrained weights are fetched once, and a row that lacks them, or lacks a library, fails
    once and not in every run.
    """
    by_row: dict[tuple[Value, Value], str] = {}
    for run in study.runs.values():
        if run.finished:
            agenda.runs.append(run)
        elif run.values["dataset"] not in study.absent:
            row, key = (run.values["dataset"], run.values["method"]), data_key(run.config)
            try:
                if key not in agenda.sources:
                    agenda.sources[key] = load_source(run.config.dataset)
                if row not in by_row:
                    by_row[row] = _refusal(run, agenda.sources[key])
                if by_row[row]:
                    raise InputError(by_row[row])
                agenda.runs.append(run)
            except InputError as error:
                agenda.refusals.append(str(error))
                failed = replace(study.results[run.folder], status="failed", error=str(error))
                study.results[run.folder] = failed


def _refusal(run: Run, source: Source) -> str:
    try:
        set_up(run.config, source)
    except PdsegError as error:
        return str(error)
    return ""
