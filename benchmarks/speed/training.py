"""What share of each experiment's default training steps goes into projections.

python -m benchmarks.speed.training [--only hyperspectral aquifer camvid zebra]
"""

import time
from unittest import mock

from benchmarks.timing import duration, has_data, main, print_header, print_row
from pdseg.core.sets import ConstraintSet
from pdseg.experiments.process import tune
from tests.runs import setup_of


def timed_steps(run):
    """The seconds of each step, and of its projections."""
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
            rows.append((time.perf_counter() - start, sum(projecting)))
            projecting.clear()
    return rows


def row(run):
    """Over the steps that project. The first of them loads the compiled loops, and is left out."""
    rows = [each for each in timed_steps(run) if each[1]][1:]
    step, projections = (sum(each) / len(rows) for each in zip(*rows, strict=True))
    print_row(f"`{run}`", duration(step), duration(projections), f"{projections / step:.0%}")


def hyperspectral():
    for scene in ("farmland", "ottawa", "indian_pines") if REAL else ("farmland",):
        row(f"hyperspectral dataset={scene}")


def aquifer():
    row("aquifer dataset=arizona" if REAL else "aquifer dataset=basin")


def camvid():
    if REAL:
        row("camvid")


def zebra():
    if REAL:
        row("zebra")


if __name__ == "__main__":
    print("\n### Projections in a default training step\n")
    tune()  # as `pdseg run` does
    REAL = has_data()
    print_header("run", "a step", "its projections", "share (target: at most 20%)")
    main(hyperspectral, aquifer, camvid, zebra)
