"""`pdseg segment` from raw files: python -m benchmarks.quality.segment [scores|photos|large] [N...]

`scores` and `photos` need PDSEG_DATA. `large` simulates its scenes. The numbers are seeds, places
among the photos, or sides.
"""

import csv
import os
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.user_files import LOWER, UPPER, bounds, write_clicks, write_scene
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import read_mask
from pdseg.experiments.segment.display import Display
from pdseg.experiments.segment.outputs import Outputs
from pdseg.experiments.segment.request import Request
from pdseg.experiments.segment.training import segment
from tests.runs import metrics_of

DATA = Path(os.environ.get("PDSEG_DATA", "."))


def iou(mask, truth):
    known = truth != 255
    return ((mask == 1) & (truth == 1)).sum() / (((mask == 1) | (truth == 1)) & known).sum()


def mapped(truth, inputs, seed, classes=(1,), clicks=20, area=True, **flags):
    """The mask from simulated clicks."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if classes:
            flags["points"] = [write_clicks(folder / "points.csv", truth, classes, clicks, seed)]
        if area:
            flags["areas"] = [bounds(truth) if area is True else area]
            if (truth == 255).any():
                np.save(within := folder / "within.npy", truth != 255)
                flags["within"] = str(within)
        request = Request([*map(str, inputs)], seed=seed, **flags)
        segment(request, Outputs(folder / "mask.h5"), folder / "run", Display())
        return read_mask(folder / "mask.h5")[0]


def run(experiment, *overrides):
    return metrics_of(experiment, *overrides)["iou"]


def indian_pines(seed, **flags):
    truth = np.load(DATA / "indian_pines/Indian_pines_gt.npy")
    cube = DATA / "indian_pines/Indian_pines_corrected.npy"
    mask = mapped(truth, [cube], seed, range(1, 17), 10, False, **flags)
    return (mask == truth)[truth > 0].mean()


def hong_kong(seed, bands=False, **flags):
    root = DATA / "oscd_hongkong"
    truth = read_mask(root / "cm/cm.png")[0]
    before, after = ([root / f"pair/img{date}.png"] for date in (1, 2))
    if bands:
        before, after = (sorted(root.glob(f"imgs_{date}/*.tif")) for date in (1, 2))
        flags["grid"] = str(next(path for path in before if "B02" in path.name))
        valid = open_stack(after, before, grid=flags["grid"]).read()[1]
        truth = np.where(valid, truth, 255)
    mask = mapped(truth, after, seed, before=[*map(str, before)], **flags)
    return iou(mask, truth)


def brain(seed, **flags):
    truth, grid = read_mask(DATA / "brain_mri/grey_matter.nii.gz")
    volume = (truth == 1).sum() * grid.voxel_ml
    area = f"{LOWER * volume}:{UPPER * volume}mL"
    mask = mapped(truth, [DATA / "brain_mri/t1_noisy.nii.gz"], seed, [1], 30, area, **flags)
    return iou(mask, truth)


def beside_run(seed):
    """Yield each scene's name, and its IoU from `segment` and from `run`."""
    sar, arizona = DATA / "sar_pairs", DATA / "arizona_aquifers"
    pairs = {
        name: sorted(path for path in (sar / name).iterdir() if "gt" not in path.stem)[:2]
        for name in ("ottawa", "san_francisco", "yellow_river_a")
    }
    pairs["taizhou"] = [DATA / f"taizhou_landsat/{year}TM.HDR" for year in (2000, 2003)]
    pairs["indian_pines"] = [DATA / "indian_pines/Indian_pines_corrected.npy"]
    for name, (*before, after) in pairs.items():
        truth = catalogue.load(name).truth
        mask = mapped(truth, [after], seed, before=[*map(str, before)])
        yield name, iou(mask, truth), run("hyperspectral", f"dataset={name}", f"seed={seed}")
    layers = sorted(path for path in arizona.glob("*.tif") if "aquifer" not in path.stem)
    truth = np.where(open_stack(layers).read()[1], catalogue.load("arizona").truth, 255)
    coded = [str(arizona / "geology.tif")]
    mask = mapped(truth, layers, seed, [1], 100, "0.5:0.65", categorical=coded)
    yield "arizona", iou(mask, truth), run("aquifer", "dataset=arizona", f"seed={seed}")


def scores(seeds):
    for name, score in {
        "Indian Pines, 16 classes, accuracy": indian_pines,
        "Hong Kong, RGB": hong_kong,
        "Hong Kong, 13 bands": lambda seed: hong_kong(seed, bands=True),
        "Brain": brain,
    }.items():
        values = np.array([score(seed) for seed in seeds])
        print(f"{name}: {values.mean():.3f}, worst {values.min():.3f}")
    for rows in zip(*map(beside_run, seeds), strict=True):
        ours, theirs = np.mean([row[1:] for row in rows], 0)
        print(f"{rows[0][0]}: segment {ours:.3f}, run {theirs:.3f}")


def photos(places):
    """Boxes on GrabCut photos at their own size, beside `run` on its copies of 320 pixels."""
    with (DATA / "grabcut/boxes.csv").open() as file:
        rows = list(csv.DictReader(file))
    for features in ("none", "dinov2"):
        pairs = []
        for row in (rows[place] for place in places):
            image, mask = (
                next(DATA.glob(f"grabcut/{part}/{row['name']}.*")) for part in ("images", "masks")
            )
            grey = np.asarray(Image.open(mask).convert("L"))
            truth = np.select([grey == 0, grey == 255], [0, 1], 255)
            box = ",".join(row[key] for key in ("x0", "y0", "x1", "y1"))
            ours = mapped(truth, [image], 0, (), area=False, boxes=[box], features=features)
            item = ("dataset=grabcut", f"dataset.item={row['name']}")
            theirs = run("zebra", *item, *["features=dinov2"] * (features != "none"))
            pairs.append((iou(ours, truth), theirs))
        print("features {}: segment {:.3f}, run {:.3f}".format(features, *np.mean(pairs, 0)))


def large(sides):
    """Simulated scenes whose object lies all in one corner."""
    for dates, side in product((2, 1), sides):
        with TemporaryDirectory() as folder:
            (*before, after), truth = write_scene(Path(folder), side, dates)
            mask = mapped(truth, [after], 0, before=[*map(str, before)])
        score = f"{truth.mean():.2%} object, IoU {iou(mask, truth):.3f}"
        print(f"{side} × {side}, {dates} date(s): {score}", flush=True)


if __name__ == "__main__":
    part, numbers = (sys.argv[1:] or ["scores"])[0], [*map(int, sys.argv[2:])]
    if part == "large":
        large(numbers or [1000, 3162])
    elif part == "photos":
        photos(numbers or range(50))
    else:
        scores(numbers or range(5))
