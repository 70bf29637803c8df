"""The published scenes, against the figures of their sources."""

import dataclasses
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from pdseg.core.errors import InputError
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.catalogue import CATALOGUE
from pdseg.data_scripts.datasets.gather import checksum
from pdseg.data_scripts.scene import NODATA
from tests.data_scripts.samples import save_matlab, zipped

HERMISTON = CATALOGUE["hermiston"]
MAT = "USA_Change_Dataset.mat"


@pytest.mark.parametrize(
    ("name", "shape", "class_1", "labelled", "sums"),
    [
        ("ottawa", (1, 350, 290), 16_049, 350 * 290, None),
        ("san_francisco", (1, 256, 256), 4_685, 256 * 256, None),
        ("yellow_river_a", (1, 289, 257), 13_432, 289 * 257, None),
        ("taizhou", (6, 400, 400), 4_227, 4_227 + 17_163, [54_815_082, 68_674_995]),
        ("indian_pines", (200, 145, 145), 4_020, 10_249, [11_153_296_207]),
    ],
)
def test_real_scenes(real_data, name, shape, class_1, labelled, sums):
    if name == "taizhou":
        pytest.importorskip("rasterio")
    scene, dataset = catalogue.load(name), CATALOGUE[name]
    dates = [date for date in (scene.image, scene.before) if date is not None]
    assert len(dates) == (1 if name == "indian_pines" else 2)
    assert all(date.shape == shape and date.dtype == np.float32 for date in dates)
    assert sums is None or [date.sum(dtype=float) for date in dates] == sums
    assert scene.valid.shape == scene.truth.shape == shape[1:]
    assert scene.valid.all() and scene.truth.dtype == np.uint8
    assert ((scene.truth == 1).sum(), (scene.truth != NODATA).sum()) == (class_1, labelled)
    assert max(scene.rgb) < shape[0]
    assert scene.digest() == dataset.pixels
    assert {n: checksum(real_data / dataset.folder / n) for n in dataset.files} == dataset.files


@pytest.fixture
def taizhou(real_data, tmp_path):
    pytest.importorskip("rasterio")
    for name in CATALOGUE["taizhou"].files:
        shutil.copyfile(real_data / "taizhou_landsat" / name, tmp_path / name.lower())
    return tmp_path


def test_a_header_with_windows_line_ends_is_accepted(taizhou, cache):
    header = taizhou / "2000tm.hdr"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert catalogue.add("taizhou", [taizhou]) == cache / "taizhou_landsat"


@pytest.mark.parametrize(("old", "new"), [(b"bsq", b"bil"), (b"ENVI\n", b"")])
def test_a_wrong_header_is_blamed(taizhou, old, new):
    header = taizhou / "2000tm.hdr"
    header.write_bytes(header.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=r"2000tm\.hdr: not the published data"):
        catalogue.add("taizhou", [taizhou])


