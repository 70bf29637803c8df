import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st

from pdseg.core.errors import InputError
from pdseg.core.features import MultiScale, Standardised
from pdseg.core.imaging.smoothing import gaussian

shapes = st.lists(st.integers(1, 12), min_size=2, max_size=3)


def random(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0))


def fitted(features, image, valid=None):
    features.fit(image, image.isfinite().all(0) if valid is None else valid)
    return features(image, valid)


@given(shapes, st.integers(1, 6), st.sampled_from([1, 2]), st.sampled_from([0.0, 1.0]))
def test_any_image_gives_finite_features(shape, bands, dates, contrast):
    features = MultiScale(bands, dates, components=3)
    result = fitted(features, 7 + contrast * random(bands * dates, *shape))
    assert result.shape == (features.channels, *shape)
    assert result.abs().max() < 1e3


@pytest.mark.parametrize("kind", [Standardised, MultiScale])
@pytest.mark.parametrize("dates", [1, 2])
def test_units_and_missing_pixels_change_nothing(kind, dates):
    image, valid = random(3 * dates, 15, 17), random(15, 17) > 0.1
    expected = fitted(kind(3, dates), image, valid)
    assert not expected[:, ~valid].any()
    for changed in (image * 4095, image * 1e-6, image.masked_fill(~valid, -9999)):
        result = fitted(kind(3, dates), changed, valid)
        torch.testing.assert_close(result, expected, atol=1e-3, rtol=1e-3)
    assert torch.equal(fitted(kind(3, dates), image.masked_fill(~valid, torch.nan)), expected)


def test_many_bands_become_their_minimum_noise_fractions():
    signal = gaussian(random(6, 30, 40), 3.0, torch.ones(30, 40, dtype=torch.bool)) * 20
    image = signal + random(6, 30, 40).flip(0) * torch.arange(1, 7)[:, None, None] - 12
    features = MultiScale(6, 1, components=2)
    fitted(features, image)
    x = features.standardised(image).double()
    flat, steps = x.flatten(1).numpy(), x.diff().flatten(1).numpy()
    best = scipy.linalg.eigh(flat @ flat.T, steps @ steps.T)[1][:, -2:].T @ flat
    ours = features.mixing.numpy() @ flat
    np.testing.assert_allclose(np.abs(np.corrcoef(ours, best)[:2, 2:]), np.eye(2), atol=1e-3)


@pytest.mark.parametrize("dates", [1, 2])
def test_nothing_past_the_halo_is_seen(dates):
    features = MultiScale(1, dates)
    image = random(dates, 3, features.halo + 20)
    whole = fitted(features, image)
    cropped = features(image[..., : features.halo + 5])
    torch.testing.assert_close(cropped[..., :5], whole[..., :5], rtol=0, atol=1e-6)


def test_the_wrong_bands_are_refused():
    with pytest.raises(InputError, match="2 date"):
        MultiScale(3, 2)(random(3, 5, 5))
