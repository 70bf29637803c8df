import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.masks import (
    PALETTE,
    mask_writer,
    probability_writer,
    read_mask,
    write_mask,
)
from pdseg.data_scripts.rasters import Layer, open_raster
from tests.data_scripts.files import geotiff, nifti, refused


def write_probabilities(path, values, grid, names):
    with probability_writer(path, grid, names) as write:
        write(None, values)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)))
def test_class_indices_survive(tmp_path_factory, mask):
    path = tmp_path_factory.getbasetemp() / "mask.png"
    write_mask(path, mask.T)
    with Image.open(path) as image:
        assert (image.format, image.mode) == ("PNG", "P")
        np.testing.assert_array_equal(image, mask.T)


def test_every_class_has_its_own_visible_colour(tmp_path):
    write_mask(tmp_path / "mask.png", np.arange(256)[None])
    with Image.open(tmp_path / "mask.png") as image:
        colours = np.array(image.convert("RGB"))[0]
    assert len(np.unique(colours, axis=0)) == 256
    assert colours[0].max() == 0
    assert colours[1:].max(axis=1).min() >= 128


@pytest.mark.parametrize("mask", [[[256]], [[-1]], [[0.5]], [[np.nan]], [1, 0], [[[1]]], [[]]])
def test_what_is_no_mask_is_refused(tmp_path, mask):
    with pytest.raises(InputError, match="a mask"):
        write_mask(tmp_path / "mask.png", mask)
    assert not list(tmp_path.iterdir())


MASK = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 7, 255]), (5, 19, 23))


@pytest.mark.parametrize(
    "form", ["0/1", "0/255", "bit", "palette", "inverted", "web", "rgb", "red"]
)
def test_a_mask_gives_the_same_classes_however_it_is_saved(tmp_path, form):
    truth = (MASK[0] == 1).astype(np.uint8)
    image = Image.fromarray(
        {"0/1": truth, "palette": truth, "inverted": 1 - truth}.get(form, truth * 255)
    )
    if form in ("palette", "inverted"):
        image.putpalette([0, 0, 0, 128, 0, 0] if form == "palette" else [255, 255, 255, 0, 0, 0])
    if form == "red":
        image = Image.fromarray(truth[..., None] * np.uint8([200, 0, 0]))
    for mode in {"bit": ["1"], "rgb": ["RGB"], "web": ["RGB", "P"]}.get(form, []):
        image = image.convert(mode)
    image.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png")[0], truth)


def test_a_written_mask_keeps_its_classes_as_rgb(tmp_path):
    Image.fromarray(PALETTE[MASK[0]]).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png")[0], MASK[0])


def test_nodata_alone_is_not_taken_for_a_class(tmp_path):
    write_mask(tmp_path / "a.png", [[0, 255]])
    assert read_mask(tmp_path / "a.png")[0].tolist() == [[0, 255]]


