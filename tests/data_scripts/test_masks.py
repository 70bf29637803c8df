import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from pdseg.core.errors import InputError
from pdseg.data_scripts.masks import write_mask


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
