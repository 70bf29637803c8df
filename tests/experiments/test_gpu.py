"""Whole runs off the CPU."""

import h5py
import numpy as np
import pytest

from pdseg.experiments import results, setup
from pdseg.experiments.run import execute
from tests.runs import setup_of

QUIET = " ".join(f"objective.{stage}.noise=0" for stage in ("start", "grow", "settle"))


def probabilities(run, device, folder, monkeypatch):
    for module in (setup, results):
        monkeypatch.setattr(module, "device_of", lambda _: device)
    experiment, *overrides = run.split()
    execute(setup_of(experiment, "preset=smoke", "steps=3", *overrides), folder)
    with h5py.File(folder / "results.h5") as file:
        return file["probabilities"][...]


def compare(run, gpu, tmp_path, monkeypatch):
    found, expected = (
        probabilities(run, device, tmp_path / name, monkeypatch)
        for name, device in (("gpu", gpu), ("cpu", "cpu"))
    )
    assert np.nanstd(expected[1]) > 1e-3
    assert np.nanmean(np.abs(found - expected)) < 0.05 * np.nanstd(expected[1])


@pytest.mark.parametrize("run", [f"hyperspectral {QUIET}", f"aquifer {QUIET}"])
def test_a_gpu_maps_as_the_cpu_does(run, gpu, tmp_path, monkeypatch):
    compare(run, gpu, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "run",
    [
        "camvid objective.start.noise=0 objective.main.noise=0 constraints=none",
        "zebra constraints.shape=null",
        "potts1 simulate.most=2",
        # Model II's next steps amplify rounding, even between one CPU thread and two.
        "potts2 objective=masks simulate.noise=[] simulate.most=2 steps=1",
    ],
)
def test_on_real_data_too(run, gpu, real_data, tmp_path, monkeypatch):
    compare(run, gpu, tmp_path, monkeypatch)
