import struct
import sys

import numpy as np
import pytest
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts import rasters
from pdseg.data_scripts.rasters import read_raster
from tests.data_scripts.samples import BEFORE, bmp, save_matlab

CUBE = np.arange(3 * 5 * 7, dtype=np.uint16).reshape(3, 5, 7) * 600


def write_cube(folder, kind):
    if kind == "envi":
        pytest.importorskip("rasterio")
        (folder / "cube.HDR").write_text(
            "ENVI\nsamples = 7\nlines = 5\nbands = 3\nheader offset = 4\n"
            "data type = 12\ninterleave = bil\nbyte order = 1\n"
        )
        (folder / "cube").write_bytes(bytes(4) + CUBE.transpose(1, 0, 2).astype(">u2").tobytes())
        return folder / "cube"
    if kind == "npy":
        np.save(folder / "cube.npy", CUBE.transpose(1, 2, 0))
        return folder / "cube.npy"
    save_matlab(folder / "cube.mat", {"cube": CUBE.transpose(1, 2, 0)}, kind)
    return folder / "cube.mat"


KINDS = pytest.mark.parametrize("kind", ["npy", "5", "7.3", "envi"])


@KINDS
def test_every_format_gives_bands_rows_and_columns(tmp_path, kind):
    np.testing.assert_array_equal(read_raster(write_cube(tmp_path, kind), "cube"), CUBE)


@KINDS
@pytest.mark.parametrize("kept", [0, 20, -9])
def test_a_truncated_file_is_named_in_one_line(tmp_path, kind, kept):
    path = write_cube(tmp_path, kind)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"\A[^\n]*\Z") as caught:
        read_raster(path, "cube")
    assert str(caught.value).startswith(str(path))


@KINDS
def test_the_size_limit_holds(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(rasters, "MAX_VALUES", CUBE.size - 1)
    with pytest.raises(InputError, match="the limit is 104"):
        read_raster(write_cube(tmp_path, kind), "cube")


def test_a_picture_that_claims_an_absurd_size_is_refused(tmp_path):
    data = bytearray(bmp(BEFORE))
    data[18:26] = struct.pack("<ii", 50_000, 50_000)
    (tmp_path / "huge.bmp").write_bytes(data)
    with pytest.raises(InputError, match="limit"):
        read_raster(tmp_path / "huge.bmp")


def test_grey_is_one_band_however_it_is_stored(tmp_path):
    (tmp_path / "grey.bmp").write_bytes(bmp(BEFORE))
    (tmp_path / "rgb.BMP").write_bytes(bmp(BEFORE, "RGB"))
    indexed = Image.fromarray(255 - BEFORE)
    indexed.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    indexed.save(tmp_path / "palette.bmp")
    for name in ("grey.bmp", "rgb.BMP", "palette.bmp"):
        np.testing.assert_array_equal(read_raster(tmp_path / name), BEFORE[None])


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_a_missing_variable_lists_the_others(tmp_path, version):
    with pytest.raises(InputError, match="no array 'T1'; it has cube"):
        read_raster(write_cube(tmp_path, version), "T1")


@pytest.mark.parametrize("array", [[[{}]], [["text"]], [[1j]], [1, 2], np.ones((2, 2, 2, 2))])
def test_an_array_that_is_no_image_is_refused(tmp_path, array):
    np.save(tmp_path / "odd.npy", np.array(array))
    with pytest.raises(InputError, match=r"odd\.npy"):
        read_raster(tmp_path / "odd.npy")


def test_envi_without_rasterio_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(InputError, match=r"pdseg\[geo\]"):
        read_raster(tmp_path / "cube")
