"""What `pdseg sweep`, `report` and `reproduce` print about their runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import typer

from pdseg.cli.progress import bar
from pdseg.experiments.run_folder import REPORT
from pdseg.experiments.sweeps.comparison import Result, caption, describe, printable, table

if TYPE_CHECKING:
    from pdseg.experiments.sweeps.plan import Plan, Run

MOST_ROWS = 100  # of the table in the terminal


class RunsProgress:
    """A bar, and above it a line for each run that ends."""

    def __init__(self, runs: Sequence["Run"]) -> None:
        self._bar = bar()
        done = sum(run.finished for run in runs)
        self._task = self._bar.add_task("", total=len(runs), completed=done)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.update(self._task, description="")
        self._bar.stop()

    def busy(self, running: int, stopping: bool) -> None:
        doing = f"{running} running" if running else "waiting for a worker"
        doing = "stopping (Ctrl-C again: at once)" if stopping else doing
        self._bar.update(self._task, description=doing)

    def ended(self, result: Result) -> None:
        self._bar.advance(self._task, result.status != "unfinished")
        line = printable(f"{describe(result.values)}: {result.news}")
        self._bar.console.out(line, highlight=False)


def print_plan(plan: "Plan", listed: bool) -> None:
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


def print_table(results: Sequence[Result], folder: Path) -> None:
    rows = table(results)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo()
    for row in rows[: MOST_ROWS + 1]:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    if len(rows) > MOST_ROWS + 1:
        typer.echo(f"… and {len(rows) - MOST_ROWS - 1} more rows in the report")
    typer.echo(f"{caption(results)}\nReport: {folder / REPORT}")


def print_failures(results: Sequence[Result]) -> None:
    for run in results:
        if run.error:
            typer.echo(printable(f"Failed: {run.folder}: {run.error}"), err=True)
