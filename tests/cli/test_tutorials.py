"""Runs the commands of docs/getting-started.md, on simulated files."""

import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pdseg.core.features import backbone
from pdseg.data_scripts.masks import read_mask
from pdseg.data_scripts.outputs.figures import write_points
from pdseg.data_scripts.vectors import read_vectors
from tests.cli.scenes import clicks, disc, flood, iou, photo
from tests.data_scripts.files import geotiff
from tests.photos import save_tiny_dinov2

PAGE = Path(__file__).parents[2] / "docs/getting-started.md"
SECTIONS = PAGE.read_text("utf-8").split("\n## ")[1:]
FLOOD, STACK, PHOTO = (re.findall(r"```sh\npdseg (.*)\n```", section) for section in SECTIONS)


def run(pdseg, command):
    outcome = pdseg(*shlex.split(command))
    assert outcome.status == 0, outcome.err
    return outcome.out


def test_the_flood(pdseg):
    pytest.importorskip("pyogrio")
    truth, later = flood(), flood("next_", centre=(30, 15), radius=7)
    grid = read_mask(geotiff(Path("truth.tif"), truth.astype(np.uint8)))[1]
    write_points("flooded.gpkg", clicks(truth, 20)[:, ::-1], grid, {"label": ["flood"] * 20})
    segment, predict = FLOOD
    assert "km²" in run(pdseg, segment)
    mask, written = read_mask("flood.tif")
    assert (iou(mask == 1, truth) > 0.85, written) == (True, grid)
    layer = read_vectors(Path("flood.gpkg"))
    assert [kind for _, kind, _ in layer.figures(layer.places)] == ["polygon"]
    run(pdseg, predict)
    assert iou(read_mask("next.tif")[0] == 1, later) > 0.75


def test_the_stack(pdseg):
    tifffile = pytest.importorskip("tifffile")
    truth = sum(disc((10, 40, 44), at, (2.6, 9, 9)) for at in [(3, 11, 11), (6, 28, 30)]) > 0
    noise = np.random.default_rng(0).normal(0, 30, truth.shape)
    tifffile.imwrite("stack.tif", (300 + 150 * truth + noise).astype(np.uint16))
    rows = [f"{n},{z},{y},{x}" for n, (x, y, z) in enumerate(clicks(truth, 30))]
    Path("nuclei.csv").write_text("\n".join(["index,axis-0,axis-1,axis-2", *rows]))
    first, second = STACK
    printed = run(pdseg, first)
    mask, grid = read_mask("nuclei.tif")
    assert (iou(mask == 1, truth) > 0.8, grid.spacing, grid.unit) == (True, (2, 0.5, 0.5), "um")
    assert f"{(mask == 1).sum() * 0.5:.4g} µm³" in printed
    assert str(Path("nuclei/suggestions.csv")) in printed
    report = Path("nuclei/report.html").read_text("utf-8")
    assert re.findall(r"The slice (.) = ", report) == ["z", "y", "x"]
    assert 'viewBox="0 0 44.0 40.0"' in report and 'viewBox="0 0 40.0 40.0"' in report

    with Path("nuclei/suggestions.csv").open() as given, Path("more.csv").open("w") as labelled:
        reader = csv.DictReader(given)
        (writer := csv.DictWriter(labelled, reader.fieldnames)).writeheader()
        for row in reader:
            writer.writerow(row | {"label": int(truth[*(int(row[axis]) for axis in "zyx")])})
    run(pdseg, second)
    assert iou(read_mask("nuclei.tif")[0] == 1, truth) > 0.8


@pytest.mark.parametrize("command", PHOTO)
def test_the_photo(pdseg, command, tmp_path, monkeypatch):
    if pretrained := "none" not in command:
        save_tiny_dinov2(tmp_path)
        monkeypatch.setattr(backbone, "folder_of", lambda model: tmp_path)
    truth = disc((380, 480), (190, 230), (140, 160))
    turned = Image.Exif()
    turned[0x0112] = 6  # stored on its side
    Image.fromarray(np.rot90(photo(truth))).save("photo.jpg", exif=turned)
    assert ("Features: dinov2" in run(pdseg, command)) == pretrained
    assert iou(read_mask(command.split()[-1])[0] == 1, truth) > 0.9
