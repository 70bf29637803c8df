"""Sampling and tiles, on scenes that count as large once the limits are lowered."""

import re
from functools import partial
from pathlib import Path
from threading import get_ident

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pdseg as library
from pdseg.core.features import MultiScale
from pdseg.core.features.changes import Changes
from pdseg.core.features.tones import Tones
from pdseg.core.model import Model
from pdseg.core.networks.pixel import PixelNet
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import read_mask
from pdseg.experiments.segment import mapping, recipe, tiles
from pdseg.experiments.segment.images import open_images
from pdseg.experiments.segment.lattice import Draw, Lattice
from pdseg.experiments.segment.marks import Marks
from pdseg.experiments.segment.threads import results
from tests.cli.scenes import QUICK, bands, check_refused, disc, flood, iou, write_clicks
from tests.cli.test_sweep_workers import cluster  # noqa: F401
from tests.data_scripts.files import nifti

PAIR = ("after.tif", "--before", "before.tif")
SEGMENT = (
    "segment",
    *PAIR,
    "--points=p.csv",
    "--area=0.007:0.014",
    "-o",
    "out.tif",
    "--run-dir=run",
)


@pytest.fixture
def corner(pdseg, monkeypatch):
    """Four tiles, with 1% of change in the corner of the first."""
    monkeypatch.setattr(recipe, "MOST_PIXELS", 5000)
    truth = flood(centre=(20, 20), shape=(270, 300), radius=16)
    write_clicks("p.csv", {1: truth}, 20)
    return truth


@pytest.fixture(params=[1, 2])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    assert torch.get_num_threads() == request.param
    torch.set_num_threads(before)


def test_change_in_one_corner_is_found_and_tiles_equal_the_whole(pdseg, corner):
    outcome = pdseg(*SEGMENT, "--probabilities", "chances.tif")
    assert ("uniform sample" in outcome.out, "4/4" in outcome.err) == (True, True)
    assert iou(read_mask("out.tif")[0] == 1, corner) > 0.85
    assert read_mask("run/mask.png")[0].size < 11_000
    whole = library.load_model("run").predict(
        torch.from_numpy(open_stack(PAIR[:1], PAIR[2:]).read()[0])
    )
    np.testing.assert_allclose(open_stack(["chances.tif"]).read()[0], whole, atol=1e-5)
    with pytest.importorskip("rasterio").open("out.tif") as file:
        assert (file.profile["tiled"], file.profile["compress"]) == (True, "deflate")


def test_tiles_side_by_side_come_in_order_and_few_are_held(threads):
    drawn = []
    tasks = (drawn.append(n) or partial(lambda n: (n, get_ident()), n) for n in range(30))
    for place, (n, thread) in enumerate(results(tasks, 4)):
        assert (n, len(drawn) - place <= 5) == (place, True)
        assert (thread == get_ident()) == (torch.get_num_threads() == 1)
    assert place == 29


def test_a_cluster_writes_the_same_mask(pdseg, corner, cluster):  # noqa: F811
    assert pdseg(*SEGMENT, *QUICK).status == 0
    assert pdseg("predict", "run", *PAIR, "-o", "dask.tif", "--scheduler", cluster).status == 0
    assert np.array_equal(read_mask("dask.tif")[0], read_mask("out.tif")[0])


def test_what_cannot_be_done_at_this_size_is_refused_by_name(pdseg, corner, monkeypatch):
    monkeypatch.setattr(recipe, "MOST_WITH_SHAPE", 5000)
    check_refused(pdseg(*SEGMENT, "--smooth", "5"), "after.tif", "prior smooth", "5,000")
    check_refused(pdseg(*SEGMENT, "--set", "constraints.monotone.axis=0"), "prior monotone")
    check_refused(pdseg(*SEGMENT, "--set", "network=resnet"), "network")
    monkeypatch.setattr(tiles, "total_memory", lambda device: 5e7)
    check_refused(pdseg(*SEGMENT), "after.tif", "GB")
    assert not Path("run").exists()


