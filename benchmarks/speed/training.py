"""What share of each experiment's default training steps goes into projections.

python -m benchmarks.speed.training [EXPERIMENT [KEY=VALUE ...]]
"""

import sys
import time
from unittest import mock

from benchmarks.runs import SCENES, setup_of
from benchmarks.timing import print_header, print_row
from pdseg.core.sets import ConstraintSet

RUNS = [
    "hyperspectral",
    *(f"hyperspectral dataset={scene}" for scene in SCENES),
    "aquifer dataset=arizona",
    "camvid",
    "zebra",
]


def timed_steps(run):
    """The seconds of each step that projects, and of its projections."""
    solve, projecting = ConstraintSet.solve, []

    def timed(*arguments, **options):
        start = time.perf_counter()
        solution = solve(*arguments, **options)
        projecting.append(time.perf_counter() - start)
        return solution

    trainer, rows = setup_of(*run.split()).trainer(), []
    with mock.patch.object(ConstraintSet, "solve", timed):
        while trainer.done < trainer.steps:
            start = time.perf_counter()
            trainer.step()
            if projecting:
                rows.append((time.perf_counter() - start, sum(projecting)))
            projecting.clear()
    return rows


def main():
    print_header("run", "ms a step", "ms in projections", "share (target: at most 20%)")
    for run in [" ".join(sys.argv[1:])] if sys.argv[1:] else RUNS:
        rows = timed_steps(run)[1:]  # the first loads the compiled loops
        step, projections = (1000 * sum(each) / len(rows) for each in zip(*rows, strict=True))
        print_row(run, f"{step:.1f}", f"{projections:.1f}", f"{projections / step:.0%}")


if __name__ == "__main__":
    main()
