import csv
import json
from pathlib import Path

import numpy as np
import pytest

from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.masks import read_mask, write_mask
from pdseg.experiments.assess.strata import Strata
from tests.data_scripts.files import EAST, NORTH, UTM, geotiff, nifti

SAMPLE = "map_sample.csv"

TRUTH = np.zeros((40, 70), np.uint8)
TRUTH[5:25, 10:40] = 1
MAP = np.roll(TRUTH, 4, 1)
MAP[:, 60:] = 255


def rows_of(path=SAMPLE):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def save(rows, path=SAMPLE, **options):
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)


def pixel_of(row):
    return tuple(int(row[axis]) for axis in "zyx" if axis in row)


def labelled(truth, path=SAMPLE):
    rows = [row | {"label": str(truth[pixel_of(row)])} for row in rows_of(path)]
    save(rows, path)
    return rows


def figures(pdseg, mask="map.png", *options, points=SAMPLE):
    outcome = pdseg("assess", mask, "--points", points, "--json", *options)
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def refusal(pdseg, *arguments):
    outcome = pdseg("assess", *arguments)
    assert outcome.status == 2 and outcome.err.count("\n") == 1
    return outcome.err


@pytest.fixture
def rows(pdseg):
    write_mask("map.png", MAP)
    assert pdseg("assess", "map.png", "--count", 100).status == 0
    return labelled(TRUTH)


def test_the_figures_follow_from_the_labels(pdseg, rows):
    found = figures(pdseg)
    mapped, true = np.array([(MAP[pixel_of(row)], int(row["label"])) for row in rows]).T
    assert found["counts"] == np.histogram2d(mapped, true, 2)[0].tolist()
    area = found["classes"][1]["area"]
    expected = 1800 * true[mapped == 0].mean() + 600 * true[mapped == 1].mean()
    assert area["value"] == pytest.approx(expected)
    assert area["lower"] < 600 < area["upper"]
    assert (found["unit"], found["study_area"]) == ("pixels", 2400)
    text = pdseg("assess", "map.png", "--points", SAMPLE).out
    assert f"{area['value']:.4g} ({area['lower']:.4g} to {area['upper']:.4g})" in text


def test_the_sample_is_seeded_and_hides_the_map(pdseg):
    write_mask("map.png", MAP)
    for name, seed in (("a.csv", 0), ("b.csv", 0), ("c.csv", 1)):
        pdseg("assess", "map.png", "-o", name, "--seed", seed)
    rows = rows_of("a.csv")
    assert rows == rows_of("b.csv") != rows_of("c.csv")
    assert [*rows[0]] == ["index", "axis-0", "axis-1", "x", "y", "id", "sample", "label"]
    assert {row["label"] for row in rows} == {""}
    mapped = np.array([MAP[pixel_of(row)] for row in rows])
    assert len({*map(pixel_of, rows)}) == 300 and {*mapped} == {0, 1}
    assert np.count_nonzero(np.diff(mapped)) > 100


def test_labels_are_never_overwritten(pdseg, rows):
    assert "may hold labels" in refusal(pdseg, "map.png")
    assert rows_of() == rows


def test_labels_as_people_type_them(pdseg, rows):
    clean = figures(pdseg, "map.png", "--class", "1=Open water")
    words = (["0", " Background", "no", "FALSE", "0,0"], ["1.0", "open  WATER", "Yes", "y", "true"])
    typed = [row | {"label": words[int(row["label"])][at % 5]} for at, row in enumerate(rows)]
    save([*typed[::-1], typed[0], rows[1] | {"label": ""}], delimiter=";")
    assert figures(pdseg, "map.png", "--class", "1=Open water") == clean
    assert "unknown class 'open WATER'" in refusal(pdseg, "map.png", "--points", SAMPLE)


def test_unlabelled_and_deleted_rows_are_named_and_left_out(pdseg, rows):
    rows[0]["label"], rows[2]["label"] = "", "?"
    save(rows[:-1])
    found = figures(pdseg)
    assert (found["blank"], found["absent"]) == (["line 2", "line 4"], ["id 100"])
    assert found["labelled"] == np.sum(found["counts"]) == 97
    assert "2 of 100 points (line 2, line 4)" in pdseg("assess", "map.png", "--points", SAMPLE).out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row | {"label": ""}, "no row is labelled"),
        (lambda row: row | {"label": row["label"].strip("0")}, "never taken for background"),
        (lambda row: row | {"label": "2"}, "line 2: unknown class"),
        (lambda row: row | {"axis-0": int(row["y"]) ^ 1, "label": "0"}, "moved"),
        (lambda row: {key: row[key] for key in ("x", "y", "label")}, "not a sample"),
        (lambda row: {key: row[key] for key in ("x", "y", "sample")}, "no field 'label'"),
    ],
)
def test_a_file_that_would_mislead_is_refused(pdseg, rows, change, message):
    save([change(row) for row in rows])
    assert message in refusal(pdseg, "map.png", "--points", SAMPLE)