@pytest.mark.parametrize("values", [[0, 128, 255], [0, 0.5], [0, -1], [0, 1, 300]])
def test_values_that_are_no_classes_are_refused(tmp_path, values):
    np.save(tmp_path / "a.npy", [values])
    with refused("a.npy: holds"):
        read_mask(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", ["tif", "img", "h5"])
def test_a_map_written_in_tiles_has_the_inputs_crs_and_transform(tmp_path, suffix):
    rasterio = pytest.importorskip("rasterio")
    mask = np.tile(MASK[0], (16, 14))
    grid = open_raster(geotiff(tmp_path / "in.tif", mask)).grid
    path = tmp_path / f"out.v2.{suffix}"
    with mask_writer(path, grid) as write:
        for window in list(grid.tiles(100))[:-1]:
            write(window, mask[window])
        assert not path.exists()
    mask[300:, 300:] = 255
    found, placed = read_mask(path)
    np.testing.assert_array_equal(found, mask)
    assert placed.transform == grid.transform
    assert rasterio.CRS.from_wkt(placed.crs).to_epsg() == 32633
    assert len(list(tmp_path.iterdir())) == 2 + (suffix == "img")
    if suffix == "tif":
        with rasterio.open(path) as file:
            assert (file.nodata, file.compression.name) == (255, "deflate")
            assert file.block_shapes == [(256, 256)]
    if suffix == "img":
        assert "partial" not in (tmp_path / "out.v2.hdr").read_text()


@pytest.mark.parametrize(
    "suffix", ["png", "bmp", "TIF", "ome.tif", "img", "npy", "NPY", "npz", "mat", "h5", "nii"]
)
def test_an_images_mask_reads_back(tmp_path, suffix):
    for module in ("rasterio", "tifffile", "nibabel"):
        pytest.importorskip(module)
    write_mask(tmp_path / f"a.{suffix}", MASK[0])
    np.testing.assert_array_equal(read_mask(tmp_path / f"a.{suffix}")[0], MASK[0])


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "nii.gz", "h5", "npy", "mat"])
@pytest.mark.parametrize("order", [None, "yxz"])
def test_a_volumes_mask_and_spacing_read_back(tmp_path, suffix, order):
    pytest.importorskip("tifffile"), pytest.importorskip("nibabel")
    grid = Grid(MASK.shape, spacing=(3, 0.5, 0.25), unit="um", order=order)
    write_mask(path := tmp_path / f"a.{suffix}", MASK, grid)
    np.testing.assert_array_equal(read_mask(path, grid)[0], MASK)
    if suffix not in ("npy", "mat"):
        found = open_raster(path).grid
        assert (found.spacing, found.unit) == (pytest.approx(grid.spacing), "um")


def test_a_nifti_mask_lies_on_its_input(tmp_path):
    affine = [[0, -2, 0, 5], [1, 0, 0, -7], [0, 0, 4, 9], [0, 0, 0, 1]]
    raster = open_raster(nifti(tmp_path / "in.nii", MASK.T, affine))
    for name in ("out.nii.gz", "out.npy"):
        write_mask(tmp_path / name, raster.read()[0][0], raster.grid)
    image = pytest.importorskip("nibabel").load(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(image.affine, affine)
    np.testing.assert_array_equal(image.dataobj, MASK.T)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), MASK.T)


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "nii.gz", "h5", "npy", "mat", "img"])
@pytest.mark.parametrize("shape", [(6, 7), (5, 6, 7)])
def test_probabilities_read_back(tmp_path, suffix, shape):
    for module in ("rasterio", "tifffile", "nibabel"):
        pytest.importorskip(module)
    values = np.random.default_rng(0).random((3, *shape), np.float32)
    values[..., 0] = np.nan
    path, names = tmp_path / f"a.{suffix}", ["a, b", "<c>", "é"]
    if suffix == "img" and len(shape) == 3:
        with refused("holds no volume"):
            write_probabilities(path, values, Grid(shape), names)
        return
    write_probabilities(path, values, Grid(shape), names)
    np.testing.assert_array_equal(open_raster(Layer(path)).read()[0], values)


@pytest.mark.parametrize("suffix", ["tif", "img", "h5", "png"])
def test_an_interrupted_write_leaves_the_earlier_files(tmp_path, suffix):
    grid = open_raster(geotiff(tmp_path / "in.tif", MASK[0])).grid
    write_mask(path := tmp_path / f"a.{suffix}", MASK[0], grid)
    earlier = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt), mask_writer(path, grid) as write:
        write(None, MASK[1])
        raise KeyboardInterrupt
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == earlier


def test_overviews_of_an_earlier_mask_are_removed(tmp_path):
    write_mask(tmp_path / "a.tif", MASK[0])
    (tmp_path / "a.tif.ovr").touch()
    write_mask(tmp_path / "a.tif", MASK[1])
    assert [file.name for file in tmp_path.iterdir()] == ["a.tif"]
