"""How often the 95% interval of `pdseg assess` holds the true area, beside the normal interval.

python -m benchmarks.quality.assessment [FOLDER]

Labels are simulated from each scene's truth. FOLDER keeps the maps for the next time.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from benchmarks.quality import SCENES
from benchmarks.timing import print_header, print_row
from pdseg.core.assessment import Assessment, allocate
from pdseg.core.metrics import most_likely
from pdseg.data_scripts.scene import NODATA
from tests.runs import setup_of

REPEATS = 2000
COUNTS = (100, 300)
RARE = 0.01


def default_run(scene):
    setup = setup_of("hyperspectral", f"dataset={scene}")
    trainer = setup.trainer()
    for _ in trainer:
        pass
    mask = most_likely(trainer.probabilities(setup.job.problem[0]))
    return mask.numpy(), setup.job.tests[0].scene.truth


def hong_kong(data):
    """The 4% of pixels whose smoothed colour changed most."""
    folder = data / "oscd_hongkong"
    dates = [np.array(Image.open(folder / f"pair/img{date}.png"), float) for date in (1, 2)]
    before, after = ((date - date.mean((0, 1))) / date.std((0, 1)) for date in dates)
    change = np.linalg.norm(gaussian_filter(after - before, (2, 2, 0)), axis=2)
    truth = np.array(Image.open(folder / "cm/cm.png").convert("L")) > 0
    return change > np.quantile(change, 0.96), truth


def crops(data):
    """Indian Pines' 16 classes: the nearest class mean of ten random clicks on each."""
    folder, random = data / "indian_pines", np.random.default_rng(0)
    truth = np.load(folder / "Indian_pines_gt.npy").ravel() - np.uint8(1)
    cube = gaussian_filter(np.load(folder / "Indian_pines_corrected.npy").astype(float), (2, 2, 0))
    bands = ((cube - cube.mean((0, 1))) / cube.std((0, 1))).reshape(len(truth), -1)
    means = [random.choice(bands[truth == index], 10, False).mean(0) for index in range(16)]
    distances = torch.cdist(torch.from_numpy(bands), torch.from_numpy(np.stack(means)))
    return distances.argmin(1).numpy(), truth


def population(path, make, argument):
    """The confusion matrix of all the pixels that have truth."""
    if not path.exists():
        mask, truth = (np.asarray(each, np.int64).ravel() for each in make(argument))
        mask, truth = mask[truth != NODATA], truth[truth != NODATA]
        matrix = np.zeros((truth.max() + 1,) * 2, np.int64)
        np.add.at(matrix, (mask, truth), 1)
        np.save(path, matrix)
    return np.load(path)


def simulate(matrix, count, classes):
    """(class, method, 2): the coverage, and the mean width as a share of the study area."""
    random, pixels = np.random.default_rng(0), matrix.sum(1)
    shares, true = pixels / pixels.sum(), matrix.sum(0) / pixels.sum()
    wanted = allocate(shares, pixels, count)
    rows = [
        random.multivariate_hypergeometric(row, size, REPEATS)
        for row, size in zip(matrix, wanted, strict=True)
    ]
    samples, times = np.unique(np.stack(rows, 1), axis=0, return_counts=True)
    ends = []
    for counts in samples:
        areas = map(Assessment(counts, shares, pixels).area, classes)
        ends.append(
            [
                [(a.lower, a.upper), a.value + 1.96 * a.standard_error * np.array([-1, 1])]
                for a in areas
            ]
        )
    lower, upper = np.moveaxis(np.clip(ends, 0, 1), -1, 0)
    true = true[classes, None]
    covered = (lower - 1e-12 <= true) & (true <= upper + 1e-12)
    return np.average(np.stack([covered, upper - lower], -1), 0, times)


def report(name, share, results):
    """Of several classes: the worst coverage, and the mean width."""
    cells = [
        f"{each[:, method, 0].min():.1%}, {each[:, method, 1].mean():.1%}"
        for each in results
        for method in (0, 1)
    ]
    print_row(name, share, *cells)


def main(folder):
    data = Path(os.environ["PDSEG_DATA"])
    titles = [f"{count}: {method}" for count in COUNTS for method in ("pdseg", "normal")]
    print_header("coverage, width", "true share", *titles)
    maps = {scene: (default_run, scene) for scene in SCENES} | {"hong_kong": (hong_kong, data)}
    for name, recipe in maps.items():
        matrix = population(folder / f"{name}.npy", *recipe)
        share = f"{matrix[:, 1].sum() / matrix.sum():.1%}"
        report(name, share, [simulate(matrix, count, [1]) for count in COUNTS])
    matrix = population(folder / "crops.npy", crops, data)
    shares = matrix.sum(0) / matrix.sum()
    results = [simulate(matrix, count, [*range(len(matrix))]) for count in COUNTS]
    for name, chosen in (("rare", shares < RARE), ("other", shares >= RARE)):
        span = f"{shares[chosen].min():.1%} to {shares[chosen].max():.1%}"
        report(f"indian_pines, {chosen.sum()} {name} crops", span, [r[chosen] for r in results])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
