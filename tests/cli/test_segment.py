import csv
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import yaml
from PIL import Image

import pdseg as library
from pdseg.core.errors import InputError
from pdseg.data_scripts.masks import read_mask
from pdseg.experiments.sources.files import files
from tests.cli.scenes import (
    QUICK,
    bands,
    check_refused,
    clicks,
    disc,
    flood,
    iou,
    photo,
    write_clicks,
)
from tests.data_scripts.files import geotiff

FLOOD = ("segment", "after.tif", "--before", "before.tif", "--points", "p.csv")
OUT = ("-o", "out.tif", "--run-dir", "run")


@pytest.fixture
def truth(pdseg):
    truth = flood()
    write_clicks("p.csv", {"water": truth})
    return truth


def mask_in(path="out.tif"):
    return read_mask(path)[0]


def config_of(folder="run"):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


def test_the_config_runs_again_from_anywhere_to_the_same_model(pdseg, truth, monkeypatch):
    assert pdseg(*FLOOD, "--area", "10:20%", *OUT, *QUICK).status == 0
    run = Path("run").absolute()
    monkeypatch.chdir("..")
    assert pdseg("run", run / "config.yaml", "output_dir=again").status == 0
    first, second = (library.load_model(folder).state_dict() for folder in (run, "again"))
    assert all(first[name].equal(second[name]) for name in first)


@pytest.mark.parametrize(
    "layers",
    [
        "after.tif coarse.tif --before before.tif coarse.tif",
        "after.tif --before before.tif coarse.tif --before coarse.tif",
        "--before before.tif after.tif",
    ],
)
def test_before_takes_several_layers_on_any_grids(pdseg, truth, layers):
    geotiff(Path("coarse.tif"), bands(truth[::2, ::2] * 0, 1), size=20.0)
    flags = ("--points=p.csv", "--area=0.1:0.2", "--set=steps=3")
    assert pdseg("segment", *flags, *layers.split(), *OUT).status == 0
    dataset = config_of()["dataset"]
    names = [[Path(path).stem for path in dataset[key]] for key in ("inputs", "before")]
    more = ["coarse"] * ("coarse" in layers)
    assert (names, mask_in().shape) == ([["after", *more], ["before", *more]], truth.shape)


def test_a_sweeps_workers_need_no_files(truth):
    data = files(["after.tif"], ["before.tif"], ["p.csv"]).data
    scene, sent = data[0], pickle.dumps(data.carried())
    digest = data.digest()
    Path("after.tif").unlink()
    there = pickle.loads(sent)
    assert (np.array_equal(there[0].image, scene.image), there.digest()) == (True, digest)


def test_nodata_and_the_study_area_count_in_nothing(pdseg, truth):
    values = bands(truth, seed=2)
    values[0, :4], values[1, 45, 60] = -9999, np.nan
    geotiff(Path("after.tif"), values, nodata=-9999)
    inside = np.broadcast_to(np.arange(64) >= 16, truth.shape)
    geotiff(Path("within.tif"), inside.astype(np.uint8))
    flags = ("--within", "within.tif", "--area", "0.035:0.055km²")
    assert pdseg(*FLOOD, *flags, *OUT, *QUICK).status == 0
    studied = inside & (values > 0).all(0)
    assert np.array_equal(mask_in() != 255, studied)
    assert config_of()["constraints"]["area"]["lower"] == pytest.approx(350 / studied.sum())
    with Path("run/areas.csv").open(encoding="utf-8") as file:
        water = list(csv.DictReader(file))[1]
    assert int(water["pixels"]) == (mask_in() == 1).sum()
    assert float(water["km²"]) == pytest.approx(int(water["pixels"]) * 1e-4)


def test_classes_keep_their_numbers_and_need_no_prior(pdseg):
    truth = disc((40, 50), (12, 12), 9) + 2 * disc((40, 50), (26, 36), 10)
    np.save("cube.npy", np.moveaxis(bands(truth), 0, -1))
    write_clicks("p.csv", {10: truth == 0, 40: truth == 1, 200: truth == 2})
    assert pdseg("segment", "cube.npy", "--points", "p.csv", *OUT, *QUICK).status == 0
    assert (mask_in() == np.array([10, 40, 200])[truth]).mean() > 0.95
    assert np.array_equal(mask_in("run/mask.png"), mask_in())
    assert pdseg("predict", "run", "cube.npy", "-o", "again.png").status == 0
    assert np.array_equal(mask_in("again.png"), mask_in())


