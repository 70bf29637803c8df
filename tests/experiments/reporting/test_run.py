"""The pictures and curves of a run's report."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from pdseg.core.problem import UNLABELLED
from pdseg.data_scripts.masks import PALETTE
from pdseg.data_scripts.scene import NODATA, Scene
from pdseg.experiments.job import Case, sample_of
from pdseg.experiments.reporting.curves import ACROSS, UP, panels
from pdseg.experiments.reporting.maps import ERRORS, LONGEST, Shown, pictures, view


def scene_of(truth, **more):
    truth = np.asarray(truth, np.uint8)
    image = np.random.default_rng(0).normal(size=(3, *truth.shape)).astype(np.float32)
    return Scene(image, None, np.ones(truth.shape, bool), truth, ("a", "b"), (0, 1, 2), **more)


def chances(mask):
    return np.stack([mask == 0, mask == 1]).astype(np.float32)


def colours(scene, mask):
    mask = np.asarray(mask, np.uint8)
    drawn = pictures(scene, mask, chances(mask))
    return {title: np.asarray(picture.convert("RGB")) for title, picture in drawn.items()}


def test_each_kind_of_error_has_the_colour_of_its_legend():
    errors = colours(scene_of([[0, 1, 0, 1, NODATA, 1]]), [[0, 1, 1, 0, 1, NODATA]])["Errors"]
    kinds = ("right", "found", "false", "missed", "no truth", "no truth")
    assert list(map(tuple, errors[0])) == [ERRORS[kind] for kind in kinds]


def test_truth_and_prediction_have_the_colours_of_the_mask_file():
    maps = colours(scene_of([[0, 1, NODATA]], codes=(0, 7)), [[0, 1, NODATA]])
    assert maps["Truth"].tolist() == maps["Prediction"].tolist() == [PALETTE[[0, 7, 255]].tolist()]


@pytest.mark.filterwarnings("error")
def test_pixels_without_data_are_grey_and_stretch_nothing():
    scene = scene_of(np.zeros((20, 30)))
    scene.image[:, :5], scene.valid[:4], scene.image[:, 4] = -9999, False, np.nan
    shown = colours(scene, scene.truth)["Input"]
    rest = np.moveaxis(scene.image[:, 5:], 0, -1)
    low, high = np.percentile(rest, [2, 98], axis=(0, 1))
    assert (shown[:5] == 127).all()
    assert shown[5:] == pytest.approx(255 * ((rest - low) / (high - low)).clip(0, 1), abs=1.01)
    empty = replace(scene, valid=np.zeros_like(scene.valid))
    assert (colours(empty, scene.truth)["Input"] == 127).all()


def test_a_large_scene_is_thinned_and_its_clicks_keep_their_places():
    scene = scene_of(np.zeros((40, 5000)))
    labels = torch.full(scene.valid.shape, UNLABELLED)
    labels[7, 4321] = 1
    shown = Shown(Case(scene, sample_of(scene, labels)), chances(scene.truth), scene.truth)
    (plane,) = view(shown)["planes"].values()
    for uri in plane["pictures"].values():
        assert Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).width <= LONGEST
    assert (plane["rows"], plane["columns"]) == (40, 5000)
    assert plane["clicks"] == {tuple(PALETTE[1]): "M4321.5 7.5h0"}


def test_curves_leave_out_what_is_not_a_number():
    curves = {"step": [1, 5, 10], "loss": [3, np.nan, 1], "iou": [np.inf] * 3, "alpha": [0, 0, 0]}
    loss, alpha = panels(curves, (0, 1))
    (left, right), (bottom, top) = ACROSS, UP
    margin = (bottom - top) / 22
    assert list(map(float, loss["lines"]["all"].split())) == pytest.approx(
        [left + (right - left) / 10, top + margin, right, bottom - margin], abs=0.051
    )
    assert loss["y"].ticks()["2"] == alpha["y"].ticks()["0"] == (top + bottom) / 2
