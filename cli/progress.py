"""Progress bars, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

if TYPE_CHECKING:
    from pdseg.experiments.history import Row
    from pdseg.experiments.run import Watch

LONG = 60  # seconds; a run that will take longer says so


def bar(left: progress.ProgressColumn | None = None) -> progress.Progress:
    return progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
        left or progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        speed_estimate_period=600,
    )


@contextmanager
def training_progress(steps: int) -> Iterator["Watch"]:
    bars = bar(progress.TextColumn("{task.fields[left]}", style="progress.remaining"))
    task = bars.add_task("", total=steps, left="-:--:--")
    estimated = False

    def watch(done: int, row: "Row | None", left: float | None) -> None:
        nonlocal estimated
        distance = f"distance {row['distance']:.3g}" if row else ""
        bars.update(task, completed=done, description=distance)
        bars.start()
        if left is None:
            return
        bars.update(task, left=str(timedelta(seconds=round(left))))
        if not estimated and left > LONG:
            bars.console.print(
                f"This will take about {left / 60:.0f} min. Ctrl-C saves it for `pdseg resume`.",
                soft_wrap=True,
            )
        estimated = True

    try:
        yield watch
    finally:
        if bars.live.is_started:
            bars.stop()