def test_areas_that_leave_room_mean_a_background(pdseg):
    truth = disc((40, 50), (12, 12), 9) + 2 * disc((40, 50), (26, 36), 10)
    geotiff(Path("scene.tif"), bands(truth))
    write_clicks("p.csv", {"crop": truth == 1, "lake": truth == 2})
    areas = ("--area", "Lake=0.1:0.2", "--area", "crop=0,1:0,2")
    assert pdseg("segment", "scene.tif", "--points", "p.csv", *areas, *OUT).status == 0
    assert (mask_in() == truth).mean() > 0.9


def test_names_stay_text_and_files_of_points_share_their_classes(pdseg, truth):
    name = "=<b>x</b>"
    write_clicks("p.csv", {name: truth})
    write_clicks("more.csv", {name.upper(): truth, "background": ~truth, "": ~truth}, 3)
    outcome = pdseg(*FLOOD, "--points", "more.csv", *OUT, *QUICK)
    assert "left out 3 without a label" in outcome.out
    assert iou(mask_in() == 1, truth) > 0.8
    assert "<b>" not in Path("run/report.html").read_text("utf-8")
    assert f"'{name}" in Path("run/areas.csv").read_text("utf-8")


@pytest.mark.parametrize("box", ["26,6,55,35", "39,19,41,21"])
def test_a_box_alone_is_enough_on_any_bands(pdseg, truth, box):
    assert pdseg("segment", "after.tif", "--box", box, *OUT, *QUICK).status == 0
    x0, y0, x1, y1 = map(int, box.split(","))
    found = mask_in() == 1
    assert found.sum() == found[y0:y1, x0:x1].sum()
    assert x1 - x0 == 2 or iou(found, truth) > 0.8


