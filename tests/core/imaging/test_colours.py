import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.core.features.photo import Photo
from pdseg.core.imaging import colours
from pdseg.core.imaging.resizing import resized
from tests.photos import ball


def ramp():
    rows, columns = torch.meshgrid(torch.arange(40.0), torch.arange(50.0), indexing="ij")
    return torch.stack([60 + rows + 2 * columns, 200 - 2 * rows - columns, 50 + 3 * columns])


def test_lab_of_known_colours():
    rgb = torch.tensor([[1.0, 1, 1], [0, 0, 0], [1, 0, 0], [0, 0, 1]]).T[..., None]
    known = torch.tensor([[100, 0, 0], [0, 0, 0], [53.24, 80.09, 67.2], [32.3, 79.19, -107.86]])
    torch.testing.assert_close(colours.lab(rgb)[..., 0].T, known, atol=0.05, rtol=0)


@given(st.sets(st.integers(1, 38), max_size=6), st.sampled_from([0, 255]), st.booleans())
def test_dropped_lines_of_a_ramp_come_back_exactly(lines, value, columns):
    damaged = ramp()
    (damaged.transpose(1, 2) if columns else damaged)[:, list(lines)] = value
    torch.testing.assert_close(colours.mended(damaged), ramp())


def test_a_line_at_the_border_takes_its_neighbours_values():
    damaged = ramp()
    damaged[:, [0, -1]] = 0
    torch.testing.assert_close(colours.mended(damaged)[:, [0, -1]], ramp()[:, [1, -2]])


def test_lines_that_dropped_out_before_jpeg_are_mended():
    clean = ball().image
    damaged = clean.copy()
    damaged[:, [17, 25]] = 0
    file = io.BytesIO()
    Image.fromarray(damaged.transpose(1, 2, 0).astype(np.uint8)).save(file, "JPEG", quality=95)
    read = torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1).float()
    assert np.abs(colours.mended(read).numpy() - clean)[:, [17, 25]].mean() < 15


def test_a_plain_background_is_no_damage():
    drawing = torch.zeros(1, 40, 40)
    drawing[:, 5:15, 10:25] = drawing[:, 20:30, 12:22] = 1
    assert torch.equal(colours.mended(drawing), drawing)


@pytest.mark.parametrize("shape", [(4, 1), (1, 4), (4, 4)])
def test_shrinking_keeps_a_slope(shape):
    axis = 0 if shape[0] > 1 else 1
    small = resized(ramp()[0], shape)
    assert (small.diff(dim=axis) > 5).all()
    assert small.mean() == pytest.approx(ramp()[0].mean(), abs=1)


def features_of(image, valid=None, **settings):
    features = Photo(len(image), 1, **settings)
    features.fit(image, image.isfinite().all(0) if valid is None else valid)
    return features(image, valid)


def test_units_do_not_matter_and_grey_is_three_equal_bands():
    image = torch.from_numpy(ball().image)
    torch.testing.assert_close(features_of(image * 257), features_of(image), atol=1e-3, rtol=0)
    grey = image[:1]
    torch.testing.assert_close(
        features_of(grey), features_of(grey.expand(3, -1, -1)), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("size", [320, 20])
def test_values_without_data_count_in_nothing(size):
    image = torch.from_numpy(ball().image)
    valid = torch.ones(image.shape[1:], dtype=torch.bool)
    valid[10:20, 5:30] = valid[33] = False
    first, second = (
        features_of(image.masked_fill(~valid, value), valid, size=size)
        for value in (torch.nan, -9999)
    )
    assert max(first.shape[1:]) == min(size, 64)
    assert torch.equal(first, second)


def test_other_data_is_refused():
    with pytest.raises(InputError, match="not 5 bands"):
        Photo(5, 1)
    with pytest.raises(InputError, match="one date"):
        Photo(3, 2)
    with pytest.raises(InputError, match="volumes"):
        features_of(torch.rand(1, 4, 4, 4))
