import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdseg.data_scripts.grid import Grid, split, within
from tests.data_scripts.files import EAST, NORTH, UTM, refused


def band_km2(south, north):
    """The closed form for a zone of the WGS 84 ellipsoid."""
    e = np.sqrt(0.00669437999014)
    sines = np.sin(np.radians([south, north]))
    q = sines / (1 - (e * sines) ** 2) + np.arctanh(e * sines) / e
    return np.pi * 6378.137**2 * (1 - e * e) * (q[1] - q[0])


def test_areas_in_degrees_allow_for_latitude():
    pytest.importorskip("rasterio")
    grid = Grid((700, 30), "EPSG:4326", (0.1, 0, 178, 0, -0.1, 70))
    areas = grid.pixel_km2()
    assert areas[0, 0] == pytest.approx(band_km2(69.9, 70) / 3600, rel=1e-4)
    assert areas.sum() == pytest.approx(band_km2(0, 70) * 3 / 360, rel=1e-4)
    np.testing.assert_array_equal(grid.pixel_km2(np.s_[5:90, 3:]), areas[5:90, 3:])


@pytest.mark.parametrize(
    ("crs", "corner", "km2"),
    [
        (UTM, (EAST, NORTH), 9e-4),
        ("EPSG:2263", (1e6, 2e5), (30 * 1200 / 3937) ** 2 / 1e6),  # US survey feet
        ("EPSG:3857", (0, 8_399_737.89), 9e-4 / 4),  # Web Mercator at 60° north
    ],
)
def test_areas_on_projected_maps(crs, corner, km2):
    pytest.importorskip("rasterio")
    grid = Grid((4, 5), crs, (30, 0, corner[0], 0, -30, corner[1]))
    assert grid.pixel_km2()[0, 0] == pytest.approx(km2, rel=5e-3 if "3857" in crs else 1e-9)


def test_sizes_need_a_map_or_a_unit():
    with refused("needs a georeferenced raster"):
        Grid((4, 5)).pixel_km2()
    with refused("--spacing"):
        _ = Grid((3, 4, 5), spacing=(1, 1, 1)).voxel_ml
    assert Grid((3, 4, 5)).with_spacing((4, 2, 2), "mm").voxel_ml == pytest.approx(0.016)


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0, 1), (1, np.nan, 1)])
def test_an_impossible_spacing_is_refused(spacing):
    with refused("need 3 numbers above 0"):
        Grid((3, 4, 5)).with_spacing(spacing)


def test_a_given_spacing_reaches_the_affine_and_json():
    affine = tuple(np.diag([-1.0, 1, 1, 1]).ravel())
    grid = Grid((3, 4, 5), spacing=(1, 1, 1), unit="mm", affine=affine).with_spacing((4, 3, 2))
    assert np.reshape(grid.affine, (4, 4)).diagonal().tolist() == [-2, 3, 4, 1]
    assert Grid.from_json(json.loads(json.dumps(grid.to_json()))) == grid


@given(st.integers(0, 40), st.integers(0, 60), st.integers(1, 9), st.integers(1, 12))
def test_the_parts_of_a_window_make_it_up(start, stop, step, side):
    line = np.arange(50)
    window = Grid((50,)).window((slice(start, stop, step),))
    built = np.full(len(line[window]), -1)
    for part in split(window, (side,)):
        assert len({*(line[part] // side)}) == 1
        built[within(part, window)] = line[part]
    np.testing.assert_array_equal(built, line[window])
