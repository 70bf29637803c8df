import pickle

import numpy as np
import pytest
from PIL import Image

from pdseg.data_scripts import layers
from pdseg.data_scripts.geometry.study_area import StudyArea
from pdseg.data_scripts.layers import Band, open_stack
from pdseg.data_scripts.masks import write_mask
from tests.data_scripts.files import (
    EAST,
    NORTH,
    UTM,
    blank,
    geojson,
    geotiff,
    nifti,
    refused,
    square,
    text,
)

rasterio = pytest.importorskip("rasterio")
warp = pytest.importorskip("rasterio.warp")


def noise(*shape):
    return np.random.default_rng(sum(shape)).random(shape, np.float32)


def test_the_finest_grid_wins_wherever_it_comes(tmp_path):
    coarse = geotiff(tmp_path / "60.tif", noise(5, 6), 60)
    fine = geotiff(tmp_path / "10.tif", noise(30, 36), 10)
    stack = open_stack([coarse, fine])
    values, valid = stack.read()
    assert (stack.grid.shape, stack.grid.transform[0], valid.all()) == ((30, 36), 10, True)
    np.testing.assert_array_equal(values[1], noise(30, 36))
    with rasterio.open(coarse) as file:
        expected = file.read(1, out_shape=(30, 36), resampling=warp.Resampling.bilinear)
    np.testing.assert_allclose(values[0], expected, atol=1e-5)


def test_a_named_coarser_grid_takes_the_mean_of_the_data(tmp_path):
    values = noise(30, 36)
    values[:3, :2] = np.nan
    paths = [geotiff(tmp_path / "10.tif", values), geotiff(tmp_path / "60.tif", noise(5, 6), 60)]
    expected = np.nanmean(values.reshape(5, 6, 6, 6), axis=(1, 3))
    np.testing.assert_allclose(open_stack(paths, grid=paths[1]).read()[0][0], expected, rtol=1e-5)


def test_codes_are_never_interpolated(tmp_path):
    codes = np.int16([[10, 500], [70, -1]])
    paths = [
        geotiff(tmp_path / "rock.tif", codes, 30, nodata=-1),
        geotiff(tmp_path / "b.tif", noise(6, 6)),
    ]
    stack = open_stack(paths, categorical=paths[:1])
    values, valid = stack.read()
    np.testing.assert_array_equal(values[0], np.kron(codes.clip(0), np.ones((3, 3))))
    np.testing.assert_array_equal(valid, values[0] > 0)
    assert stack.categories() == {0: (10, 70, 500)}
    assert stack.lacking((5, 5)).path == paths[0]
    with refused("not among the inputs"):
        open_stack(paths[1:], categorical=paths[:1])


@pytest.fixture
def mixed(tmp_path):
    """Layers in three coordinate systems and at four angles, of which the first three hold the
    easting in km, and the last has holes."""
    size, (west,), (north,) = 3e-4, *warp.transform(UTM, "EPSG:4326", [EAST - 99], [NORTH + 99])
    rows, columns = np.mgrid[:50, :60] + 0.5
    lonlat = (west + size * columns).ravel(), (north - size * rows).ravel()
    degrees = np.reshape(warp.transform("EPSG:4326", UTM, *lonlat)[0], (50, 60)) - EAST
    turned = rasterio.Affine(24, 7, EAST - 300, 7, -24, NORTH + 20)
    holes = noise(40, 40)
    holes[holes < 0.1] = np.nan
    return open_stack(
        [
            geotiff(tmp_path / "a.tif", np.tile(np.arange(90) * 10.0 + 5, (70, 1)) / 1e3),
            geotiff(tmp_path / "b.tif", degrees / 1e3, size, (west, north), "EPSG:4326"),
            geotiff(tmp_path / "c.tif", (24 * columns + 7 * rows - 300) / 1e3, transform=turned),
            geotiff(tmp_path / "d.tif", holes, 17, (EAST + 33, NORTH - 41)),
        ]
    )


def test_other_maps_land_in_the_right_place(mixed):
    values, valid = mixed.read()
    assert 0.4 < valid.mean() < 0.8 and np.isfinite(values).all() and not values[:, ~valid].any()
    inner = np.s_[:, 30:60, 10:60]
    np.testing.assert_allclose(values[1:3][inner], values[[0, 0]][inner], atol=1e-5)


def test_any_window_equals_that_part_of_the_whole(mixed, monkeypatch):
    values, valid = mixed.read()
    monkeypatch.setattr(layers, "_STRIP_VALUES", 3000)
    random = np.random.default_rng(0)
    for _ in range(12):
        start, length, step = random.integers(1, [[60], [70], [4]], (3, 2))
        window = tuple(map(slice, start, start + length, step))
        part, held = mixed.read(window)
        np.testing.assert_array_equal(part, values[:, *window])
        np.testing.assert_array_equal(held, valid[window])
    pixels = random.integers(0, 70, (99, 2))
    np.testing.assert_array_equal(mixed.sample(pixels)[0], values[:, *pixels.T])
    np.testing.assert_array_equal(mixed.sample(pixels)[1], valid[*pixels.T])
    np.testing.assert_array_equal(mixed.holds(pixels), valid[*pixels.T])


def test_a_stack_pickles_as_paths_that_hold_in_another_folder(tmp_path, monkeypatch):
    geotiff(tmp_path / "a.tif", noise(100, 100))
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(open_stack(["a.tif"]))
    monkeypatch.chdir(tmp_path.parent)
    assert len(pickled) < 5000
    np.testing.assert_array_equal(pickle.loads(pickled).read()[0][0], noise(100, 100))


