import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pdseg.core.errors import InputError
from pdseg.core.imaging.smoothing import gaussian
from pdseg.core.splitting.chan_vese import DoubleWell, ThresholdDynamics
from pdseg.core.splitting.potts import (
    double_well,
    laplacian,
    periodic_convolution,
    threshold_logit,
)
from tests.core.samples import overlap

SOLVERS = [DoubleWell, ThresholdDynamics]


def agrees_with_float64(function, *inputs):
    """Float32 takes the compiled loops, and float64 PyTorch's operators and autograd."""
    found = []
    for dtype in (torch.float32, torch.float64):
        leaves = [each.to(dtype).detach().requires_grad_() for each in inputs]
        out = function(*leaves)
        found.append([out, *torch.autograd.grad(out.sin().sum(), leaves)])
    for single, double in zip(*found, strict=True):
        torch.testing.assert_close(single.double(), double, rtol=1e-4, atol=3e-4)


@given(st.tuples(st.integers(1, 3), st.integers(1, 4), st.integers(1, 9), st.integers(1, 70)))
def test_the_compiled_convolution_has_autograds_gradients(shape):
    torch.manual_seed(0)
    x = torch.randn(shape).to(memory_format=torch.channels_last)
    agrees_with_float64(periodic_convolution, x, torch.randn(1, shape[1], 3, 3))


def test_the_convolution_wraps():
    x, kernel = torch.randn(1, 1, 5, 6), torch.randn(1, 1, 3, 3)
    expected = ndimage.correlate(x[0, 0], kernel[0, 0], mode="wrap")
    np.testing.assert_allclose(periodic_convolution(x, kernel)[0, 0], expected, atol=1e-5)


@given(st.floats(0, 20))
def test_the_well_keeps_the_unit_interval_and_has_autograds_gradient(depth):
    z = torch.linspace(0, 1, 101)
    v = double_well(z, 0.5, depth)
    assert v[[0, 50, 100]].tolist() == pytest.approx([0, 0.5, 1], abs=1e-6)
    assert (v.diff() > -1e-6).all()
    agrees_with_float64(lambda z: double_well(z, 0.5, depth), z.repeat(3, 1).T)


def test_a_shallow_well_solves_its_cubic():
    z = torch.linspace(0, 1, 101, dtype=torch.float64)
    v = double_well(z, 0.05, 1.0)
    assert (v + 0.1 * (2 * v**3 - 3 * v**2 + v) - z).abs().max() < 1e-4


def test_the_threshold_converges_just_above_the_limit_and_not_below():
    z, valid = torch.linspace(0.3, 0.7, 41, dtype=torch.float64)[None], torch.ones(41) > 0

    def residual(step):
        logit = threshold_logit(z, step, lambda u: gaussian(u, 1, valid), 0.05, 0.25, 400)
        v = logit.sigmoid()
        return (v - z + step * (0.05 * gaussian(1 - 2 * v, 1, valid) + 0.25 * logit)).abs().max()

    assert residual(1.05) < 1e-9
    assert residual(0.7) > 0.1


@pytest.mark.parametrize("shape", [(5, 7), (1, 4), (3, 4, 5)])
def test_the_laplacian_is_scipys(shape):
    u = torch.randn(1, *shape)
    expected = ndimage.laplace(u[0], mode="nearest")
    np.testing.assert_allclose(laplacian(u, torch.ones(shape) > 0)[0], expected, atol=1e-5)


def ball(shape, noise=0.6):
    torch.manual_seed(0)
    places = torch.stack(torch.meshgrid(*map(torch.arange, shape), indexing="ij"), -1)
    truth = (places - 0.55 * torch.tensor(shape)).norm(dim=-1) < 0.35 * min(shape)
    inside = torch.zeros(shape)
    inside[tuple(slice(size // 4, 3 * size // 4) for size in shape)] = 1
    return truth + noise * torch.randn(1, *shape), torch.stack([1 - inside, inside]), truth


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(48, 60), (28, 30, 32)])
def test_a_noisy_ball_is_found_at_any_scale(solver, shape):
    (image, start, truth), valid = ball(shape), torch.ones(shape) > 0
    u = solver()(image, start, valid)
    assert overlap(image[0] > 0.5, truth)["iou"] < 0.65
    assert overlap(u > 0.5, truth)["iou"] > 0.85
    torch.testing.assert_close(solver()(1000 - 255 * image, start, valid), u, rtol=0, atol=0.02)


@pytest.mark.parametrize("solver", SOLVERS)
def test_missing_data_acts_as_the_border(solver):
    image, start, _ = ball((30, 40))
    valid = (torch.arange(40) < 30).expand(30, 40)
    u = solver()(image.masked_fill(~valid, torch.nan), start, valid)
    cut = solver()(image[..., :30], start[..., :30], valid[:, :30])
    torch.testing.assert_close(u[:, :30], cut, rtol=0, atol=1e-3)
    assert not u[:, 30:].any()


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_even_image_is_all_background(solver):
    _, start, truth = ball((12, 14))
    assert (solver()(torch.ones(3, 12, 14), start, truth | True) < 0.5).all()


@pytest.mark.parametrize(
    ("solver", "shape", "limit"),
    [
        (DoubleWell(step=0.3, smoothness=1, width=1), (8, 9), "limit is 0.25 "),
        (DoubleWell(step=0.1, smoothness=1, width=2), (4, 5, 6), "limit is 0.0833333 "),
        (ThresholdDynamics(step=0.4, entropy=0.5), (8, 9), "limit, 0.5 "),
    ],
)
def test_an_unstable_step_is_refused_with_the_limit(solver, shape, limit):
    image, start, truth = ball(shape)
    with pytest.raises(InputError, match=limit):
        solver(image, start, truth | True)
