"""The features for map layers and for frames."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from pdseg.core.errors import InputError
from pdseg.core.features.layers import Layers
from pdseg.core.features.one_hot import OneHot
from pdseg.core.features.texture import Texture
from tests.core.features.test_multiscale import fitted, random, shapes

CODES = [3, 7, 40]


def stack(amounts, layers, dates, shape):
    """The categorical bands come first in each date."""
    image = random(dates, layers + amounts, *shape)
    image[:, :layers] = torch.tensor(CODES).float()[(3 * image[:, :layers]).long()]
    return image.flatten(0, 1), dict.fromkeys(range(layers), CODES)


@given(
    shapes,
    st.sampled_from([(0, 1), (1, 0), (2, 1), (14, 2)]),
    st.sampled_from([1, 2]),
    st.booleans(),
)
def test_any_stack_gives_finite_features_that_ignore_nodata(shape, counts, dates, position):
    image, categories = stack(*counts, dates, shape)
    valid = random(*shape) > 0.2
    valid.view(-1)[0] = True
    for features in (
        Layers(sum(counts), dates, categories, position),
        OneHot(sum(counts), dates, categories),
    ):
        x = fitted(features, image.masked_fill(~valid, torch.nan), valid)
        assert x.shape == (features.channels, *shape)
        assert x.isfinite().all() and not x[:, ~valid].any()
        torch.testing.assert_close(fitted(features, image.masked_fill(~valid, 7), valid), x)


def test_one_hot_is_torchs_and_an_unseen_code_has_no_channel():
    image, categories = stack(1, 1, 1, (5, 6))
    features = OneHot(2, 1, categories)
    expected = F.one_hot(torch.bucketize(image[0], torch.tensor(CODES))).movedim(-1, 0)
    assert torch.equal(fitted(features, image)[1:], expected.float())
    image[0] = 5
    assert not features(image)[1:].any()


def test_the_numbers_of_the_codes_mean_nothing():
    image, categories = stack(2, 1, 2, (9, 11))
    x = fitted(Layers(3, 2, categories), image)
    image[[0, 3]] = image[[0, 3]] ** 2 - 100
    torch.testing.assert_close(fitted(Layers(3, 2, {0: [-91, -51, 1500]}), image), x)


def test_like_categories_get_like_profiles_and_an_unseen_one_the_mean():
    codes = torch.arange(120).div(40, rounding_mode="floor").expand(40, -1)
    image = torch.stack([codes, random(40, 120) * torch.where(codes == 1, 1, 0.1)])
    features = Layers(2, 1, {0: [0, 1, 2]})
    flat, rough, also_flat = fitted(features, image)[-4:, 20, [20, 60, 100]].T
    assert (flat - also_flat).norm() < 0.2 * (flat - rough).norm()
    image[0] = 9
    assert features(image)[-4:].abs().max() < 0.05 * rough.norm()


def test_a_changed_code_shows():
    image, categories = stack(1, 1, 1, (20, 20))
    later = image.clone()
    later[0, :10] = 3 + 4 * (later[0, :10] == 3)
    changed = fitted(Layers(2, 2, categories), torch.cat([image, later]))[-1]
    assert changed[:9].min() > 0 > changed[11:].max()


def test_a_tile_with_its_halo_has_the_features_of_the_whole():
    image, categories = stack(2, 1, 1, (8, 100))
    features = Layers(3, 1, categories)
    whole, halo = fitted(features, image), features.halo
    torch.testing.assert_close(features(image[..., 50 - halo :])[..., halo:], whole[..., 50:])
    assert Layers(3, 1, categories, position=True).halo is None


def test_a_categorical_band_must_exist():
    with pytest.raises(InputError, match="band 3 is marked categorical, but there are 2"):
        Layers(2, 1, {2: CODES})


@given(st.tuples(st.integers(1, 13), st.integers(1, 13)), st.sampled_from([1, 3]), st.booleans())
def test_any_picture_has_a_finite_texture_that_ignores_nodata(shape, bands, flat):
    image, valid = random(bands, *shape) * (not flat), random(*shape) > 0.2
    valid[0, 0] = True
    x = fitted(Texture(bands, 1), image.masked_fill(~valid, torch.nan), valid)
    assert x.shape == (bands + 6, -(-shape[0] // 4), -(-shape[1] // 4)) and x.isfinite().all()
    assert torch.equal(fitted(Texture(bands, 1), image.masked_fill(~valid, 9), valid), x)


def test_texture_mirrors_with_the_picture_and_has_no_units():
    image, features = random(3, 16, 24), Texture(3, 1)
    x = fitted(features, image)
    torch.testing.assert_close(features(image.flip(-1)).flip(-1), x, atol=1e-4, rtol=0)
    torch.testing.assert_close(fitted(Texture(3, 1), 255 * image), x, atol=1e-4, rtol=0)


def test_texture_tells_upright_stripes_from_level_ones():
    stripes = (torch.arange(16) % 4 < 2).float().expand(16, -1)
    direction = fitted(Texture(1, 1), torch.cat([stripes, stripes.T], 1)[None])[1]
    assert direction[:, :3].min() > 0 > direction[:, 5:].max()
