"""The ways of enforcing an area, with equal tuning: accuracy and time on five real scenes.

Each takes the best of equally many values of α on one seed, and is then scored on three others.

python -m benchmarks.quality.enforcement
"""

from statistics import fmean

from benchmarks.quality import SCENES
from benchmarks.timing import print_header, print_row
from tests.runs import metrics_of

METHODS = ("distance", "sum_of_distances", "size_penalty", "log_barrier")
ALPHAS = dict.fromkeys(METHODS, (10, 100, 1000, 10_000, 100_000))
# The barrier acts inside the bounds too, so its useful weights are smaller.
ALPHAS["log_barrier"] = (0.01, 0.1, 1, 10, 100)
TUNING, SCORING = [10], range(3)


def runs(method, alpha, seeds):
    """For each scene, the metrics of each seed."""
    overrides = (
        f"enforcement={method}",
        "schedule=constant",
        "schedule.per_pixel=true",
        f"schedule.alpha={alpha}",
    )
    return [
        [metrics_of("hyperspectral", f"dataset={scene}", f"seed={s}", *overrides) for s in seeds]
        for scene in SCENES
    ]


def mean(scenes, key):
    return fmean(run[key] for seeds in scenes for run in seeds)


def main():
    print_header("enforcement", "IoU at each α tried", "α", *SCENES, "mean", "worst", "CPU s")
    for method in METHODS:
        tried = {alpha: mean(runs(method, alpha, TUNING), "iou") for alpha in ALPHAS[method]}
        alpha = max(tried, key=tried.get)
        scenes = runs(method, alpha, SCORING)
        print_row(
            method,
            ", ".join(f"{iou:.2f}" for iou in tried.values()),
            alpha,
            *(f"{mean([seeds], 'iou'):.3f}" for seeds in scenes),
            f"{mean(scenes, 'iou'):.3f}",
            f"{min(run['iou'] for seeds in scenes for run in seeds):.2f}",
            f"{mean(scenes, 'cpu_seconds'):.2f}",
        )


if __name__ == "__main__":
    main()
