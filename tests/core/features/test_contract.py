"""What holds for every feature map."""

import copy
from importlib import import_module, resources

import pytest
import torch

from pdseg.core.features.scaling import asinh, moments
from tests.accelerator import DEVICE, Simulated
from tests.core.features.test_multiscale import random
from tests.photos import save_tiny_dinov2

CODES = {"categories": {0: [1, 2, 3]}}
CASES = [  # name, bands, dates, settings
    ("auto", 3, 2, {}),
    ("changes", 3, 2, {}),
    ("dinov2", 3, 1, {"size": 56, "colour": True, "components": 4}),
    ("layers", 3, 2, CODES),
    ("layers", 14, 1, {"position": True}),
    ("multiscale", 4, 1, {"components": 2}),
    ("multiscale", 1, 2, {}),
    ("one_hot", 2, 2, CODES),
    ("photo", 3, 1, {}),
    ("standardised", 2, 1, {}),
    ("texture", 3, 1, {}),
    ("tones", 1, 1, {}),
    ("unit", 2, 1, {}),
]
MENDING = {"dinov2", "photo"}  # the host decides whether lines have dropped out


@pytest.fixture(params=CASES, ids=lambda case: case[0])
def case(request, tmp_path):
    """The name, the features unfitted, an image with gaps, and its valid pixels."""
    name, bands, dates, settings = request.param
    if name == "dinov2":
        save_tiny_dinov2(tmp_path)
        settings = {**settings, "model": str(tmp_path)}
    features = import_module(f"pdseg.core.features.{name}").COMPONENT(bands, dates, **settings)
    image, valid = 4 * random(bands * dates, 24, 150), random(150, 24).T > 0.1
    image[::bands] = image[::bands].floor()
    return name, features, image.masked_fill(~valid, torch.nan), valid


def test_every_config_has_a_case():
    configs = resources.files("pdseg.conf") / "features"
    assert {each.name for each in configs.iterdir()} == {f"{case[0]}.yaml" for case in CASES}


@pytest.mark.parametrize("contrast", [0.0, 1e-4, 1e4])
def test_flat_images_and_gaps_give_finite_features(case, contrast):
    _, features, image, valid = case
    features.fit(image := contrast * image, valid)
    untouched, x = image.clone(), features(image, valid)
    assert len(x) == features.channels and x.isfinite().all() and x.is_contiguous()
    assert x.shape[1:] != valid.shape or not x[:, ~valid].any()
    torch.testing.assert_close(image, untouched, equal_nan=True, rtol=0, atol=0)


def test_picked_pixels_and_tiles_have_the_features_of_the_whole(case):
    _, features, image, valid = case
    valid[:, 70:], image = True, image.nan_to_num(1)  # so that the tile has no gaps
    features.fit(image, valid)
    whole = features(image, valid)
    for where in ((slice(1, 5), slice(2, None)), tuple(torch.tensor([[0, 5, 5], [3, 0, 9]]))):
        torch.testing.assert_close(features(image, valid, where), whole[:, *where])
    if (halo := features.halo) is not None:
        tile = features(image[..., 140 - halo :], valid[:, 140 - halo :])
        torch.testing.assert_close(tile[..., halo:], whole[..., 140:], atol=2e-5, rtol=0)


def test_a_gpu_fits_and_gives_the_same(case, gpu):
    _, features, image, valid = case
    remote, given = copy.deepcopy(features).to(gpu), (image.to(gpu), valid.to(gpu))
    remote.fit(*given)
    assert {buffer.device for buffer in remote.buffers()} == {gpu}
    features.fit(image, valid)
    result = remote(*given).cpu()  # a principal component may have either sign
    torch.testing.assert_close(result.abs(), features(image, valid).abs(), atol=2e-3, rtol=0)


def test_a_transform_does_not_wait_for_the_gpu(case):
    name, features, image, valid = case
    features.fit(image, valid)
    with Simulated() as device:
        features, image, valid = features.to(DEVICE), image.to(DEVICE), valid.to(DEVICE)
        features(image, valid)  # DINOv2 loads its weights
        device.waits.clear()
        features(image, valid)
    assert device.waits.total() <= 8 * (name in MENDING), device.waits


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-25, 0), (1e25, 0), (1, 1e5), (0, 0.1)])
def test_moments_are_those_of_float64(scale, offset):
    values = scale * random(3, 10001) + offset
    expected = torch.std_mean(values.double(), 1, correction=0)
    torch.testing.assert_close(moments(values), expected, rtol=1e-6, atol=1e-35, check_dtype=False)


def test_asinh_is_torchs():
    x = torch.logspace(-9, 18, 99) * torch.tensor([[-1], [0], [1]])
    torch.testing.assert_close(asinh(x), x.asinh(), atol=2e-7, rtol=1e-6)
