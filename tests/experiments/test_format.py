"""A run folder of format version 1, which every later release must open and predict from.

It maps a simulated disc. Once that version is released, the folder never changes.
"""

import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from pdseg import load_model
from pdseg.cli.main import main
from pdseg.core.errors import InputError
from pdseg.experiments import run_folder
from pdseg.experiments.config.components import completed
from pdseg.experiments.sweeps.gather import gather

STORED = Path(__file__).parent / "format_1"


def test_it_predicts_what_it_stored():
    image = np.load(STORED / "image.npy")
    probabilities = load_model(STORED / "run").predict(image).numpy()
    with h5py.File(STORED / "run" / "results.h5") as file:
        np.testing.assert_allclose(probabilities, file["probabilities"], atol=1e-4)
    mask = np.array(Image.open(STORED / "run" / "mask.png"))
    assert 0.1 < mask.mean() < 0.9
    assert np.array_equal(probabilities.argmax(0), mask)


def test_the_predict_command_gives_its_mask(tmp_path, monkeypatch):
    arguments = (STORED / "run", STORED / "image.npy", "--axes", "cyx", "-o", tmp_path / "m.png")
    monkeypatch.setattr(sys, "argv", ["pdseg", "predict", *map(str, arguments)])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert np.array_equal(Image.open(tmp_path / "m.png"), Image.open(STORED / "run" / "mask.png"))


def test_its_config_and_metrics_open():
    assert completed(run_folder.read_config(STORED / "run")).network["name"] == "pixel"
    (result,), skipped = gather([STORED])
    assert (result.status, skipped) == ("done", [])


def test_a_later_version_is_refused(tmp_path):
    folder = shutil.copytree(STORED / "run", tmp_path / "run")
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes().replace(b'version":"1"', b'version":"9"'))
    with pytest.raises(InputError, match="upgrade pdseg"):
        load_model(folder)
