import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from pdseg.core.networks.convolution import convolution
from tests.core.networks.reference import error, gradients


@given(st.integers(1, 2), st.integers(1, 7), st.sampled_from([1, 3, 5]), st.integers(1, 4))
def test_a_volume_gets_pytorchs_result(batch, slices, size, gap):
    torch.manual_seed(0)
    layer = convolution(3, 2, 3, size, gap).double()
    x = torch.randn(batch, 2, slices, 4, 5, dtype=torch.float64, requires_grad=True)

    def plain(x):
        return F.conv3d(x, layer.weight, layer.bias, padding="same", dilation=gap)

    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(layer(x), plain(x))
    assert error(gradients(layer, x, inputs), gradients(plain, x, inputs)) < 1e-12


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("rows", [4, 1280, 1281])
def test_a_lone_volume_of_any_size_reaches_onednn(rows):
    with torch.autograd.profiler.profile() as profile:
        convolution(3, 4, 4, 3)(torch.zeros(1, 4, 4, rows, 2))
    assert "aten::mkldnn_convolution" in {event.key for event in profile.key_averages()}