@pytest.mark.parametrize("radius", [150, 12])
def test_a_large_photo_trains_small_and_is_mapped_at_its_size(pdseg, radius):
    truth = disc((700, 900), (300, 500), radius)
    Image.fromarray(photo(truth)).save("photo.bmp")
    box = ",".join(str(at + side * radius * 4 // 3) for side in (-1, 1) for at in (500, 300))
    area = f"{0.7 * truth.mean()}:{1.3 * truth.mean()}"
    flags = ("--box", box, "--area", area, "--features", "none")
    assert pdseg("segment", "photo.bmp", *flags, *OUT, *QUICK).status == 0
    assert iou(mask_in() == 1, truth) > 0.9
    assert max(mask_in("run/mask.png").shape) == 320


@pytest.mark.parametrize(("objects", "recipe"), [(1, "zebra"), (6, "hyperspectral")])
def test_points_in_a_photo_may_be_on_one_object_or_on_many(pdseg, objects, recipe):
    places = [(30, 35), (8, 8), (50, 70), (8, 68), (50, 10), (12, 38)][:objects]
    truth = sum(disc((60, 80), at, 16 if objects == 1 else 5) for at in places) > 0
    Image.fromarray(photo(truth)).save("photo.png")
    write_clicks("p.csv", {1: truth}, 12)
    flags = ("--points=p.csv", "--area", f"{truth.mean() * 0.7}:{truth.mean() * 1.3}")
    assert pdseg("segment", "photo.png", *flags, "--features=none", *OUT).status == 0
    assert (config_of()["experiment"], iou(mask_in() == 1, truth) > 0.85) == (recipe, True)


@pytest.mark.parametrize("boxes", [False, True])
def test_a_folder_trains_one_model_and_maps_unmarked_images_too(pdseg, boxes):
    Path("photos").mkdir()
    truths, rows = {}, ["image,xmin,ymin,xmax,ymax,label" if boxes else "image,x,y,label"]
    for seed, (name, x) in enumerate({"a": 14, "b": 40, "c": 25}.items()):
        shape = (48, 60 + seed)
        truths[name] = truth = disc(shape, (12, x), 8) + 2 * disc(shape, (34, 54 - x), 8)
        Image.fromarray(photo(truth, seed)).save(f"photos/{name}.png")
        for index, label in enumerate(["background", "apple", "plum"]):
            at = clicks(truth == index, 9999 if boxes else 6)
            marks = [[*(at.min(0) - 3), *(at.max(0) + 4)]] * (index > 0) if boxes else at
            rows += [",".join(map(str, [name, *mark, label])) for mark in marks if name != "c"]
    Path("marks.csv").write_text("\n".join(rows))
    flags = ("--points", "marks.csv", "--features", "none", "-o", "masks")
    assert pdseg("segment", "photos", *flags, *QUICK).status == 0
    for name, truth in truths.items():
        assert (mask_in(f"masks/{name}.png") == truth).mean() > 0.95
    check_refused(pdseg("segment", "photos", *flags), "a.png exists")
    check_refused(pdseg("segment", "photos", *flags[:-1], "photos", "--force"), "holds the inputs")


def test_a_categorical_layer_is_read_as_codes_by_both_commands(pdseg):
    units = np.random.default_rng(0).permutation(12).reshape(3, 4).repeat(16, 0).repeat(16, 1)
    truth = units % 3 == 1
    geotiff(Path("units.tif"), units.astype(np.uint8))
    geotiff(Path("height.tif"), bands(0 * truth, 1))
    write_clicks("p.csv", {1: truth}, 30)
    layers, coded = ("height.tif", "units.tif"), ("--categorical", "units.tif")
    assert pdseg("segment", *layers, *coded, "--points=p.csv", "--area=0.3:0.4", *OUT).status == 0
    assert iou(mask_in() == 1, truth) > 0.8
    check_refused(pdseg("predict", "run", *layers, "-o", "x.tif"), "band 2", "--categorical")


def test_priors_from_flags_and_from_a_file_reach_the_config(pdseg, truth):
    Path("priors.yaml").write_text("centroid: {class: water, axis: 1, lower: 30}")
    flags = ("--area", ":0.2", "--smooth", "10", "--simple-shape", "--priors", "priors.yaml")
    assert pdseg(*FLOOD, *flags, *OUT, "--set", "steps=6").status == 0
    tree = config_of()["constraints"]
    assert list(tree) == ["points", "area", "smooth", "simple_shape", "centroid"]
    squares = 0.2 * truth.size / 10**2
    assert tree["smooth"]["radius"] == pytest.approx(squares * 4 * 10)


def test_a_missing_extra_is_named_and_changes_no_choice(pdseg, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    Image.fromarray(photo(disc((40, 50), (20, 25), 10))).save("photo.png")
    outcome = pdseg("segment", "photo.png", "--box", "10,5,40,35", *OUT)
    check_refused(outcome, "pdseg[photo]", "--features none")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", ["p.csv", "add an area"]),
        ("--area 0.3:0.2", ["--area 0.3:0.2", "swap"]),
        ("--area 10:20", ["from 0 to 1"]),
        ("--area 0:1", ["say nothing"]),
        ("--area 0.2", ["LOW:HIGH"]),
        ("--area 1,000:2,000km2", ["thousands"]),
        ("--area 5:6km2", ["only 0.3072 km²"]),
        ("--area 5:6mL", ["needs a volume"]),
        ("--area watr=0.1:0.2", ["did you mean 'water'"]),
        ("--area 0.6:0.7 --area background=0.6:0.7", ["contradict"]),
        ("--area 0:0.001", ["contradict"]),
        ("--area 0.1 0.2", ["--area with no spaces"]),
        ("--box 26, 6, 55, 35", ["--box with no spaces"]),
        ("--area :0.2 steps=3", ["--set steps=3"]),
        ("--area :0.2 --points p.csv before.tif", ["before.tif follows --points"]),
        ("--area :0.2 --points q.csv", ["pdseg: q.csv: no such file"]),
        ("--area :0.2 --spacing 1,2,3", ["(1.0, 2.0, 3.0)"]),
        ("--box 5,5,5,9", ["empty"]),
        ("--box 0,0,9,9", ["p.csv", "outside --box"]),
        ("--box 0,0,64,48 --features dinov2", ["grey or RGB"]),
        ("--area :0.2 --features dino", ["dinov2"]),
        ("--area :0.2 --spacing 1", ["X,Y,Z"]),
        ("--area :0.2 --set step=3", ["steps"]),
        ("--area :0.2 -o after.tif --force", ["overwrite the input"]),
        ("--area :0.2 -o nowhere/out.tif", ["no folder"]),
        ("--area :0.2 -o out.docx", ["out.docx"]),
        ("--area :0.2 --probabilities out.tif", ["shares a file"]),
        ("--area :0.2 --run-dir .", ["--run-dir"]),
    ],
)
def test_bad_input_is_refused_in_one_line_and_leaves_nothing(pdseg, truth, flags, words):
    before = sorted(Path().rglob("*"))
    check_refused(pdseg(*FLOOD, *OUT, *flags.split()), *words)
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("\tupper: 0.2", "a tab"),
        (" upper: 20%", "not '20%'"),
        (" upper: 0,2", "not '0,2'"),
        (" null", "--area"),
    ],
)
def test_slips_in_a_file_of_priors_are_named(pdseg, truth, line, words):
    Path("priors.yaml").write_text(f"area:\n{line}\n")
    check_refused(pdseg(*FLOOD, "--priors=priors.yaml", *OUT), words)


