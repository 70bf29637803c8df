import csv
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.data_scripts.files import geotiff

QUICK = ("--area", "0.1:0.3", "--set", "steps=6", "--features", "none")


@pytest.mark.parametrize("most_pixels", [10_000, 1000], ids=["whole", "sampled"])
def test_labelled_suggestions_go_back_into_points(pdseg, most_pixels):
    truth = np.zeros((50, 80), np.uint8)
    truth[20:45, 45:75] = 1
    noise = np.random.default_rng(0).normal(0, 0.3, (2, *truth.shape))
    image = (truth + noise).astype(np.float32)
    image[:, :, :30] = np.nan
    geotiff("scene.tif", image)
    Path("first.csv").write_text("col,row\n50,25\n70,40\n")
    common = ("segment", "scene.tif", "--points", "first.csv", *QUICK)
    limit = ("--set", f"simulate.most_pixels={most_pixels}")
    outcome = pdseg(*common, *limit, "-o", "a.tif", "--run-dir", "a")
    assert outcome.status == 0, outcome.err

    with Path("a/suggestions.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 20 and {row["label"] for row in rows} == {""}
    assert min(int(row["x"]) for row in rows) >= 30
    wanted = {(x, y, truth[y, x]) for x, y in ((int(r["x"]), int(r["y"])) for r in rows[:10])}
    for row in rows[:10]:
        row["label"] = truth[int(row["y"]), int(row["x"])]
    with Path("a/suggestions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])

    outcome = pdseg(*common, "--points", "a/suggestions.csv", "-o", "b.tif", "--run-dir", "b")
    assert outcome.status == 0, outcome.err
    with h5py.File("b/results.h5") as file:
        assert {*map(tuple, file["points"][:].tolist())} == wanted | {(50, 25, 1), (70, 40, 1)}

    assert "a/map_sample.csv" in pdseg("assess", "a", "--count", 10).out
