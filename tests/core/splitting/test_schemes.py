import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from pdseg.core.splitting import (
    Piece,
    parallel,
    parallel_kernel,
    parallel_network,
    sequential,
    sequential_network,
)

SCHEMES = [(sequential, sequential_network), (parallel, parallel_network)]


def leaky(z, step):
    """The resolvent of B(v) = max(−v, 0)."""
    return F.leaky_relu(z, 1 / (1 + step))


def system(seed, size=4, count=3):
    torch.manual_seed(seed)
    matrices = torch.randn(count, size, size, dtype=torch.float64) / 2
    sources = torch.randn(count, size, dtype=torch.float64)
    pairs = zip(matrices, sources, strict=True)
    return [Piece(lambda u, a=a, g=g: u @ a.T + g, leaky) for a, g in pairs], matrices, sources


@pytest.mark.parametrize(("scheme", "convert"), SCHEMES)
@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 4), st.floats(0.01, 1))
def test_the_network_is_the_scheme(scheme, convert, seed, size, count, step):
    pieces, *_ = system(seed, size, count)
    u = torch.randn(5, size, dtype=torch.float64)
    network = convert(pieces, u[0], step)
    torch.testing.assert_close(network(u), scheme(pieces, u, step), rtol=0, atol=1e-12)


def test_the_layers_have_the_weights_of_the_scheme():
    pieces, matrices, sources = system(0)
    one = torch.eye(4, dtype=torch.float64)
    deep = sequential_network(pieces, sources[0], 0.1)
    wide = parallel_network(pieces, sources[0], 0.1)
    assert (len(deep), len(wide)) == (7, 3)
    torch.testing.assert_close(deep[2].weight, one + 0.1 * matrices[1])
    torch.testing.assert_close(deep[2].bias, 0.1 * sources[1])
    torch.testing.assert_close(wide[0].weight, (one + 0.3 * matrices).flatten(0, 1))
    torch.testing.assert_close(wide[2].weight, torch.cat([one] * 3, 1) / 3)


@pytest.mark.parametrize("scheme", [sequential, parallel])
@pytest.mark.parametrize("seed", range(3))
def test_both_schemes_are_first_order(scheme, seed):
    pieces, matrices, sources = system(seed)
    start = torch.randn(4, dtype=torch.float64)
    a, g = matrices.sum(0).numpy(), sources.sum(0).numpy()
    exact = solve_ivp(
        lambda _, u: a @ u + g + 3 * np.maximum(-u, 0), (0, 1), start, rtol=1e-10, atol=1e-12
    ).y[:, -1]

    def error(steps):
        u = start[None]
        for _ in range(steps):
            u = scheme(pieces, u, 1 / steps)
        return np.linalg.norm(u[0].numpy() - exact)

    assert math.log2(error(200) / error(400)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("branches", "size"), [(1, 3), (4, 5), (2, 1)])
def test_one_convolution_is_a_parallel_step(branches, size):
    torch.manual_seed(0)
    x = torch.randn(2, branches + 3, 6, 7, dtype=torch.float64)
    kernels = torch.randn(5, branches + 3, size, size, dtype=torch.float64)
    pieces = [Piece(lambda _, k=k: F.conv2d(x, k[None], padding="same"), leaky) for k in kernels]
    layer = leaky(F.conv2d(x, parallel_kernel(kernels, branches, 0.1), padding="same"), 0.5)
    expected = parallel(pieces, x[:, :branches].mean(1, True), 0.1)
    torch.testing.assert_close(layer.mean(1, True), expected, rtol=0, atol=1e-12)