def test_another_mask_is_noticed_and_another_format_is_not(pdseg, rows):
    write_mask("same.h5", MAP)
    assert figures(pdseg, "same.h5")["classes"] == figures(pdseg)["classes"]
    for name, other in (
        ("moved.png", np.roll(MAP, 1, 0)),
        ("one.png", MAP | np.eye(40, 70, 39, "u1")),
    ):
        write_mask(name, other)
        assert "was not drawn from" in refusal(pdseg, name, "--points", SAMPLE)


def test_within_limits_the_sample_and_the_areas(pdseg):
    inside = np.zeros_like(MAP)
    inside[:10] = 1
    write_mask("map.png", MAP)
    write_mask("part.png", inside)
    said = pdseg("assess", "map.png", "--within", "part.png", "--count", 1000).out
    assert "Drew 600 points" in said and "--within part.png" in said
    labelled(TRUTH)
    area = figures(pdseg, "map.png", "--within", "part.png")["classes"][1]["area"]
    assert (area["lower"], area["upper"]) == pytest.approx((150, 150))
    assert "--within" in refusal(pdseg, "map.png", "--points", SAMPLE)


def test_a_class_that_the_map_lacks_can_be_added(pdseg, rows):
    save([rows[0] | {"label": "cloud"}, *rows[1:]])
    cloud = figures(pdseg, "map.png", "--class", "7=cloud")["classes"][2]
    assert cloud["mapped_area"] == 0 < cloud["area"]["value"]
    assert cloud["users_accuracy"] is None and cloud["producers_accuracy"]["upper"] == 0
    assert "both class" in refusal(pdseg, "map.png", "--points", SAMPLE, "--class", "7=1")
    assert "1=water" in refusal(pdseg, "map.png", "--class", "water")


def test_in_degrees_equal_ground_has_equal_chance(pdseg):
    mask = np.zeros((80, 2100), np.uint8)  # wider than a tile
    geotiff("map.tif", mask, crs="EPSG:4326", transform=_affine(0.01, 0, 0, 0, -1, 80))
    north = mask.copy()
    north[:20] = 1
    pdseg("assess", "map.tif", "--count", 3000)
    assert max(pixel_of(row)[1] for row in labelled(north)) > 2048
    found = figures(pdseg, "map.tif")
    area = found["classes"][1]["area"]
    sines = np.sin(np.radians([60, 80]))
    zone = 6371.0**2 * np.radians(21)
    assert (found["unit"], found["study_area"]) == ("km²", pytest.approx(zone * sines[1], 0.01))
    assert area["value"] == pytest.approx(zone * (sines[1] - sines[0]), 0.15)  # in pixels, twice it


def _affine(*values):
    return pytest.importorskip("rasterio").Affine(*values)


def test_a_geojson_sample_on_a_map(pdseg):
    pytest.importorskip("rasterio")
    grid = Grid(MAP.shape, UTM, (10.0, 0.0, EAST, 0.0, -10.0, NORTH))
    write_mask("map.tif", MAP, grid)
    for name in (SAMPLE, "sample.geojson"):
        pdseg("assess", "map.tif", "-o", name)
    layer = json.loads(Path("sample.geojson").read_text())
    for feature, row in zip(layer["features"], labelled(TRUTH), strict=True):
        feature["properties"]["label"] = row["label"]
    Path("sample.geojson").write_text(json.dumps(layer))
    found = figures(pdseg, "map.tif", points="sample.geojson")
    assert found == figures(pdseg, "map.tif")
    assert found["classes"][1]["mapped_area"] == pytest.approx(0.06)


def test_a_volume_is_measured_in_millilitres(pdseg):
    volume = np.zeros((6, 140, 20), np.uint8)
    volume[1:4, 120:, 5:10] = 2
    nifti(Path("map.nii.gz"), volume.T, np.diag([1.0, 2.0, 5.0, 1.0]))
    pdseg("assess", "map.nii.gz", "--count", 60)
    labelled(volume)
    found = figures(pdseg, "map.nii.gz")
    assert found["unit"] == "mL" and found["overall_accuracy"]["value"] == pytest.approx(1)
    assert [each["class"] for each in found["classes"]] == [0, 2]
    assert found["classes"][1]["area"]["value"] == pytest.approx(3)


def test_every_pixel_of_a_stratum_is_as_likely(tmp_path):
    write_mask(tmp_path / "map.png", np.arange(60).reshape(6, 10) % 3 == 0)
    strata = Strata(tmp_path / "map.png")
    census, times = strata.census(), np.zeros((6, 10))
    for seed in range(300):
        times[*strata.draw(census, 24, seed).T] += 1
    rare = np.arange(60) % 3 == 0
    assert np.abs(times.ravel() / 300 - np.where(rare, 10 / 20, 14 / 40)).max() < 0.11


def test_a_run_folder_brings_its_class_names(pdseg):
    assert pdseg("run", "hyperspectral", "preset=smoke", "output_dir=run").status == 0
    assert "1 or 'changed'" in pdseg("assess", "run", "--count", 20).out
    names = np.array(["Unchanged", "changed"])[read_mask("run/mask.png")[0]]
    labelled(names, "run/mask_sample.csv")
    assert figures(pdseg, "run", points="run/mask_sample.csv")["overall_accuracy"]["upper"] == 1
    assert "no finished run" in refusal(pdseg, ".")
