import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.core.problem import UNLABELLED, extent
from pdseg.data_scripts import catalogue
from pdseg.experiments.config.components import completed
from pdseg.experiments.config.compose import compose
from pdseg.experiments.job import sample_of
from pdseg.experiments.loading import load_source
from pdseg.experiments.models import load_model
from pdseg.experiments.run import execute
from pdseg.experiments.setup import set_up
from pdseg.experiments.sources import Source
from pdseg.experiments.sweeps.grid import expand
from tests.photos import ball, iou, save_tiny_dinov2

composed = partial(compose, merged={})


def setup_of(scene, *overrides, experiment="zebra"):
    return set_up(completed(composed(experiment, overrides)), Source(scene, "a simulated ball"))


def mask_in(folder):
    return np.array(Image.open(folder / "mask.png")) == 1


def guessed(scene, constraints, clicks=()):
    labels = torch.full(scene.valid.shape, UNLABELLED)
    for row, column, label in clicks:
        labels[row, column] = label
    sample, guess = sample_of(scene, labels, constraints), setup_of(scene).objective.guess
    guess.check(sample)
    return guess(sample).argmax(0).numpy() == 1


@pytest.mark.parametrize("missing", [0, 0.1])
def test_the_saved_model_finds_the_ball_in_a_new_photo_without_a_box(tmp_path, missing):
    assert execute(setup_of(ball(), f"simulate.missing_rows={missing}"), tmp_path)["iou"] > 0.93
    moved = ball((60, 90), centre=(38, 65), seed=1)
    assert iou(load_model(tmp_path).predict(torch.from_numpy(moved.image))[1] > 0.5, moved) > 0.9


def test_the_truth_changes_nothing(tmp_path):
    scene = ball()
    execute(setup_of(scene), tmp_path / "a")
    execute(setup_of(replace(scene, truth=1 - scene.truth)), tmp_path / "b")
    assert np.array_equal(mask_in(tmp_path / "a"), mask_in(tmp_path / "b"))


@pytest.mark.parametrize(
    "scene",
    [
        replace(ball(), image=ball().image[:1] / 255, rgb=(0, 0, 0)),
        replace(ball(), box=(0, 0, 64, 48)),
        replace(ball(), valid=np.indices((48, 64))[1] > 14),
        ball((150, 200), centre=(100, 40), radius=7, margin=3),
        ball((300, 420), centre=(140, 200), radius=90, margin=20),
    ],
    ids=["grey", "whole box", "nodata", "small object", "large photo"],
)
def test_other_photos_and_boxes(tmp_path, scene):
    assert execute(setup_of(scene), tmp_path)["iou"] > 0.85


@pytest.mark.parametrize(
    ("scene", "box"),
    [
        (ball(), [29, 23, 31, 25]),
        (ball((1, 40), centre=(0, 20), radius=5), [10, 0, 30, 1]),
        (replace(ball(), image=np.zeros((3, 48, 64), np.float32)), [10, 10, 30, 30]),
    ],
    ids=["2x2 box", "one row", "black"],
)
def test_degenerate_input_trains(tmp_path, scene, box):
    metrics = execute(setup_of(scene, f"constraints.box={box}", "preset=smoke"), tmp_path)
    assert np.isfinite(metrics["distance"])
    assert mask_in(tmp_path).sum() == mask_in(tmp_path)[box[1] : box[3], box[0] : box[2]].sum()


def test_clicks_and_an_area_need_no_box():
    scene = ball()
    area = {"area": {"lower": 0.1, "upper": 0.2}}
    assert iou(guessed(scene, area, [(24, 30, 1), (20, 25, 1)]), scene) > 0.9
    with pytest.raises(InputError, match="a box or a click"):
        guessed(scene, area)
    with pytest.raises(InputError, match="not more classes"):
        guessed(scene, area, [(24, 30, 1), (2, 2, 2)])


def test_a_click_takes_a_second_object_out_of_the_box():
    scene = ball(centre=(24, 20), radius=9)
    other = ball(centre=(24, 44), radius=7).truth == 1
    scene.image[:, other] = [[60], [60], [230]]
    box = {"box": [6, 10, 56, 38]}
    assert guessed(scene, box)[other].mean() > 0.9
    assert iou(guessed(scene, box, [(24, 44, 0), (24, 20, 1)]), scene) > 0.9


