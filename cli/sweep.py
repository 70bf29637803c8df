"""`pdseg sweep` and `pdseg report`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdseg.cli.data import download_progress
from pdseg.cli.options import ConfigFolders, Overrides, Trusted
from pdseg.core.errors import PdsegError

if TYPE_CHECKING:
    from pdseg.experiments.sources import Source
    from pdseg.experiments.sweeps.comparison import Result
    from pdseg.experiments.sweeps.engines import Engine
    from pdseg.experiments.sweeps.plan import Plan, Run

MOST_ROWS = 100  # of the table in the terminal

Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", min=1, help="Runs at once; by default one a core or GPU."
    ),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def sweep(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="[EXPERIMENT]",
            help="An experiment or a sweep from `pdseg list`, or a run's config.yaml.",
        ),
    ] = "default",
    overrides: Overrides = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list the runs, and start none.")
    ] = False,
    config_dir: ConfigFolders = None,
    trust: Trusted = None,
) -> None:
    """Train every combination of some values. Repeating it finishes what is missing.

    For example: pdseg sweep hyperspectral network=pixel,resnet 'seed=range(5)'
    """
    from pdseg.experiments.sweeps import grid as sweep_grid

    overrides, folders = overrides or [], config_dir or []
    if "=" in experiment and not Path(experiment).is_file():
        experiment, overrides = "default", [experiment, *overrides]
    grid = sweep_grid.expand(experiment, overrides, folders)

    from pdseg.experiments.sweeps import plan as sweep_plan
    from pdseg.experiments.sweeps import report as comparison_report
    from pdseg.experiments.sweeps.dispatch import engine_for

    plan = sweep_plan.plan(Path(experiment).stem, sweep_plan.configs_of(grid, folders, trust or []))
    comparison_report.check_ours(plan.folder, comparison_report.SWEEP)
    with closing(engine_for(plan.runs, jobs, None if dry_run else scheduler)) as engine:
        sources = _checked(plan, here=scheduler is None)
        _announce(plan, listed=dry_run)
        if not dry_run:
            _run(plan, sources, engine)


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Run folders, or folders of runs.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="By default a new folder in sweeps/."),
    ] = None,
) -> None:
    """Compare runs by the keys in which they differ: a table, plots and summary.csv."""
    from pdseg.experiments import run_folder
    from pdseg.experiments.sweeps import comparison
    from pdseg.experiments.sweeps import report as comparison_report

    results, skipped = comparison.gather(folders)
    for reason in skipped:
        typer.echo(f"Left out: {comparison.printable(reason)}", err=True)
    output = output or run_folder.new_folder(Path("sweeps"), "report")
    comparison_report.check_ours(output, comparison_report.COMPARISON)
    with run_folder.locked(output):
        comparison_report.write_comparison(
            output, "Runs compared", results, comparison_report.COMPARISON
        )
    _show(results, output)
    for run in results:
        if run.error:
            typer.echo(f"Left out: {comparison.printable(run.error)}", err=True)


def _checked(plan: "Plan", here: bool) -> dict[str, "Source"]:
    from rich.console import Console

    from pdseg.experiments.sweeps import plan as sweep_plan

    with download_progress() as progress:
        sources = sweep_plan.load_sources(plan.missing, progress)
    with Console(stderr=True).status(f"Checking {len(plan.missing)} configs"):
        sweep_plan.check(plan.missing, sources, here)
    return sources


def _announce(plan: "Plan", listed: bool) -> None:
    from pdseg.experiments.sweeps.comparison import describe

    for run in plan.runs if listed else []:
        state = "done" if run.finished else "to run"
        typer.echo(f"{state:7} {describe(run.values)}  ->  {run.folder.name}")
    todo = len(plan.missing)
    typer.echo(f"Sweep in {plan.folder}: {todo} to run, {len(plan.runs) - todo} done already")
    if plan.others:
        typer.echo(
            f"Other runs in that folder, left as they are: {plan.others}; "
            f"`pdseg report {plan.folder}` compares them all"
        )


def _run(plan: "Plan", sources: dict[str, "Source"], engine: "Engine") -> None:
    from pdseg.experiments import run_folder
    from pdseg.experiments.sweeps import report as comparison_report

    def conclude(results: list["Result"]) -> None:
        comparison_report.write_comparison(
            plan.folder, f"Sweep {plan.name}", results, comparison_report.SWEEP
        )
        _show(results, plan.folder)

    with run_folder.locked(plan.folder):
        work_through(plan.runs, sources, engine, conclude)


def work_through(
    runs: Sequence["Run"],
    sources: dict[str, "Source"],
    engine: "Engine",
    conclude: Callable[[list["Result"]], None],
) -> None:
    """Do the missing runs under a progress bar, and raise if any is still missing.

    However it ends, `conclude` gets a result for each run.
    """
    from pdseg.cli.progress import bar
    from pdseg.experiments.checkpoints import stop_requests
    from pdseg.experiments.sweeps.comparison import describe, printable
    from pdseg.experiments.sweeps.dispatch import results_before, run_missing

    results, bars = results_before(runs), bar()
    task = bars.add_task("", total=len(runs), completed=sum(run.finished for run in runs))

    def busy(count: int) -> None:
        doing = f"{count} running" if count else "" if bars.finished else "waiting for a worker"
        bars.update(task, description="stopping (Ctrl-C again: at once)" if signals else doing)

    with stop_requests() as signals:
        try:
            with bars:
                for place, run in run_missing(runs, sources, engine, lambda: bool(signals), busy):
                    results[place] = run
                    bars.advance(task, run.status != "unfinished")
                    line = printable(f"{describe(run.values)}: {run.news}")
                    bars.console.out(line, highlight=False)
                busy(0)
        finally:
            engine.close()
            conclude(results)
    for run in results:
        if run.error:
            typer.echo(printable(f"Failed: {run.folder}: {run.error}"), err=True)
    if missing := sum(run.status != "done" for run in results):
        raise PdsegError(
            f"{'stopped; ' if signals else ''}{missing} of {len(results)} runs are missing; "
            "repeat the command to finish them"
        )


def _show(results: Sequence["Result"], folder: Path) -> None:
    from pdseg.experiments.sweeps import comparison

    rows = comparison.table(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo()
    for row in rows[: MOST_ROWS + 1]:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(rows) > MOST_ROWS + 1:
        typer.echo(f"… and {len(rows) - MOST_ROWS - 1} more rows in the report")
    typer.echo(f"{comparison.caption(results)}\nReport: {folder / 'report.html'}")
