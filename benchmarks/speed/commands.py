"""Start-up, and whole `pdseg run` commands beside the same command with a classical baseline.

python -m benchmarks.speed.commands [--only start runs papers] [--threads N]
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import Cost, Table, has_data, kernels, main, pdseg, python
from pdseg.experiments.process import tune
from pdseg.experiments.run import execute
from tests.runs import setup_of

PROJECT = (
    "import torch; from pdseg import sets; sets.TotalVariation(9.0).project(torch.rand(32, 32))"
)
EMBEDDED = [("hyperspectral", "forest"), ("aquifer", "forest")]
REAL = [
    ("hyperspectral dataset=yellow_river_a", "forest"),
    ("hyperspectral dataset=indian_pines", "forest"),
    ("hyperspectral dataset=ottawa network=hyperbolic", None),
    ("aquifer dataset=arizona", "forest"),
    ("motorbike", "grabcut"),
    ("camvid steps=200", None),
    ("potts1 steps=200", None),
]


def best(command, *arguments):
    """The better of two, since the first may compile, or find the disk cold."""
    return min((command(*arguments) for _ in range(2)), key=lambda cost: cost.seconds)


def start():
    table = Table("Start-up", "a Python that imports Typer, or in the last three rows PyTorch")
    typer, torch = (best(python, "-c", f"import {name}") for name in ("typer", "torch"))
    for command in ("--help", "list", "data list"):
        table.row(f"`pdseg {command}`", "", best(pdseg, *command.split()), typer)
    shown = best(pdseg, "run", "hyperspectral", "--show-config")
    table.row("`pdseg run --show-config`", "", shown, torch)
    imported = best(python, "-c", "from pdseg import DistanceLoss, sets")
    table.row("`from pdseg import DistanceLoss, sets`", "", imported, torch)
    table.row("The same, and a first projection", "32×32", best(python, "-c", PROJECT), torch)


def runs():
    table = Table("`pdseg run`", "importing PyTorch, and the run's convolutions and products")
    importing = best(python, "-c", "import torch").seconds
    for run, baseline in EMBEDDED + (REAL if has_data() else []):
        with tempfile.TemporaryDirectory() as name:
            setup, command = setup_of(*run.split()), partial(pdseg, "run", folder=Path(name))
            floor = kernels(partial(execute, setup, Path(name) / "floor")).seconds
            peer = baseline and (baseline, command(*run.split(), f"baseline={baseline}"))
            images, shape = len(setup.job.problem), setup.job.problem[0].image.shape
            size = f"{images} of " * (images > 1) + "×".join(map(str, shape))
            table.row(f"`{run}`", size, command(*run.split()), Cost(importing + floor), peer)


def papers():
    table = Table("A step of `preset=paper`", "none; the networks' tables have theirs")
    for run in ["hyperspectral", *(["aquifer dataset=arizona", "camvid", "zebra"] * has_data())]:
        trainer = setup_of(*run.split(), "preset=paper").trainer()
        steps = trainer.steps
        trainer.done = steps // 2  # past any warm-up
        trainer.step()
        table.row(f"`{run}`", f"one of {steps:,} steps", trainer.step)


if __name__ == "__main__":
    tune()  # as `pdseg run` does
    main(start, runs, papers, threads=None)
