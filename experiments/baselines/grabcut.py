"""OpenCV's GrabCut (Rother, Kolmogorov and Blake, SIGGRAPH 2004)."""

from dataclasses import dataclass

import torch

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.extras import library
from pdseg.core.imaging import colours
from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample, box_of
from pdseg.experiments.baselines import Baseline, Predict

BACKGROUND, OBJECT, PROBABLY_OBJECT = 0, 1, 3  # OpenCV's codes; the odd ones are object


@dataclass(frozen=True)
class GrabCut(Baseline):
    """It starts from the box, and keeps to any clicks. With `mend`, it gets pdseg's repair."""

    iterations: int = 5
    mend: bool = False

    def __post_init__(self) -> None:
        check_at_least(1, iterations=self.iterations)

    def check(self, problem: Problem, model: Model) -> None:
        library("cv2", "GrabCut")
        if len(problem) > 1 or len(model.class_names) > 2 or box_of(problem[0]) is None:
            raise InputError("GrabCut takes one photo with a box around one object")
        colours.check_picture(len(problem[0].image), problem[0].valid.ndim)
        if (objects := _start(problem[0]) % 2).all() or not objects.any():
            raise InputError("GrabCut needs pixels both inside and outside the box")

    def fit(self, problem: Problem, model: Model, seed: int) -> Predict:
        cv2, sample = library("cv2", "GrabCut"), problem[0]
        image = torch.where(sample.valid, sample.image, 0)
        black, white = colours.levels([(image, sample.valid)]).tolist()
        if black < 0 or not 1 < white <= 255:  # 8-bit values stay as they are
            image = 255 * (image - black) / (white - black)
        image = colours.mended(image) if self.mend else image
        pixels = image.expand(3, -1, -1).permute(1, 2, 0).round().byte().contiguous().numpy()
        cv2.setRNGSeed(seed % 2**31)
        codes, _, _ = cv2.grabCut(
            pixels, _start(sample).numpy(), None, None, None, self.iterations, cv2.GC_INIT_WITH_MASK
        )
        chance = torch.from_numpy(codes % 2).float()
        return lambda _: torch.stack([1 - chance, chance])


def _start(sample: Sample) -> torch.Tensor:
    codes = torch.full(sample.valid.shape, BACKGROUND, dtype=torch.uint8)
    codes[box_of(sample)] = PROBABLY_OBJECT
    codes[(sample.labels == 0) | ~sample.study_area] = BACKGROUND
    codes[sample.labels == 1] = OBJECT
    return codes


COMPONENT = GrabCut