def test_one_file_for_both_dates_is_refused(pdseg, truth):
    pair = ("after.tif", "--before", "./after.tif")
    check_refused(pdseg("segment", *pair, "--points=p.csv", "--area=:0.2", *OUT), "both dates")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("x,y 0.1,0.5 0.6,0.4 0.7,0.3", "p.csv: all points lie in the first pixel"),
        ("longitude,latitude 32.5,119.9", "line 2: the point lies outside"),
    ],
)
def test_points_in_fractions_or_off_the_globe_are_refused(pdseg, truth, rows, words):
    Path("p.csv").write_text(rows.replace(" ", "\n"))
    check_refused(pdseg(*FLOOD, "--area=:0.2", *OUT), words)


def test_no_supervision_is_refused(pdseg, truth):
    check_refused(pdseg("segment", "after.tif", "--area", "0.1:0.2", *OUT), "--points", "--box")
    write_clicks("p.csv", {"": truth})
    check_refused(pdseg(*FLOOD, "--area", "0.1:0.2", *OUT), "p.csv", "no object")


def test_predict_refuses_wrong_bands_outputs_and_a_strangers_code(pdseg, truth, monkeypatch):
    write_clicks("p.csv", {"water": truth}, 1)
    assert pdseg(*FLOOD, "--area", "0.1:0.2", *OUT, "--set", "steps=3").status == 0
    predict, both = ("predict", "run", "-o", "next.tif"), ("after.tif", "--before", "before.tif")
    check_refused(pdseg(*predict, "after.tif"), "after.tif", "--before")
    geotiff(Path("few.tif"), bands(truth, 3))
    check_refused(pdseg(*predict, "few.tif", "--before", "few.tif"), "few.tif", "3 bands")
    check_refused(pdseg("predict", "run", *both, "-o", "out.tif"), "--force")
    check_refused(pdseg("predict", ".", *both, "-o", "next.tif"), "no run folder")

    with safetensors.safe_open("run/model.safetensors", "pt") as file:
        metadata = file.metadata()
    model = json.loads(metadata["model"]) | {"network": {"_target_": "planted.Net"}}
    safetensors.torch.save_file(
        {}, "run/model.safetensors", metadata | {"model": json.dumps(model)}
    )
    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    check_refused(pdseg(*predict, *both), "planted.Net", "--trust")
    assert not Path("ran").exists()


def test_arrays_give_what_their_files_give(pdseg):
    truth = disc((40, 50), (20, 30), 11)
    image = np.moveaxis(bands(truth), 0, -1)
    image[0, 0] = np.nan
    result = library.segment(image, points=clicks(truth), area=(0.1, 0.3), overrides=["steps=30"])
    assert not list(Path().iterdir())
    np.save("image.npy", image)
    write_clicks("p.csv", {1: truth})
    pdseg("segment", "image.npy", "--points", "p.csv", "--area", "0.1:0.3", *OUT, *QUICK)
    assert np.array_equal(result.mask, mask_in())
    assert (result.mask[0, 0], iou(result.mask == 1, truth) > 0.8) == (255, True)
    assert np.array_equal(result.probabilities[1] > 0.5, result.mask == 1)
    assert result.areas[1] == (result.mask == 1).sum() / (truth.size - 1)
    with pytest.raises(InputError, match="2 points, but 1 labels"):
        library.segment(image, points=[(1, 2), (3, 4)], labels=["a"])


def test_a_run_without_a_map_on_the_users_grid_is_not_assessed(pdseg, truth):
    assert pdseg(*FLOOD, "--area", "10:20%", *OUT, "--set=steps=3").status == 0
    assert pdseg("run", "run/config.yaml", "output_dir=again").status == 0
    check_refused(pdseg("assess", "again"), "pdseg predict")


def test_the_recipe_replaces_no_prior_of_the_users(pdseg):
    Image.fromarray(photo(disc((40, 50), (20, 25), 10))).save("photo.png")
    Path("priors.yaml").write_text("shape: {set: total_variation, radius: 200}")
    flags = ("--box=10,5,40,35", "--priors=priors.yaml", "--area=0.1:0.2", "--features=none")
    changes = ("--set=steps=3", "--set=constraints.area.upper=0.25")
    assert pdseg("segment", "photo.png", *flags, *changes, *OUT).status == 0
    tree = config_of()["constraints"]
    assert tree["shape"] == {"set": "total_variation", "radius": 200}
    assert (tree["area"]["lower"], tree["area"]["upper"]) == (0.1, 0.25)
