"""The IoU of `pdseg run hyperspectral` and its variants on five real scenes: mean (worst seed).

python -m benchmarks.quality.scenes [ROW ...]
"""

import sys
from statistics import fmean

from benchmarks.quality import SCENES
from benchmarks.timing import print_header, print_row
from tests.runs import metrics_of

SEEDS = range(5)
ROWS = {
    "default": "",
    "bounds 0.9 to 1.6": "simulate.lower=0.9 simulate.upper=1.6",
    "bounds 0.6 to 1.1": "simulate.lower=0.6 simulate.upper=1.1",
    "no distance term": "schedule=constant schedule.alpha=0",
    "no distance term, retuned": "schedule=constant schedule.alpha=0 objective.grow.background=0.1",
    "hyperbolic": "network=hyperbolic",
    "resnet": "network=resnet",
    "the paper's loss": (
        "preset=paper cube=false network.layers=6 network.ends=learned "
        "optimizer=adam optimizer.lr=0.01 steps=100"
    ),
    "forest, same clicks and area": "baseline=forest",
}


def main():
    print_header("", *SCENES, "mean")
    for name in sys.argv[1:] or ROWS:
        scores = [
            [
                metrics_of("hyperspectral", f"dataset={scene}", f"seed={seed}", *ROWS[name].split())
                for seed in SEEDS
            ]
            for scene in SCENES
        ]
        ious = [[run["iou"] for run in runs] for runs in scores]
        cells = (f"{fmean(each):.3f} ({min(each):.2f})" for each in ious)
        print_row(name, *cells, f"{fmean(map(fmean, ious)):.3f}")


if __name__ == "__main__":
    main()
