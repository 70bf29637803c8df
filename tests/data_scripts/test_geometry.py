"""Drawing, resampling and counting, each against another library's answer."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from pdseg.data_scripts.annotations import read_annotations
from pdseg.data_scripts.geometry.areas import tally
from pdseg.data_scripts.geometry.drawing import Polygons, trace
from pdseg.data_scripts.grid import grouped
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import coded
from pdseg.data_scripts.scene import distinct
from tests.data_scripts.files import EAST, NORTH, blank, dense, geojson, geotiff, refused, square

SHAPE = (23, 37)


@pytest.fixture(params=range(8))
def random(request):
    return np.random.default_rng(request.param)


def test_polygons_hold_the_centres_that_shapely_finds_inside(random):
    shapely = pytest.importorskip("shapely")
    hulls = shapely.convex_hull(shapely.multipoints(random.uniform(-8, 45, (5, 6, 2))))
    rings = [[shapely.get_coordinates(hull)] for hull in hulls]
    rings[0].append((rings[0][0] + rings[0][0].mean(axis=0)) / 2)
    centres = np.indices(SHAPE) + 0.5
    inside = np.array([shapely.contains_xy(shapely.Polygon(r[0], r[1:]), *centres) for r in rings])
    window = np.s_[2:23:2, 1:36:3]
    polygons, drawn = Polygons(rings), np.zeros_like(inside[:, *window])
    for which, row, first, length in zip(*polygons.runs(window), strict=True):
        drawn[which, row, first : first + length] = True
    np.testing.assert_array_equal(drawn, inside[:, *window])
    np.testing.assert_array_equal(polygons.fill(window), drawn.any(axis=0))


def test_a_line_takes_one_pixel_a_step_and_stays_near(random):
    ends = random.integers(0, SHAPE, (2, 2))
    pixels = np.transpose(np.unravel_index(trace(ends + 0.5, SHAPE), SHAPE))
    down, across = ends[1] - ends[0]
    steps = max(abs(down), abs(across))
    assert len(pixels) == steps + 1
    assert np.abs((pixels - ends[0]) @ [across, -down]).max() <= steps / 2


@pytest.mark.parametrize("axis", range(3))
def test_a_polygon_on_any_slice_of_a_volume(tmp_path, axis):
    stack, ring = blank(tmp_path, (7, 8, 9)), np.insert(square(1, 2, 4, 6), axis, 5, axis=1)
    path = geojson(tmp_path / "a.geojson", ("Polygon", [ring[:, ::-1].tolist()], {}))
    expected = np.zeros((7, 8, 9), int)
    np.moveaxis(expected, axis, 0)[5, 1:4, 2:6] = 1
    np.testing.assert_array_equal(dense(read_annotations(path, stack), stack.grid, 0), expected)


def test_the_smallest_mark_wins_and_one_that_is_wholly_covered_is_refused(tmp_path):
    stack, path = blank(tmp_path, SHAPE), tmp_path / "a.geojson"
    marks = [
        ("Point", [3.5, 3.5], {"label": 3}),
        ("Polygon", [square(2, 2, 5, 5)], {"label": 2}),
        ("Polygon", [square(0, 0, 9, 9)], {"label": 1}),
        ("Polygon", [square(2, 2, 5, 5)], {"label": 2}),
    ]
    expected = np.zeros(SHAPE, int)
    expected[:9, :9], expected[2:5, 2:5], expected[3, 3] = 1, 2, 3
    found = read_annotations(geojson(path, *marks), stack)
    np.testing.assert_array_equal(dense(found, stack.grid, 0), expected)
    with refused("feature 5: labels x=2, y=2 as '4', but feature 2 labels it as '2'"):
        read_annotations(geojson(path, *marks, (*marks[1][:2], {"label": 4})), stack)


def test_a_turned_layer_is_interpolated_as_scipy_does(tmp_path, random):
    rasterio = pytest.importorskip("rasterio")
    values, angle = random.random(SHAPE, np.float32), random.uniform(0.1, 0.7)
    cos, sin = 14 * np.cos(angle), 14 * np.sin(angle)
    turned = rasterio.Affine(cos, -sin, EAST, -sin, -cos, NORTH)
    target = geotiff(tmp_path / "a.tif", np.ones((40, 50), np.uint8))
    stack = open_stack([geotiff(tmp_path / "b.tif", values, transform=turned)], grid=target)
    rows, columns = np.indices((40, 50)) + 0.5
    at = np.array([cos * rows - sin * columns, cos * columns + sin * rows]) * 10 / 14**2
    found, valid = stack.read()
    np.testing.assert_array_equal(valid, ((at.T >= 0) & (at.T < SHAPE)).all(axis=-1).T)
    expected = map_coordinates(values, at - 0.5, order=1, mode="nearest")
    np.testing.assert_allclose(found[0][valid], expected[valid], atol=1e-5)


def test_counting_by_runs_equals_counting_by_pixels(random):
    mask = random.choice(np.uint8([0, 1, 7, 255]), (9, 5)).repeat(3, axis=1)
    np.testing.assert_array_equal(distinct(mask), np.unique(mask))
    np.testing.assert_array_equal(coded(mask.T, [4, 9]), np.r_[4, 9, 2:256][mask.T])
    for sizes in (2.5, random.random(mask.shape), random.random((9, 1))):
        pixels, sums = tally(mask, sizes)
        np.testing.assert_array_equal(pixels, np.bincount(mask.ravel(), minlength=256))
        weights = np.broadcast_to(sizes, mask.shape).ravel()
        np.testing.assert_allclose(sums, np.bincount(mask.ravel(), weights, 256))


def test_groups_hold_each_pixel_once_and_stay_in_their_block(random):
    pixels, seen = random.integers(0, (9, 700, 50), (400, 3)), []
    for members, window, at in grouped(pixels, (2, 5, 16)):
        np.testing.assert_array_equal(at.T + [part.start for part in window], pixels[members])
        assert len(np.unique(pixels[members] // (2, 5, 16), axis=0)) == 1
        seen += members.tolist()
    assert sorted(seen) == list(range(400))
