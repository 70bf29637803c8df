"""Progress bars, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

if TYPE_CHECKING:
    from pdseg.experiments.history import Row
    from pdseg.experiments.run import Watch

LONG = 60  # seconds; a run that will take longer says so


def bar() -> progress.Progress:
    return progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        speed_estimate_period=600,
    )


@contextmanager
def training_progress(steps: int) -> Iterator["Watch"]:
    bars = bar()
    task = bars.add_task("", total=steps)
    times: list[float] = []

    def watch(done: int, row: "Row | None") -> None:
        if not times:
            bars.reset(task, completed=done)
            bars.start()
        bars.update(
            task, completed=done, description=f"distance {row['distance']:.3g}" if row else ""
        )
        if len(times) < 4:  # the first step compiles and allocates: time the two after it
            times.append(time.perf_counter())
            step = (times[-1] - times[1]) / 2 if len(times) == 4 else 0
            if step * (steps - done) > LONG:
                bars.console.print(
                    f"A step takes {step:.2g} s, so this run will take about "
                    f"{step * (steps - done) / 60:.0f} min. Ctrl-C saves it for `pdseg resume`.",
                    soft_wrap=True,
                )

    try:
        yield watch
    finally:
        if times:
            bars.stop()
