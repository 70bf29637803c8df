"""`pdseg sweep` and `pdseg report`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from pdseg.cli.data import download_progress
from pdseg.cli.options import ConfigFolders, Overrides, Trusted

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
    from pdseg.experiments.engines.local import preload
    from pdseg.experiments.sweeps.grid import expand

    overrides, folders = overrides or [], config_dir or []
    if "=" in experiment and not Path(experiment).is_file():
        experiment, overrides = "default", [experiment, *overrides]
    grid = expand(experiment, overrides, folders)
    if scheduler is None and not dry_run:
        preload()

    from rich.console import Console

    from pdseg.cli.sweep_output import RunsProgress, print_failures, print_plan, print_table
    from pdseg.experiments.run_folder import locked
    from pdseg.experiments.sweeps.comparison import Result
    from pdseg.experiments.sweeps.dispatch import engine_for, work_through
    from pdseg.experiments.sweeps.plan import check_runs, configs_of, load_sources, plan_of
    from pdseg.experiments.sweeps.report import SWEEP_MARK, check_ours, write_comparison

    plan = plan_of(Path(experiment).stem, configs_of(grid, folders, trust or []))
    check_ours(plan.folder, SWEEP_MARK)

    def conclude(results: list[Result]) -> None:
        write_comparison(plan.folder, f"Sweep {plan.name}", results, SWEEP_MARK)
        print_table(results, plan.folder)
        print_failures(results)

    with closing(engine_for(plan.runs, jobs, None if dry_run else scheduler)) as engine:
        with download_progress() as progress:
            sources = load_sources(plan.missing, progress)
        with Console(stderr=True).status(f"Checking {len(plan.missing)} configs"):
            check_runs(plan.missing, sources, here=scheduler is None)
        print_plan(plan, listed=dry_run)
        if not dry_run:
            with locked(plan.folder):
                work_through(plan.runs, sources, engine, RunsProgress(plan.runs), conclude)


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
    from pdseg.cli.sweep_output import print_table
    from pdseg.experiments.sweeps.comparison import printable
    from pdseg.experiments.sweeps.gather import gather
    from pdseg.experiments.sweeps.report import compare

    results, skipped = gather(folders)
    print_table(results, compare(results, output))
    for reason in (*skipped, *(run.error for run in results if run.error)):
        typer.echo(f"Left out: {printable(reason)}", err=True)
