import pytest
import torch

from pdseg.core import sets
from pdseg.core.features import Standardised
from pdseg.core.features.dinov2 import DINOv2
from pdseg.core.features.photo import Photo
from pdseg.core.guesses.boxes import Boxes
from pdseg.core.guesses.figure import Figure
from pdseg.core.problem import UNLABELLED, Sample
from tests.photos import ball, save_tiny_dinov2


@pytest.mark.parametrize(
    ("guess", "kind"), [(Figure, Photo), (Figure, DINOv2), (Boxes, Photo), (Boxes, Standardised)]
)
def test_a_gpu_gets_the_same_starting_labels(gpu, tmp_path, guess, kind):
    scene = ball()
    image, valid = torch.from_numpy(scene.image), torch.from_numpy(scene.valid)
    labels = torch.full(valid.shape, UNLABELLED)
    labels[24, 30] = 1
    sample = Sample("ball", image, valid, valid, labels, {1: {"box": sets.Box(*scene.box)}})
    if kind is DINOv2:
        save_tiny_dinov2(tmp_path)
    features = DINOv2(3, 1, str(tmp_path), size=56) if kind is DINOv2 else kind(3, 1)
    features.fit_to([sample])
    expected = guess(features, 0)(sample)
    result = guess(features.to(gpu), 0)(sample.to(gpu))
    assert result.device == gpu
    torch.testing.assert_close(result.cpu(), expected, atol=1e-2, rtol=0)
