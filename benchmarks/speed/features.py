"""Smoothing, the feature maps, DINOv2 and the starting labels, beside their peers.

Scenes are simulated: fields of even values, with noise. "Gaps" take a corner and 1% of the pixels.
"""

import os
from functools import partial
from importlib import import_module

import cv2
import numpy as np
import scipy.ndimage
import torch
from skimage.feature import multiscale_basic_features

from benchmarks.timing import Cost, Table, has_data, kernels, main, python, quickest
from pdseg.core.errors import InputError
from pdseg.core.features import backbone
from pdseg.core.features.photo import Photo
from pdseg.core.guesses.boxes import Boxes
from pdseg.core.guesses.figure import Figure
from pdseg.core.imaging.smoothing import gaussian, reach
from pdseg.data_scripts import catalogue
from pdseg.experiments import process
from pdseg.experiments.baselines.grabcut import GrabCut
from pdseg.experiments.job import sample_of

CODES = {"categories": {0: range(20)}}
MAPS = [  # name, bands, dates, shape, gaps, settings
    ("changes", 6, 2, (300, 310), False, {}),
    ("changes", 6, 2, (300, 310), True, {}),
    ("changes", 6, 2, (950, 980), False, {}),
    ("multiscale", 1, 2, (500, 520), False, {}),
    ("multiscale", 200, 1, (150, 160), False, {}),
    ("multiscale", 3, 1, (50, 70, 80), True, {}),
    ("tones", 1, 1, (500, 520), False, {}),
    ("tones", 1, 1, (60, 110, 120), True, {}),
    ("layers", 5, 1, (400, 420), True, CODES),
    ("photo", 3, 1, (1500, 2000), False, {}),
    ("texture", 3, 1, (360, 480), False, {}),
]
SCALES = {"sigma_min": 0.7, "sigma_max": 6, "num_sigma": 4, "workers": 1, "channel_axis": 0}
SCALES |= {"edges": False, "texture": False}  # the smoothed bands alone: its least work
LOADS = (
    "import torch; from pdseg.core.features.dinov2 import DINOv2; DINOv2(3, 1, {!r})",
    "from transformers import Dinov2Model; Dinov2Model.from_pretrained({!r})",
)


def scene(channels, shape, gaps=False):
    random = np.random.default_rng(0)
    image = random.random((channels, *(side // 16 + 1 for side in shape)), np.float32)
    for axis, side in enumerate(shape, 1):
        image = image.take(np.arange(side) // 16, axis)
    image += 0.1 * random.random(image.shape, np.float32)
    valid = np.ones(shape, bool)
    if gaps:
        valid = random.random(shape) > 0.01
        valid[..., :30, :40] = False
    return torch.from_numpy(image), torch.from_numpy(valid)


def text(channels, shape, gaps=False):
    return f"{channels} of " + "×".join(map(str, shape)) + ", gaps" * gaps


def least(call):
    """The kernels' time, once they are warm."""
    return Cost(min(kernels(call).seconds for _ in range(2)))


def blurred(image, sigma, valid):
    """OpenCV on each plane, or SciPy on each volume. Gaps take a second pass over the mask."""
    radius = reach(sigma)
    if valid.ndim == 2:
        blur = partial(cv2.GaussianBlur, ksize=(2 * radius + 1,) * 2, sigmaX=sigma)
    else:
        blur = partial(scipy.ndimage.gaussian_filter, sigma=sigma, radius=radius)
    if valid.all():
        return [blur(x) for x in image]
    scale = valid / blur(valid.astype(np.float32)).clip(1e-9)
    return [blur(x * valid) * scale for x in image]


def smoothing():
    table = Table("Gaussian smoothing", "its convolutions")
    for channels, shape, sigma, gaps in [
        (12, (300, 310), 0.7, False),
        (12, (300, 310), 6, False),
        (12, (300, 310), 6, True),
        (12, (950, 980), 6, False),
        (1, (100, 150, 160), 4, False),
    ]:
        image, valid = scene(channels, shape, gaps)
        ours = partial(gaussian, image, sigma, valid)
        theirs = partial(blurred, image.numpy(), sigma, valid.numpy())
        peer = "OpenCV" if len(shape) == 2 else "SciPy"
        table.row(f"σ = {sigma}", text(channels, shape, gaps), ours, least(ours), (peer, theirs))


def feature_maps():
    table = Table("Feature maps", "convolutions and products, and one copy of input and output")
    for index, (name, bands, dates, shape, gaps, settings) in enumerate(MAPS):
        image, valid = scene(bands * dates, shape, gaps)
        if settings is CODES:
            image[0] = (18 * image[0]).floor()
        features = import_module(f"pdseg.core.features.{name}").COMPONENT(bands, dates, **settings)
        fit, transform = partial(features.fit, image, valid), partial(features, image, valid)
        fit()
        read, write = quickest(image.clone, transform().clone, patience=0.02)
        peer = None
        if name in ("changes", "multiscale", "tones") and not gaps and bands < 200:
            peer = "scikit-image", partial(multiscale_basic_features, image.numpy(), **SCALES)
        what = f"`{name}`" + ", two dates" * (dates == 2)
        size = text(bands, shape, gaps)
        table.row(what, size, transform, Cost(least(transform).seconds + read + write), peer)
        if index in (0, 4, 8):
            table.row(f"{what}, fitting", size, fit, Cost(least(fit).seconds + read))
        if torch.cuda.is_available() and index in (2, 7):
            on_gpu = partial(features.cuda(), image.cuda(), valid.cuda())
            table.row(f"{what}, GPU", size, on_gpu)


def pretrained():
    if os.environ.get("PDSEG_DOWNLOAD") == "0":
        os.environ["HF_HUB_OFFLINE"] = "1"
    try:
        folder = backbone.folder_of("facebook/dinov2-small")
    except InputError:
        print("DINOv2 is left out: its weights are not in the cache.")
        return
    from transformers import Dinov2Model, logging

    logging.disable_progress_bar()
    table = Table("DINOv2", "its products and attention; for loading, `import torch`")
    ours, theirs = (python("-c", code.format(str(folder))) for code in LOADS)
    floor = python("-c", "import torch")
    table.row("a new process loads it", "88 MB", ours, floor, ("transformers", theirs))
    library = Dinov2Model.from_pretrained(folder).requires_grad_(False)
    image = torch.randn(3, 308, 448)
    ours = partial(backbone.load(folder, image.device), image)
    peer = "transformers", partial(library, image[None])
    table.row("one image", "308×448", ours, least(ours), peer)
    if torch.cuda.is_available():
        image = image.cuda()
        ours = partial(backbone.load(folder, image.device), image)
        peer = "transformers", partial(library.cuda(), image[None])
        table.row("one image, GPU", "308×448", ours, peer=peer)


def starting_labels():
    if not has_data():
        return
    table = Table("Starting labels from a box", "none")
    photos = catalogue.load("grabcut")
    scenes = [photos[index] for index in (1, 17, 33)]  # none that the constants were tuned on
    samples = [sample_of(each, None, {"box": list(each.box)}) for each in scenes]
    peer = Cost(*quickest(lambda: [GrabCut().fit([each], None, 0) for each in samples], patience=0))
    for kind in (Figure, Boxes):
        ours = partial(lambda guess: [*map(guess, samples)], kind(Photo(3, 1), 0))
        table.row(f"`{kind.__name__.lower()}`", "3 GrabCut photos", ours, peer=("GrabCut", peer))


if __name__ == "__main__":
    process.tune()  # features are computed by the commands, which do so
    cv2.setNumThreads(1)
    main(smoothing, feature_maps, pretrained, starting_labels)
