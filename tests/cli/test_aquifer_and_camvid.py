import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from pdseg.experiments.config.components import completed
from pdseg.experiments.config.compose import compose
from pdseg.experiments.loading import load_source
from pdseg.experiments.scoring import area_bounds
from pdseg.experiments.setup import set_up


def run(pdseg, *arguments, folder="run"):
    outcome = pdseg("run", *arguments, f"output_dir={folder}")
    assert outcome.status == 0, outcome.err
    return json.loads(Path(folder, "metrics.json").read_text())


def job_of(experiment, *overrides):
    config = completed(compose(experiment, overrides))
    return set_up(config, load_source(config.dataset)).job


def test_the_aquifer_experiment_needs_no_set_up(pdseg, monkeypatch):
    monkeypatch.delenv("PDSEG_DATA", raising=False)
    metrics = run(pdseg, "aquifer")
    assert metrics["simulated_data"] and 0.5 < metrics["area"] < 0.65
    assert metrics["iou"] > 0.77  # each map unit's true majority class stays below 0.75


@pytest.mark.parametrize("preset", ["default", "smoke", "paper"])
def test_the_aquifer_protocol(preset):
    (sample,) = job_of("aquifer", f"preset={preset}").problem
    assert sample.clicks[1].tolist() == [1] * 100
    assert area_bounds(sample) == pytest.approx((0.5, 0.65), abs=1e-4)


@pytest.fixture
def street(tmp_path):
    """Eight simulated frames. Each but the fourth has a red block of 12 × (10 + n) pixels."""
    rng = np.random.default_rng(0)
    for part in ("images", "masks"):
        (tmp_path / part).mkdir()
    for n in range(8):
        mask = np.zeros((32, 48), bool)
        mask[10:22, 3 * n + 2 : 4 * n + 12] = n != 3
        pixels = rng.integers(40, 120, (32, 48, 3)) + mask[..., None] * [60, 0, 0]
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"images/{n}.png")
        Image.fromarray(mask).save(tmp_path / f"masks/{n}.png")
    return "dataset=folder", f"dataset.path={tmp_path}"


def radii(job):
    return np.array([sample.sets[1]["total_variation"].radius for sample in job.problem])


def test_the_frames_protocol(street):
    job = job_of("camvid", *street)
    assert [s.id for s in job.problem] + [c.sample.id for c in job.tests] == list("01234567")
    counts = [sample.clicks[1].bincount().tolist() for sample in job.problem]
    assert counts == [[8, 8], [8, 8], [8, 8], [8], [8, 8], [8, 8]]
    for case in job.tests:
        held = case.held_out >= 0
        assert held.sum() == 16 and not len(case.sample.clicks[0]) and not case.sample.sets
        assert case.held_out[held].tolist() == case.scene.truth[held].tolist()

    perimeters = np.array([44, 46, 48, 0, 52, 54])
    exact = job_of("camvid", *street, "simulate.lower=1", "simulate.upper=1")
    np.testing.assert_array_equal(radii(exact), perimeters)
    factors = np.delete(radii(job), 3) / np.delete(perimeters, 3)
    assert len(set(factors)) == 5 and 0.66 <= factors.min() < factors.max() <= 1.33


def test_a_seed_fixes_the_clicks_whatever_the_priors(street):
    labels = [
        job_of("camvid", *street, change).problem[0].labels
        for change in ("seed=0", "constraints=none", "seed=1")
    ]
    assert torch.equal(labels[0], labels[1]) and not torch.equal(labels[0], labels[2])


def test_it_learns_and_the_validation_truth_plays_no_part(pdseg, street, tmp_path):
    metrics = run(pdseg, "camvid", *street, "steps=60", "log_every=20")
    assert metrics["iou"] > 0.7
    with h5py.File("run/results.h5") as file:
        assert len(file["curves/iou"]) == len(file["curves/validation_loss"]) == 4
    for n in (6, 7):
        Image.fromarray(np.eye(32, 48, dtype=bool)).save(tmp_path / f"masks/{n}.png")
    assert run(pdseg, "camvid", *street, "steps=60", folder="other")["iou"] < 0.1
    first, second = (next(Path(name).glob("*.safetensors")) for name in ("run", "other"))
    torch.testing.assert_close(*map(load_file, (first, second)), atol=0, rtol=0)


def test_the_paper_presets_train(pdseg, street):
    small = ("preset=paper", "steps=2", "network.layers=2")
    assert run(pdseg, "aquifer", *small)["distance"] > 0
    assert run(pdseg, "camvid", *street, *small, "schedule.warm_up=1", folder="c")["iou"] >= 0


def test_camvids_own_split(real_data):
    job = job_of("camvid", "preset=smoke")
    assert (len(job.problem), len(job.tests), job.tests[0].scene.name) == (47, 15, "0001TP_008100")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("dataset=basin", "takes many images"),
        ("dataset=folder", "dataset.path=DIR"),
        ("dataset=basin simulate.lower=2", "swap them"),
    ],
)
def test_bad_input(pdseg, override, cause):
    outcome = pdseg("run", "camvid", *override.split())
    assert outcome.status == 2 and cause in outcome.err
