"""Small simulated scenes in files, with clicks on them."""

from pathlib import Path

import numpy as np

from tests.data_scripts.files import geotiff

QUICK = ("--set", "steps=30")


def disc(shape, centre, radius):
    offsets = np.indices(shape).T - centre
    return (np.square(offsets / radius).sum(-1) < 1).T


def clicks(where, count=8, seed=0):
    """Pixels of a mask, as rows of x, y and z."""
    return np.random.default_rng(seed).permutation(np.argwhere(where))[:count, ::-1]


def write_clicks(path, classes, count=8):
    """`classes` maps each label to its mask."""
    axes = "xyz"[: next(iter(classes.values())).ndim]
    rows = [[*row, label] for label, where in classes.items() for row in clicks(where, count)]
    Path(path).write_text("\n".join(",".join(map(str, row)) for row in [[*axes, "label"], *rows]))
    return path


def bands(truth, count=4, seed=0):
    """Noisy bands in which each class of `truth` has a spectrum of its own."""
    spectra = np.random.default_rng(99).uniform(500, 1500, (count, 8))
    noise = np.random.default_rng(seed).normal(0, 40, (count, *truth.shape))
    return (spectra[:, truth.astype(int)] + noise).astype(np.float32)


def flood(prefix="", centre=(20, 40), shape=(48, 64), radius=12, **options):
    """Write before.tif and after.tif, and give what changed."""
    truth = disc(shape, centre, radius)
    geotiff(Path(f"{prefix}before.tif"), bands(0 * truth, seed=1), **options)
    geotiff(Path(f"{prefix}after.tif"), bands(truth, seed=2), **options)
    return truth


def photo(truth, seed=0):
    colours = np.array([(60, 130, 70), (220, 120, 40), (50, 60, 200)])[truth.astype(int)]
    noise = np.random.default_rng(seed).normal(0, 6, colours.shape)
    return (colours + noise).clip(0, 255).astype(np.uint8)


def check_refused(outcome, *words):
    assert (outcome.status, outcome.err.count("\n")) == (2, 1), outcome.err
    assert all(word in outcome.err for word in words), outcome.err


def iou(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()
