"""A model knows every code of its categorical layers, wherever in the data they lie."""

from pathlib import Path

import numpy as np
import pytest

from pdseg.data_scripts.layers import open_stack
from pdseg.experiments.sources.files import files
from tests.data_scripts.files import refused, text


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(units):
    np.save("units.npy", units)
    return files(["units.npy"], boxes=["0,0,2,2"], categorical=["units.npy"]).data


def test_a_part_of_a_scene_has_the_codes_of_the_whole():
    units = np.ones((40, 50))
    units[-1, -1], units[5, 5] = -7, np.nan
    data = loaded(units)
    image = data.images[0]
    assert data.scene(image, *image.read(np.s_[:2, :2])[:2]).categories == {0: (-7, 1)}


def test_each_image_of_a_folder_has_the_codes_of_all_and_of_both_dates():
    for folder, codes in {"new": (1, 2), "old": (3, 4)}.items():
        Path(folder).mkdir()
        for name, code in zip("ab", codes, strict=True):
            np.save(f"{folder}/{name}.npy", np.full((8, 8), code))
    text(Path("p.csv"), "image,x,y\na,1,1")
    data = files(["new"], ["old"], ["p.csv"], categorical=["new", "old"]).data
    assert data[0].categories == {0: (1, 2, 3, 4)}


@pytest.mark.parametrize(
    ("units", "cause"),
    [
        ([1.5, 2.5], "holds [12].5; codes are whole numbers"),
        ([2**24, 2**24 + 1], "holds 16777216; codes are whole numbers under"),
        (range(257), "over 256 codes"),
    ],
)
def test_values_that_cannot_be_codes_are_refused(units, cause):
    with refused(f"^units.npy: is marked as categorical, .*{cause}"):
        loaded(np.tile(units, (8, 4)))


def test_a_fraction_is_refused_in_a_scene_to_predict_too():
    np.save("units.npy", np.full((8, 8), 1.5))
    with refused("holds 1.5"):
        open_stack(["units.npy"], categorical=["units.npy"]).read()
