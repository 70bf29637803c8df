"""`pdseg reproduce`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from pdseg.cli.data import download_progress
from pdseg.cli.sweep import Jobs, Scheduler
from pdseg.core.errors import InputError, PdsegError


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
    from pdseg.experiments.engines.local import preload

    words = arguments or []
    chosen = list(dict.fromkeys(word for word in words if "=" not in word))
    overrides, folder = _overrides_and_folder([word for word in words if "=" in word], output)
    if scheduler is None and not report_only:
        preload()

    from pdseg.cli.sweep_output import RunsProgress, print_failures
    from pdseg.experiments.reproduce.agenda import agenda_of, plan_studies
    from pdseg.experiments.reproduce.report import check_folder, write_report
    from pdseg.experiments.reproduce.study import STAND_INS
    from pdseg.experiments.run_folder import REPORT, locked
    from pdseg.experiments.sweeps.comparison import Result
    from pdseg.experiments.sweeps.dispatch import engine_for, work_through

    check_folder(folder)
    with download_progress() as progress:
        studies = plan_studies(chosen, overrides, folder, progress)
    absent = {key: why for study in studies.values() for key, why in study.absent.items()}
    for dataset, why in absent.items():
        instead = f"simulated {STAND_INS[dataset]} stands in" if dataset in STAND_INS else "skipped"
        typer.echo(f"No {dataset} ({instead}): {why}", err=True)

    def conclude(results: list[Result]) -> None:
        for study in studies.values():
            study.update(results)
        typer.echo("Writing the report", err=True)
        for claim, verdict, numbers, _ in write_report(folder, studies, overrides)[1:]:
            typer.echo(f"{claim}: {verdict}. {numbers}")
        typer.echo(f"Report: {folder / REPORT}")
        print_failures(results)

    if report_only:
        if not folder.is_dir():
            raise InputError(f"there is no folder {folder}, so no run to report")
        conclude([])
        return
    agenda = agenda_of(studies[name] for name in chosen or studies)
    for refusal in dict.fromkeys(agenda.refusals):
        typer.echo(f"Some runs cannot start: {refusal}", err=True)
    runs, done = agenda.runs, sum(run.finished for run in agenda.runs)
    typer.echo(f"Reproducing in {folder}: {len(runs) - done} to run, {done} done already")
    with closing(engine_for(runs, jobs, scheduler)) as engine, locked(folder):
        work_through(runs, agenda.sources, engine, RunsProgress(runs), conclude)
    if agenda.refusals:
        raise PdsegError(f"{len(agenda.refusals)} runs could not start: {agenda.refusals[0]}")


def _overrides_and_folder(words: list[str], output: Path | None) -> tuple[list[str], Path]:
    """`output_dir=DIR` means the same as `-o DIR`."""
    from pdseg.experiments.config.overrides import parse

    given = {each.key_or_group: each for each in parse(words)}
    if (place := given.pop("output_dir", None)) and output is None:
        output = Path(str(place.value())).expanduser()
    preset = given["preset"].value() if "preset" in given else "default"
    overrides = [str(each.input_line) for each in given.values()]
    return overrides, output or Path("sweeps", f"reproduce-{preset}")