def test_volumes_are_aligned_by_their_affines(tmp_path):
    values = noise(4, 5, 6)
    flipped = np.diag([-2.0, 2, 2, 1]) + np.eye(4, k=3) * 6
    paths = [
        nifti(tmp_path / "a.nii", values, np.diag([2, 2, 2, 1])),
        nifti(tmp_path / "b.nii", values[::-1], flipped),
    ]
    np.testing.assert_allclose(open_stack(paths).read()[0], [values.T, values.T], atol=1e-6)


def test_layers_that_do_not_fit_together_are_refused(tmp_path):
    here = geotiff(tmp_path / "here.tif", noise(5, 6))
    there = geotiff(tmp_path / "there.tif", noise(5, 6), corner=(EAST + 60, NORTH))
    far = geotiff(tmp_path / "far.tif", noise(5, 6), 1, (-170, 3), "EPSG:4326")
    for other in (there, far):
        with refused(f"{other.name}: does not overlap .*here.tif"):
            open_stack([here, other])
    with refused("scene.npy: has 20×50 pixels and .*here.tif has 5×6"):
        open_stack([here, *blank(tmp_path).paths])
    with refused("1 bands, but the earlier date .* has 2"):
        open_stack([here], [here, here])


def test_the_earlier_date_comes_first(tmp_path):
    old, new = (geotiff(tmp_path / f"{n}.tif", np.full((2, 3, 4), n, np.int16)) for n in (1, 2))
    stack = open_stack([new], [old])
    assert stack.read()[0][:, 0, 0].tolist() == [1, 1, 2, 2]
    assert (len(stack.bands), stack.dates, stack.channels) == (2, 2, 4)


@pytest.mark.parametrize(
    ("bands", "dates", "ndim", "cause"),
    [
        ([Band()] * 3, 1, 2, "2 bands, but the model takes 3"),
        ([Band("nir"), Band("red")], 1, 2, "band 1 is 'red', but the model has 'nir'"),
        ([Band(), Band(None, True)], 1, 2, "band 2 is categorical"),
        ([Band()] * 2, 2, 2, "give --before"),
        ([Band()] * 2, 1, 3, "takes a volume"),
    ],
)
def test_the_wrong_bands_for_a_model(tmp_path, bands, dates, ndim, cause):
    stack = open_stack([geotiff(tmp_path / "a.tif", noise(2, 3, 4), names=["red", "nir"])])
    stack.conform([Band("B4 of May"), Band()], 1, 2)
    with refused(f"a.tif: .*{cause}"):
        stack.conform(bands, dates, ndim)


def test_photos_and_their_grey_fellows(tmp_path):
    colours = (noise(8, 9, 3) * 255).astype(np.uint8)
    Image.fromarray(colours).save(tmp_path / "colour.jpg")
    Image.fromarray(colours[..., 0]).save(tmp_path / "grey.png")
    colour, grey = (open_stack([tmp_path / name]) for name in ("colour.jpg", "grey.png"))
    aerial = open_stack([geotiff(tmp_path / "a.tif", colours.transpose(2, 0, 1))])
    assert (colour.is_photo, grey.is_photo, aerial.is_photo) == (True, False, False)
    assert (colour.rgb, grey.rgb) == ((0, 1, 2), (0, 0, 0))
    grey.conform(colour.bands, 1, 2)
    np.testing.assert_array_equal(grey.read()[0], [colours[..., 0]] * 3)


def test_a_study_area_of_polygons_equals_gdals(tmp_path):
    random = np.random.default_rng(1)
    stack = open_stack([geotiff(tmp_path / "a.tif", noise(60, 70))])
    polygons = [
        [(random.uniform(-90, 750, (7, 2)) * (1, -1) + (EAST, NORTH)).tolist()] for _ in range(2)
    ]
    polygons = [[[*ring, ring[0]]] for (ring,) in polygons]
    polygons.append(
        [square(EAST + a, NORTH - b, EAST + b, NORTH - a) for a, b in ((21, 203), (62, 99))]
    )
    path = geojson(tmp_path / "a.geojson", *[("Polygon", each, {}) for each in polygons], crs=UTM)
    expected = pytest.importorskip("rasterio.features").rasterize(
        [{"type": "Polygon", "coordinates": each} for each in polygons],
        (60, 70),
        transform=rasterio.Affine(*stack.grid.transform),
    )
    area = pickle.loads(pickle.dumps(StudyArea(path, stack)))
    for window in (np.s_[:, :], np.s_[7:50:3, 11::2]):
        np.testing.assert_array_equal(area.read(window), expected[window])


def test_a_study_area_from_a_raster(tmp_path):
    stack = open_stack([geotiff(tmp_path / "a.tif", noise(4, 6))])
    coarse = geotiff(tmp_path / "in.tif", np.uint8([[0, 3], [9, 1]]), 20, nodata=9)
    expected = np.kron([[0, 1, 0], [0, 1, 0]], np.ones((2, 2), bool))
    write_mask(tmp_path / "in.png", np.where(expected, 2, [0, 255] * 3))
    for path in (coarse, tmp_path / "in.png"):
        area = pickle.loads(pickle.dumps(StudyArea(path, stack)))
        np.testing.assert_array_equal(area.read(), expected)


def test_an_empty_study_area_is_refused(tmp_path):
    stack = open_stack([geotiff(tmp_path / "a.tif", noise(4, 6))])
    with refused("covers none of the data"):
        StudyArea(geojson(tmp_path / "a.json", ("Polygon", [square(1, 1, 2, 2)], {})), stack)
    with refused("holds no polygons"):
        StudyArea(geojson(tmp_path / "a.json", ("Point", [15, 45], {})), stack)
    with refused("not a whole GeoJSON"):
        StudyArea(text(tmp_path / "a.json", '{"type": "Feat'), stack)
