"""What comes after training: other scenes, stopped runs, and a GPU."""

import shlex
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import pdseg as library
from pdseg.data_scripts.masks import read_mask
from pdseg.experiments import likeness, setup
from pdseg.experiments.history import History
from pdseg.experiments.segment import mapping, prediction, recipe, training
from tests.cli.scenes import QUICK, bands, check_refused, disc, flood, iou, write_clicks
from tests.data_scripts.files import geotiff

PAIR = ("after.tif", "--before", "before.tif")
SEGMENT = ("segment", *PAIR, "--points=p.csv", "--area=0.1:0.2", "--box=20,2,60,40", *QUICK)
OUT = ("-o", "my mask.tif", "--run-dir=run")


@pytest.fixture
def truth(pdseg):
    write_clicks("p.csv", {1: (truth := flood())})
    return truth


@pytest.fixture
def stop(pdseg, truth, monkeypatch):
    """Runs `segment` up to a Ctrl-C in training or in mapping."""

    def interrupt(*_):
        raise KeyboardInterrupt

    def call(*flags, mapped=False):
        add = History.add
        with monkeypatch.context() as patch:
            if mapped:
                patch.setattr(mapping, "_mapped", interrupt)
            else:
                patch.setattr(
                    History, "add", lambda *row: (add(*row), signal.raise_signal(signal.SIGINT))
                )
            assert pdseg(*SEGMENT, *OUT, *flags).status != 0

    return call


@pytest.mark.parametrize("mapped", [False, True])
def test_resume_writes_what_segment_would_have(pdseg, stop, monkeypatch, mapped):
    assert pdseg(*SEGMENT, "-o", "whole.tif", "--run-dir=whole").status == 0
    stop("--probabilities=chances.h5", mapped=mapped)
    assert not Path("my mask.tif").exists()
    work = Path.cwd()
    monkeypatch.chdir("..")
    assert pdseg("resume", work / "run").status == 0
    monkeypatch.chdir(work)
    assert np.array_equal(read_mask("my mask.tif")[0], read_mask("whole.tif")[0])
    assert Path("run/areas.csv").read_bytes() == Path("whole/areas.csv").read_bytes()
    assert (Path("chances.h5").exists(), Path("run/map.h5").exists()) == (True, True)
    Path("my mask.tif").unlink()
    assert (pdseg("resume", "run").status, Path("my mask.tif").exists()) == (0, False)


def test_a_strangers_folder_writes_nothing_outside_but_gives_the_command(pdseg, truth, stop):
    stop("--spacing=2,2m", "--nodata=-1")
    shutil.move("run", "their run")
    before = sorted(Path().iterdir())
    outcome = pdseg("resume", "their run")
    assert (outcome.status, sorted(Path().iterdir())) == (0, before)
    assert pdseg(*shlex.split(outcome.out.rpartition(": pdseg ")[2])).status == 0
    assert iou(read_mask("mask.tif")[0] == 1, truth) > 0.8


@pytest.mark.parametrize("since", [False, True])
def test_force_does_not_reach_a_file_that_was_written_since(pdseg, stop, since):
    Path("my mask.tif").write_text("old")
    stop("--force")
    if since:
        Path("my mask.tif").write_text("new")
    outcome = pdseg("resume", "run")
    if since:
        assert (outcome.status, "pdseg predict" in outcome.err) == (2, True)
    assert (Path("my mask.tif").read_bytes() == b"new") == since != (outcome.status == 0)


def test_a_scene_in_other_units_gets_a_caution_and_another_place_does_not(pdseg, truth):
    assert "unlike" not in pdseg(*SEGMENT, *OUT).out
    flood("next_", centre=(30, 15), radius=20)
    geotiff(Path("reflectance.tif"), bands(truth) / 10_000)
    predict = ("predict", "run", "--before=next_before.tif", "-o", "next.tif", "--force")
    assert "Caution" not in pdseg(*predict, "next_after.tif").out
    outcome = pdseg(*predict, "reflectance.tif")
    assert outcome.status == 0
    assert "Caution: reflectance.tif is unlike" in outcome.out
    assert "4 of 8 bands" in outcome.out
    check_refused(pdseg(*predict[:-1], "reflectance.tif"), "--force")


@pytest.mark.parametrize(
    ("learnt", "now", "unlike"),
    [
        ((0, 4000), (0, 0.4), True),
        ((0, 1), (0, 255), True),
        ((-1, 1), (-1e4, 1e4), True),
        ((0, 0.3), (-25, -5), True),  # decibels
        ((0, 4000), (100, 300), False),  # a dark part of the same scene
        ((800, 2000), (900, 2600), False),
        ((5, 5), (5, 5), False),
    ],
)
def test_what_counts_as_unlike(learnt, now, unlike):
    values = np.linspace(*now, 500)[None]
    assert bool(likeness.difference(values, [learnt], 1, {})) == unlike


def test_a_brighter_photo_is_in_the_same_units():
    bright = np.linspace(150, 255, 500)[None]
    assert not likeness.difference(bright, [(5, 110)], 1, {}, photo=True)
    assert likeness.difference(bright, [(0, 1)], 1, {}, photo=True)


def test_codes_are_unlike_if_they_are_new_not_if_they_are_far():
    codes = {0: [1, 2, 900]}
    assert not likeness.difference(np.full((1, 9), 900.0), [(1, 2)], 1, codes)
    assert "codes" in likeness.difference(np.full((1, 9), 3.0), [(1, 900)], 1, codes)


@pytest.mark.parametrize("most", [300_000, 2000])
def test_both_commands_work_on_a_gpu(pdseg, truth, gpu, monkeypatch, most):
    monkeypatch.setattr(recipe, "MOST_PIXELS", most)
    monkeypatch.setattr(recipe, "LEAST_DRAWN", 250)
    for module in (setup, training):
        monkeypatch.setattr(module, "device_of", lambda config: gpu)
    monkeypatch.setattr(prediction, "default_device", lambda: gpu)
    devices, boxed = set(), mapping._boxed
    monkeypatch.setattr(
        mapping, "_boxed", lambda x, *rest: devices.add(x.device) or boxed(x, *rest)
    )
    outcome = pdseg(*SEGMENT, *OUT, "--probabilities=chances.h5")
    assert ("uniform sample" in outcome.out) == (most == 2000)
    assert pdseg("predict", "run", *PAIR, "-o", "next.tif").status == 0
    assert devices == {gpu}
    assert min(iou(read_mask(name)[0] == 1, truth) for name in ("my mask.tif", "next.tif")) > 0.8


def test_an_array_of_several_tiles_comes_back_whole(pdseg):
    truth = disc((620, 40), (560, 20), 15)
    points = np.argwhere(truth)[::60, ::-1]
    result = library.segment(
        np.moveaxis(bands(truth), 0, -1),
        before=np.moveaxis(bands(0 * truth, seed=1), 0, -1),
        points=points,
        area=(0.02, 0.04),
        overrides=["steps=30"],
    )
    assert iou(result.mask == 1, truth) > 0.8
    assert np.array_equal(result.probabilities.argmax(0), result.mask)
