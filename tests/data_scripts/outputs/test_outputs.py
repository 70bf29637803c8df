import csv
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from pdseg.core.errors import PdsegError
from pdseg.data_scripts.annotations import read_annotations
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import write_mask
from pdseg.data_scripts.outputs.checks import check_output
from pdseg.data_scripts.outputs.figures import write_points, write_polygons
from tests.data_scripts.files import blank, dense, geotiff, nifti, refused

IMAGE, VOLUME = Grid((20, 50)), Grid((6, 20, 50))


@pytest.mark.parametrize(
    ("name", "grid", "kind", "cause"),
    [
        ("gone/a.png", IMAGE, "mask", "there is no folder"),
        ("", IMAGE, "mask", "it is a folder"),
        ("a" * 300 + ".png", IMAGE, "mask", "too long"),
        ("a.SHP", IMAGE, "points", "lower case"),
        ("a.jpg", IMAGE, "mask", "would alter the classes"),
        ("a.xyz", IMAGE, "mask", "end its name in"),
        ("a", IMAGE, "mask", "end its name in"),
        ("a.png", VOLUME, "mask", "holds no volume"),
        ("a.png", IMAGE, "probabilities", "holds no probabilities"),
        ("a.png", Grid((20_000, 20_000)), "mask", "over this format's limit"),
        ("a.csv", IMAGE, "polygons", "end its name in"),
        ("a.geojson", VOLUME, "points", "not in a volume"),
    ],
)
def test_an_output_that_cannot_be_written(tmp_path, name, grid, kind, cause):
    with refused(cause):
        check_output(tmp_path / name, grid, kind, force=True)


def test_an_existing_output_needs_force(tmp_path):
    path = tmp_path / "a.png"
    check_output(path, IMAGE)
    assert not list(tmp_path.iterdir())
    path.touch()
    with refused("a.png exists; give --force"):
        check_output(path, IMAGE)
    check_output(path, IMAGE, force=True)
    with refused("shares a file with the output"):
        check_output(path, IMAGE, force=True, others=[tmp_path / "." / "a.png"])


def test_no_input_is_overwritten_under_any_name(tmp_path):
    pytest.importorskip("rasterio")
    for name in ("in.mat", "cube.dat", "cube.hdr", "photos/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "soft.png").symlink_to("in.mat")
    (tmp_path / "hard.png").hardlink_to(tmp_path / "in.mat")
    inputs = [f"{tmp_path}/in.mat:T1", tmp_path / "cube.dat", tmp_path / "photos"]
    for name in ("in.mat", "photos/../in.mat", "soft.png", "hard.png", "cube.img", "photos/a.png"):
        with refused("would overwrite the input"):
            check_output(tmp_path / name, IMAGE, inputs=inputs, force=True)
    check_output(tmp_path / "cube.png", IMAGE, inputs=inputs)


def test_a_full_disk_is_told_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=500e6))
    grid = Grid((10_000, 10_000))
    check_output(tmp_path / "a.h5", grid)
    with refused("may take 801 MB, and the disk has 500 MB free"):
        check_output(tmp_path / "a.h5", grid, "probabilities")


def test_a_missing_folder_at_writing_is_one_line(tmp_path):
    with pytest.raises(PdsegError, match=r"\Acannot write .*a.png: No such file or directory\Z"):
        write_mask(tmp_path / "gone" / "a.png", [[1]])


def scene(folder, kind):
    if kind == "map":
        return open_stack([geotiff(folder / "in.tif", np.ones((20, 50), np.uint8))])
    if kind == "nifti":
        return open_stack([nifti(folder / "in.nii", np.ones((50, 50, 50), np.uint8), np.eye(4))])
    return blank(folder, VOLUME.shape if kind == "volume" else IMAGE.shape)


VECTORS = [(kind, end) for kind in ("map", "image") for end in ("geojson", "gpkg", "shp")]


@pytest.mark.parametrize(("kind", "suffix"), VECTORS)
def test_polygons_cover_exactly_their_classes(tmp_path, kind, suffix):
    pytest.importorskip("pyogrio")
    stack, path = scene(tmp_path, kind), tmp_path / f"out.{suffix}"
    mask = np.random.default_rng(0).choice([0, 1, 2, 255], (20, 50), p=[0.1, 0.75, 0.1, 0.05])
    write_polygons(path, np.zeros_like(mask), stack.grid, {})
    write_polygons(path, mask, stack.grid, {1: "crop", 2: "étang"})
    found = read_annotations(path, stack)
    assert found.classes == {1: "crop", 2: "étang"}
    np.testing.assert_array_equal(dense(found, stack.grid, 0), mask % 255)
    if suffix == "geojson":
        x, y = np.array(
            json.loads(path.read_bytes())["features"][0]["geometry"]["coordinates"][0]
        ).T
        assert np.sum((x[:-1] - x[0]) * np.diff(y)) > 0  # anticlockwise
        assert kind != "map" or 14.9 < x[0] < 15.1


@pytest.mark.parametrize(
    ("kind", "suffix"), [*VECTORS, *[(kind, "csv") for kind in ("map", "image", "volume", "nifti")]]
)
def test_points_to_label_read_back(tmp_path, kind, suffix):
    pytest.importorskip("pyogrio")
    stack, path = scene(tmp_path, kind), tmp_path / f"out.{suffix}"
    pixels = np.array([[2, 5, 40], [0, 0, 0], [5, 19, 49]])[:, -stack.grid.ndim :]
    strata = ["=1+1", "-5", 'a, "b"']
    write_points(path, pixels, stack.grid, {"stratum": strata, "weight": np.array([0.5, 1, 2])})
    found = read_annotations(path, stack)
    assert [list(row.pixel) for row in found.rows] == pixels.tolist()
    assert [(row.fields["id"], row.fields["stratum"]) for row in found.rows] == [
        *zip("123", strata, strict=True)
    ]
    assert (len(found.blank), len(found.pixels), found.classes) == (3, 0, {})
    if suffix == "csv":
        header, *rows = csv.reader(path.read_text().splitlines())
        assert header[:2] == (["longitude", "latitude"] if kind == "map" else ["index", "axis-0"])
        assert (header[-1], rows[0][-3]) == ("label", "'=1+1")
        path.write_text(path.read_text().replace("0.5,\n", "0.5,water\n"))
        assert read_annotations(path, stack).pixels.tolist() == pixels[:1].tolist()
