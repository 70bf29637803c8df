import pytest
import pywt
import torch

from pdseg.core import sets
from tests.core.sets.test_kernels import grid_of, normal

OPERATORS = [
    sets.Difference(0),
    sets.Difference(-1, spacing=0.5),
    sets.Gradient(),
    sets.Gradient((1,), spacing=3),
    sets.DCT(),
    sets.Fourier(),
    sets.Wavelet(),
    sets.Wavelet("sym4", 1),
    sets.Linear(lambda x: x.cumsum(0)[1:]),
]


@pytest.mark.parametrize("shape", [(7, 10), (3, 8, 5)])
@pytest.mark.parametrize("operator", OPERATORS, ids=str)
def test_adjoint_and_norm(operator, shape):
    units = torch.eye(torch.Size(shape).numel(), dtype=torch.float64).view(-1, *shape)
    images = torch.stack([operator.forward(unit) for unit in units])
    z = normal(*images.shape[1:])
    matrix = images.flatten(1).T
    torch.testing.assert_close(operator.adjoint(z, shape).flatten(), matrix.T @ z.flatten())
    values = torch.linalg.svdvals(matrix)
    assert values[0] <= operator.norm(grid_of(shape)) + 1e-9 <= 1.2 * values[0]
    assert operator.isometry == (len(values) == len(units) and values.allclose(values**0))


def test_differences_are_divided_by_their_own_axis_spacing():
    x = torch.tensor([[0.0, 1.0], [4.0, 7.0]])
    expected = [[[2, 3], [0, 0]], [[2, 0], [6, 0]]]
    assert sets.Gradient(spacing=(2, 0.5)).forward(x).tolist() == expected


def test_wavelet_coefficients_are_laid_out_as_pywavelets_does():
    x = normal(16, 24)
    expected, _ = pywt.coeffs_to_array(pywt.wavedecn(x.numpy(), "db2", "periodization", 2))
    torch.testing.assert_close(sets.Wavelet("db2", 2).forward(x), torch.from_numpy(expected))
