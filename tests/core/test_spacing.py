import numpy as np
import pytest
import scipy.ndimage
import torch

from pdseg.core.features.changes import Changes
from pdseg.core.features.tones import Tones
from pdseg.core.imaging.diffusion import Diffusion
from pdseg.core.imaging.smoothing import gaussian

SPACING = (1.5, 0.5, 1.0)
VALID = torch.ones(13, 37, 19, dtype=torch.bool)


def impulse():
    x = torch.zeros(1, *VALID.shape, dtype=torch.float64)
    x[0, 6, 18, 9] = 1
    return x


def test_a_gaussian_has_one_length_along_all_axes():
    expected = scipy.ndimage.gaussian_filter(impulse()[0], (1, 3, 1.5), radius=(3, 9, 5))
    np.testing.assert_allclose(gaussian(impulse(), 3.0, VALID, SPACING)[0], expected, atol=1e-7)


def test_heat_spreads_equally_far_along_all_axes():
    heat = Diffusion(0 * impulse(), VALID, torch.tensor(1.0), SPACING)(impulse(), [20])[
        0, 0
    ].numpy()
    offsets = (np.indices(VALID.shape).T - (6, 18, 9)) * SPACING
    variances = (heat.T[..., None] * offsets**2).sum((0, 1, 2))
    np.testing.assert_allclose(variances, variances[0], rtol=1e-3)


@pytest.mark.parametrize("features", [Tones(1, 1), Changes(3, 2)])
@pytest.mark.parametrize("contrast", [0.0, 1e-4, 1e4])
def test_flat_images_and_gaps_give_finite_features(features, contrast):
    image = contrast * torch.rand(features.bands * features.dates, 9, 11)
    image[0, 2, 3] = torch.nan
    features.fit(image, valid := image.isfinite().all(0))
    result = features(image, valid)
    assert result.shape == (features.channels, 9, 11)
    assert result.isfinite().all() and not result[:, 2, 3].any()