def test_the_guess_keeps_to_the_area():
    scene = ball()
    mask = guessed(scene, {"box": list(scene.box), "area": {"lower": 0.25, "upper": 0.3}})
    assert scene.truth.mean() < 0.15 and 0.22 < mask.mean() < 0.33


def test_the_protocol_blackens_rows_and_takes_the_area_from_the_box():
    scene = ball()
    first, again, other = (
        setup_of(scene, "simulate.missing_rows=0.25", f"seed={seed}").job.problem[0]
        for seed in (0, 0, 1)
    )
    black = (first.image == 0).all(2).all(0)
    assert black.sum() == 12 and first.valid.all() and not len(first.clicks[0])
    assert np.array_equal(first.image[:, ~black], scene.image[:, ~black.numpy()])
    assert torch.equal(first.image, again.image) and not torch.equal(first.image, other.image)
    assert extent(first.priors[1]) == (round(0.15 * 34**2), round(0.85 * 34**2))


@pytest.mark.parametrize(
    ("scene", "override", "message"),
    [
        (replace(ball(), box=None), "seed=0", "no box around the object"),
        (ball(), "constraints.box=null", "no box around the object"),
        (ball(), "constraints.box=[0,0,99,9]", "the image ends at x=64"),
        (ball(), "simulate.missing_rows=10", "from 0 to 1"),
        (ball(), "simulate.lower=0.9", "swap them"),
        (replace(ball(), image=ball().image[:2]), "seed=0", "not 2 bands"),
    ],
)
def test_bad_input_is_refused_before_training(scene, override, message):
    with pytest.raises(InputError, match=message):
        setup_of(scene, override)


def test_grabcut_is_opencvs_from_the_rectangle(tmp_path, monkeypatch):
    cv2 = pytest.importorskip("cv2")
    setup = setup_of(ball(), "baseline=grabcut", "simulate.missing_rows=0.2", "seed=3")
    execute(setup, tmp_path)
    pixels = setup.job.problem[0].image.permute(1, 2, 0).byte().contiguous().numpy()
    cv2.setRNGSeed(3)
    codes = cv2.grabCut(pixels, None, (13, 7, 34, 34), None, None, 5, cv2.GC_INIT_WITH_RECT)[0]
    assert np.array_equal(mask_in(tmp_path), codes % 2 == 1)
    with pytest.raises(InputError, match="inside and outside"):
        setup_of(replace(ball(), box=(0, 0, 64, 48)), "baseline=grabcut")
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(InputError, match=r"pdseg\[baselines\]"):
        setup_of(ball(), "baseline=grabcut")


def test_the_starting_labels_are_scored_alone(tmp_path):
    metrics = execute(setup_of(ball(), "baseline=guess"), tmp_path)
    assert metrics["iou"] > 0.95 and metrics["parameters"] == 0
    with pytest.raises(InputError, match="a config with a guess"):
        setup_of(ball(), "baseline=guess", "preset=paper")


@pytest.mark.parametrize("network", ["outlined", "resnet"])
def test_dinov2_stands_in_front_of_any_network(tmp_path, network):
    save_tiny_dinov2(tmp_path / "tiny")
    settings = ["features=dinov2", f"features.model='{tmp_path / 'tiny'}'", "features.size=168"]
    metrics = execute(setup_of(ball(), *settings, f"network={network}"), tmp_path / "run")
    assert metrics["iou"] > 0.8


@pytest.mark.parametrize("experiment", ["zebra", "motorbike"])
def test_the_papers_recipe_trains(tmp_path, experiment):
    small = ball((20, 24), centre=(10, 12), radius=6, margin=3)
    setup = setup_of(small, "preset=paper", "steps=12", experiment=experiment)
    assert [kernel.shape for kernel in setup.model.network.kernels] == [(9, 9, 3, 3)] * 10
    assert [extent(prior)[1] for prior in setup.job.problem[0].priors.values()] == [384, 240]
    rows = []
    execute(setup, tmp_path, lambda _, row, left: rows.append(row))
    assert rows[-1]["distance"] < rows[1]["distance"]


def test_the_sweep_names_every_photo_and_a_real_one_is_found(real_data, tmp_path):
    items = [str(value) for value, _ in expand("reproduce_photos").axes["dataset.item"].points]
    assert items == list(catalogue.load("grabcut").names)
    overrides = ["dataset=grabcut", "dataset.item=teddy", "simulate.missing_rows=0.1"]
    config = completed(composed("zebra", overrides))
    assert execute(set_up(config, load_source(config.dataset)), tmp_path)["iou"] > 0.9
