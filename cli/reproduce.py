"""`pdseg reproduce`."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdseg.cli.data import download_progress
from pdseg.cli.sweep import Jobs, Scheduler, work_through
from pdseg.core.errors import InputError, PdsegError, unknown

if TYPE_CHECKING:
    from pdseg.experiments.reproduce.study import Study
    from pdseg.experiments.sources import Source
    from pdseg.experiments.sweeps.comparison import Result


def reproduce(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SECTION]... [KEY=VALUE]...",
            help="Any of hyperspectral, aquifer, camvid, zebra, motorbike, photos, potts1 and "
            "potts2; by default all. Overrides, such as preset=smoke, go to each.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="By default sweeps/reproduce-PRESET."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    report_only: Annotated[
        bool, typer.Option("--report-only", help="Report the finished runs, and start none.")
    ] = False,
) -> None:
    """Run the papers' experiments beside their baselines, and report which claims hold.

    Repeating it finishes what is missing.
    """
    from pdseg.experiments.config.compose import parse
    from pdseg.experiments.reproduce import report
    from pdseg.experiments.sweeps import report as comparison_report

    words = arguments or []
    given = {each.key_or_group: each for each in parse([word for word in words if "=" in word])}
    if (place := given.pop("output_dir", None)) and output is None:
        output = Path(str(place.value())).expanduser()
    preset = given["preset"].value() if "preset" in given else "default"
    folder = output or Path("sweeps", f"reproduce-{preset}")
    comparison_report.check_ours(folder, report.MARK, report.MARKDOWN, report.FIGURES)
    overrides = [str(each.input_line) for each in given.values()]
    chosen = list(dict.fromkeys(word for word in words if "=" not in word))
    studies = _planned(chosen, overrides, folder)

    def conclude() -> None:
        typer.echo("Writing the report", err=True)
        for claim, verdict, numbers, _ in report.write_report(folder, studies, overrides)[1:]:
            typer.echo(f"{claim}: {verdict}. {numbers}")
        typer.echo(f"Report: {folder / 'report.html'}")

    if not report_only:
        _run([studies[name] for name in chosen or studies], folder, jobs, scheduler, conclude)
    elif folder.is_dir():
        conclude()
    else:
        raise InputError(f"there is no folder {folder}, so no run to report")


def _planned(chosen: Sequence[str], overrides: Sequence[str], folder: Path) -> dict[str, "Study"]:
    """The chosen sections, and any others that `folder` holds: the report covers those too."""
    from pdseg.experiments.reproduce.sections import SECTIONS
    from pdseg.experiments.reproduce.study import STAND_INS, plan_study

    for name in chosen:
        if name not in SECTIONS:
            raise unknown("section", name, SECTIONS)
    studies = {}
    for name in SECTIONS:
        with download_progress() as progress:
            if name in (chosen or SECTIONS):
                studies[name] = plan_study(name, overrides, folder / name, progress)
            elif (folder / name).is_dir():
                with suppress(InputError):  # the overrides are meant for the others
                    studies[name] = plan_study(name, overrides, folder / name, progress)
    absent = {key: why for study in studies.values() for key, why in study.absent.items()}
    for dataset, why in absent.items():
        instead = f"simulated {STAND_INS[dataset]} stands in" if dataset in STAND_INS else "skipped"
        typer.echo(f"No {dataset} ({instead}): {why}", err=True)
    return studies


def _run(
    studies: Sequence["Study"],
    folder: Path,
    jobs: int | None,
    scheduler: str | None,
    conclude: Callable[[], None],
) -> None:
    from pdseg.experiments import run_folder
    from pdseg.experiments.reproduce.study import runnable
    from pdseg.experiments.sweeps.dispatch import engine_for

    sources: dict[str, Source] = {}
    runs = [run for study in studies for run in runnable(study, sources)]
    finished = {run.folder for run in runs if run.finished}
    results = (run for study in studies for run in study.results.values())
    refusals = [run.error for run in results if run.error and run.folder not in finished]
    if refusals and not runs:
        raise InputError(refusals[0])
    for refusal in dict.fromkeys(refusals):
        typer.echo(f"Some runs cannot start: {refusal}", err=True)
    # After an interruption every row has its first seed, and no long run is left to start last.
    runs.sort(key=lambda run: (run.config.seed, -run.config.steps))
    done = len(finished)
    typer.echo(f"Reproducing in {folder}: {len(runs) - done} to run, {done} done already")

    def ended(results: list["Result"]) -> None:
        for study in studies:
            study.results |= {run.folder: run for run in results if run.folder in study.runs}
        conclude()

    with closing(engine_for(runs, jobs, scheduler)) as engine, run_folder.locked(folder):
        work_through(runs, sources, engine, ended)
    if refusals:
        raise PdsegError(f"{len(refusals)} runs could not start: {refusals[0]}")