def test_taizhou_without_rasterio_names_only_the_extra(taizhou, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    for attempt in (lambda: catalogue.load("taizhou"), lambda: catalogue.add("taizhou", [taizhou])):
        with pytest.raises(InputError, match=r"pip install 'pdseg\[geo\]'$"):
            attempt()


def simulated_hermiston(path, changed, version):
    """Cubes of the real size whose values are their row, column and band, plus 1 at date 2."""
    rows, columns, bands = (axis.astype(np.uint8) for axis in np.ogrid[:307, :241, :154])
    cube = rows + 3 * columns + 7 * bands
    save_matlab(path, {"T1": cube, "T2": cube + 1, "Binary": changed}, version)
    return path


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_hermiston_downloads_and_is_cropped_as_in_the_paper(server, tmp_path, version):
    changed = np.random.default_rng(0).integers(0, 2, (307, 241), dtype=np.uint8)
    file = simulated_hermiston(tmp_path / MAT, changed, version)
    server.files["all.zip"] = zipped({f"Sets/{MAT}": file.read_bytes(), "Sets/China.mat": b""})
    catalogue.CATALOGUE["hermiston"] = dataclasses.replace(
        HERMISTON, origins=(server.url + "all.zip",)
    )
    scene = catalogue.load("hermiston")
    band, row, column = np.ogrid[:76, :100, :120]
    expected = 2 * row + 3 * 2 * column + 7 * (2 * band + 1)
    np.testing.assert_array_equal(scene.before, expected % 256)
    np.testing.assert_array_equal(scene.image, (expected + 1) % 256)
    np.testing.assert_array_equal(scene.truth, changed[2 * row[0], 2 * column[0]])


def test_hermistons_crop_of_the_real_labels_is_a_third_changed(real_data, tmp_path):
    labels = loadmat(real_data / "hermiston_labels_only/SaGT.mat")["GT"]
    file = simulated_hermiston(tmp_path / MAT, (labels == 1).astype(np.uint8), "5")
    truth = HERMISTON.read(catalogue.add("hermiston", [file])).truth
    assert (truth.shape, truth.sum()) == ((100, 120), 4028)


def test_another_scene_is_not_taken_for_hermiston(tmp_path, cache):
    save_matlab(tmp_path / MAT, {"T1": np.ones((4, 5, 6))}, "5")
    with pytest.raises(InputError, match=r"T1 is 6×4×5 .*where 154×307×241 is needed"):
        catalogue.add("hermiston", [tmp_path / MAT])
    assert list(cache.iterdir()) == []


def test_pixels_that_are_not_finite_have_no_data(tmp_path):
    cube = np.ones((3, 4, 200))
    cube[1, 2, 50] = np.nan
    np.save(tmp_path / "Indian_pines_corrected.npy", cube)
    np.save(tmp_path / "Indian_pines_gt.npy", np.full((3, 4), 11))
    scene = CATALOGUE["indian_pines"].read(tmp_path)
    assert np.argwhere(~scene.valid).tolist() == [[1, 2]]
    np.testing.assert_array_equal(scene.truth, np.where(scene.valid, 1, NODATA))
    assert np.isfinite(scene.image).all()


def test_arizona(real_data):
    pytest.importorskip("rasterio")
    scene = catalogue.load("arizona")
    assert (scene.image.shape, [*scene.categories]) == ((5, 464, 472), [4])
    assert (scene.valid.sum(), (scene.truth == 1).sum()) == (184_724, 106_813)
    assert (scene.image[4][scene.valid] == 0).sum() == 119  # lakes, which have no geology


def test_arizona_says_where_its_folder_goes(monkeypatch):
    monkeypatch.delenv("PDSEG_DATA", raising=False)
    with pytest.raises(InputError, match=r"cannot be downloaded.*arizona_aquifers of PDSEG_DATA"):
        catalogue.load("arizona")


def test_a_stack_of_ones_own_is_added_if_it_is_on_one_grid(tmp_path):
    pytest.importorskip("rasterio")
    layer = np.arange(12, dtype=np.float32).reshape(3, 4)
    for name in CATALOGUE["arizona"].files:
        Image.fromarray(layer).save(tmp_path / name)
    with pytest.raises(InputError, match=r"aquifer\.tif: should hold 0, 1"):
        catalogue.add("arizona", [tmp_path])
    truth = np.where(layer == 0, NODATA, layer > 6).astype(np.uint8)
    Image.fromarray(truth.T).save(tmp_path / "aquifer.tif")
    with pytest.raises(InputError, match="put them on one grid"):
        catalogue.add("arizona", [tmp_path])
    Image.fromarray(truth).save(tmp_path / "aquifer.tif")
    scene = CATALOGUE["arizona"].read(catalogue.add("arizona", [tmp_path]))
    np.testing.assert_array_equal(scene.truth, truth)
    np.testing.assert_array_equal(scene.valid, layer > 0)


def test_basin_is_fixed_and_its_geology_does_not_give_the_answer():
    scene = catalogue.load("basin")
    assert CATALOGUE["basin"].simulated and scene.digest() == catalogue.load("basin").digest()
    units, truth = scene.image[4][scene.valid].astype(int), scene.truth[scene.valid]
    assert 0.5 < truth.mean() < 0.65 and not scene.valid.all()
    majority = (np.bincount(units, truth) > np.bincount(units) / 2)[units]
    assert (majority & truth).sum() / (majority | truth).sum() < 0.75