def test_an_interrupted_prediction_leaves_no_file(pdseg, corner, monkeypatch, threads):
    assert pdseg(*SEGMENT, "--set", "steps=3").status == 0
    before, calls, mapped = sorted(Path().iterdir()), iter(range(2)), mapping._mapped

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return mapped(*arguments)

    monkeypatch.setattr(mapping, "_mapped", interrupted)
    assert pdseg("predict", "run", *PAIR, "-o", "next.tif", "--probabilities=next.h5").status != 0
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("features", "shape"),
    [
        (Changes(3, 2), (70, 300)),
        (MultiScale(2, 1, diffusions=(8, 24)), (40, 600)),
        (Tones(1, 1, spacing=(3, 1, 1)), (4, 9, 200)),
    ],
)
def test_a_sample_has_the_features_of_the_whole_and_all_the_clicks(
    tmp_path, features, shape, threads
):
    channels = features.bands * features.dates
    values = np.random.default_rng(0).random((channels, *shape), np.float32)
    values[0, ..., 3, 100:140] = np.nan
    np.save(tmp_path / "scene.npy", values)
    (image,) = open_images([str(tmp_path / "scene.npy")], axes="czyx" if len(shape) == 3 else "cyx")
    whole, valid = map(torch.from_numpy, image.stack.read())
    features.fit(whole, valid)
    neighbours = np.array([[0] * (len(shape) - 1) + [x] for x in range(4)])
    draw = Draw(image, Marks(neighbours, np.array([0, 1, 1, 0])), 500, seed=0)
    drawn = draw(Model(features, PixelNet(features.channels, 2), ("a", "b")))
    at = np.moveaxis(draw.places, -1, 0)
    torch.testing.assert_close(drawn, features(whole, valid)[:, *at], atol=1e-4, rtol=1e-4)
    labelled = zip(draw.places[draw.labels >= 0][:, -1], draw.labels[draw.labels >= 0], strict=True)
    assert set(labelled) == {(0, 0), (1, 1), (2, 1), (3, 0)}


def test_a_sample_is_unbiased_by_stripes_clicks_and_a_small_study_area(tmp_path):
    stripes = np.indices((900, 1000))[1] % 10 == 0
    inside = disc(stripes.shape, (800, 150), 90)
    np.save(tmp_path / "scene.npy", stripes.astype(np.float32))
    np.save(tmp_path / "within.npy", inside)
    (image,) = open_images([str(tmp_path / "scene.npy")], within=str(tmp_path / "within.npy"))
    clicked = np.argwhere(stripes & inside)
    marks = Marks(clicked, np.ones(len(clicked), int))
    read, carried = (Draw(each, marks, 4000, 0).read() for each in (image, image.carried()))
    assert all(map(np.array_equal, read, carried))
    values, _, studied = read
    assert studied.sum() > 2800
    assert values[0, studied].mean() == pytest.approx(stripes[inside].mean(), abs=0.015)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=3), st.integers(1, 500))
def test_a_lattice_keeps_to_its_size_and_finds_its_own_cells(sides, most):
    lattice = Lattice.over(tuple(slice(7, 7 + side) for side in sides), most)
    cells = lattice.cells(lattice.places(0.5).reshape(-1, len(sides)))
    assert cells.tolist() == list(range(len(cells)))
    assert len(cells) <= most


@pytest.mark.parametrize("most", [300_000, 2000])
def test_a_volume_takes_millilitres_and_a_box_and_keeps_its_affine(pdseg, monkeypatch, most):
    monkeypatch.setattr(recipe, "MOST_PIXELS", most)
    truth = disc((12, 30, 34), (6, 14, 20), (4, 9, 9))
    tones = np.where(truth, 500, np.where(np.arange(34) < 8, 900, 100))  # the object is grey
    affine = np.diag([2.0, 2, 4, 1])
    nifti(Path("t1.nii.gz"), (tones + bands(0 * truth, 1)[0]).astype(np.float32).T, affine)
    write_clicks("p.csv", {1: truth}, 20)
    volume = truth.sum() * 0.016
    flags = ("--area", f"{0.7 * volume}:{1.3 * volume}mL", "--box", "2,1,1,33,29,11")
    flags += ("-o", "m.nii.gz", "--run-dir=run")
    assert pdseg("segment", "t1.nii.gz", "--points=p.csv", *flags).status == 0
    written = pytest.importorskip("nibabel").load("m.nii.gz")
    assert np.array_equal(written.affine, affine)
    assert iou(written.get_fdata().T == 1, truth) > 0.8
    slices = dict(
        re.findall(r"The slice (.) [=≈] (\d+)", Path("run/report.html").read_text("utf-8"))
    )
    np.testing.assert_allclose([int(slices[axis]) for axis in "zyx"], (6, 14, 20), atol=3)
