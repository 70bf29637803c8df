import numpy as np
import pytest
import scipy.ndimage
import torch
from hypothesis import given
from hypothesis import strategies as st

from pdseg.core.imaging import diffusion, smoothing
from pdseg.core.imaging.diffusion import Diffusion
from pdseg.core.imaging.smoothing import gaussian, reach
from tests.core.features.test_multiscale import random, shapes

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


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # oneDNN, and sums of shifts
@given(shapes, st.sampled_from([0.5, 1.4, 6.0]), st.sampled_from([-1, 0.2]), st.booleans())
def test_gaussian_is_scipys_on_the_valid_pixels(dtype, shape, sigma, missing, spaced):
    x, valid = random(*shape, 2).movedim(-1, 0).to(dtype), random(*shape) > missing
    spacing = SPACING[: len(shape)] if spaced else None
    sigmas = [sigma * 0.5 / step for step in spacing or [0.5] * len(shape)]
    mask, axes = valid.numpy(), tuple(range(-len(shape), 0))

    def smooth(array):
        return scipy.ndimage.gaussian_filter(
            array, sigmas, mode="constant", radius=[*map(reach, sigmas)], axes=axes
        )

    expected = smooth(x.double().numpy() * mask)[:, mask] / smooth(mask * 1.0)[mask]
    result = gaussian(x.masked_fill(~valid, torch.nan), sigma, valid, spacing)
    np.testing.assert_allclose(result[:, valid], expected, atol=20 * torch.finfo(dtype).eps)
    assert not result[:, ~valid].any()


def test_gaussian_keeps_its_precision_in_blocks_and_under_autocast(monkeypatch):
    x, valid = random(5, 20, 30), random(20, 30) > 0.1
    exact = gaussian(x.double(), 2.0, valid).float()
    monkeypatch.setattr(smoothing, "BLOCK", 1200)
    with torch.autocast("cpu"):
        torch.testing.assert_close(gaussian(x, 2.0, valid), exact)


@given(shapes, st.integers(0, 300))
def test_diffusion_equals_its_steps_taken_one_by_one(shape, steps):
    x, valid, edge = random(2, *shape), random(*shape) > 0.1, torch.tensor(0.5)
    expected = x.double()
    rates = [0.4 / len(shape) * torch.exp(-c / edge) for c in diffusion.contrasts(x, valid)]
    for _ in range(steps):
        flows = [rate * expected.diff(dim=axis) for axis, rate in enumerate(rates, 1)]
        for axis, flow in enumerate(flows, 1):
            expected.narrow(axis, 0, flow.shape[axis]).add_(flow)
            expected.narrow(axis, 1, flow.shape[axis]).sub_(flow)
    start, result = Diffusion(x, valid, edge)(x, [0, steps])
    assert torch.equal(start, x)
    torch.testing.assert_close(result, expected.float(), atol=3e-5, rtol=0)


def test_diffusion_evens_out_each_field_and_keeps_its_mean(monkeypatch):
    monkeypatch.setattr(smoothing, "BLOCK", 160)
    fields = torch.zeros(1, 8, 10)
    fields[..., 4:] = 5
    x = fields + random(3, 8, 10)
    result = Diffusion(fields, torch.ones(8, 10, dtype=torch.bool), torch.tensor(1.0))(x, [400])[0]
    for side in (slice(0, 4), slice(4, 10)):
        assert (result[..., side] - x[..., side].mean((1, 2), True)).abs().max() < 1e-3
