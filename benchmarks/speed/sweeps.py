"""A sweep beside one `pdseg run` command a run, on the embedded, simulated scene."""

import os
import tempfile
from pathlib import Path

from benchmarks.timing import Cost, Table, main, pdseg, python

RECIPES = {
    "smoke": ["preset=smoke", "device=cpu"],
    "one-step": ["steps=1", "features=standardised", "objective=penalty", "device=cpu"],
}
SWEEPS = {"smoke": [(4, 2), (20, 1), (40, 2)], "one-step": [(100, 2)]}  # runs and jobs
IMPORTS = """
import gc, os
gc.disable()
import torch, h5py, hydra, pydantic, typer, matplotlib.figure
os._exit(0)
"""
# One run's least seconds, in a process with the command's settings.
WARM = """
import pathlib, sys
from pdseg.experiments.process import tune
tune()
from tests.runs import metrics_of
from benchmarks.timing import quickest
pathlib.Path(sys.argv[1]).write_text(str(*quickest(lambda: metrics_of(*sys.argv[2:]))))
"""


def sweeps() -> None:
    table = Table("Sweeps", "the imports, and the runs in a warm process, divided among the jobs")
    imports = min(python("-c", IMPORTS).seconds for _ in range(2))
    for name, overrides in RECIPES.items():
        recipe = ["hyperspectral", *overrides]
        with tempfile.TemporaryDirectory() as scratch:
            python("-c", WARM, note := Path(scratch, "seconds"), *recipe)
            warm = float(note.read_text())
            alone = ["run", *recipe, f"threads={min(2, os.cpu_count())}"]
            command = min(pdseg(*alone, folder=Path(scratch)).seconds for _ in range(2))
            for runs, jobs in SWEEPS[name]:
                options = f"seed=range({runs})", f"--jobs={jobs}", f"output_dir={runs}-{jobs}"
                table.row(
                    f"`pdseg sweep --jobs {jobs}`",
                    f"{runs} {name} runs",
                    pdseg("sweep", *recipe, *options, folder=Path(scratch)),
                    Cost(imports + runs * warm / jobs),
                    ("a command each", Cost(runs * command)),
                )


if __name__ == "__main__":
    main(sweeps)
