"""`pdseg segment` from raw files: python -m benchmarks.quality.segment [scores|photos|large] [N...]

`scores` and `photos` need PDSEG_DATA. `large` simulates its scenes. The numbers are seeds, places
among the photos, or sides.
"""

import csv
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import rasterio
import torch
from PIL import Image
from scipy import ndimage

from pdseg.data_scripts import catalogue
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import read_mask
from pdseg.experiments.config.components import completed
from pdseg.experiments.config.compose import compose
from pdseg.experiments.loading import load_source
from pdseg.experiments.protocols import draw_pixels
from pdseg.experiments.run import execute
from pdseg.experiments.segment.display import Display
from pdseg.experiments.segment.outputs import Outputs
from pdseg.experiments.segment.request import Request
from pdseg.experiments.segment.training import segment
from pdseg.experiments.setup import set_up

DATA = Path(os.environ.get("PDSEG_DATA", "."))
LOWER, UPPER = 0.735, 1.324  # times the true area


def iou(mask, truth):
    known = truth != 255
    return ((mask == 1) & (truth == 1)).sum() / (((mask == 1) | (truth == 1)) & known).sum()


def write_clicks(path, truth, classes, count, seed):
    """For class 1, they are the clicks that `pdseg run` draws."""
    lines = [",".join([*"xyz"[: truth.ndim], "label"])]
    for label in classes:
        among = torch.from_numpy(truth == label)
        drawn = draw_pixels(among, count, seed if label == 1 else [seed, label + 1], "a class")
        for pixel in np.transpose(np.unravel_index(drawn.numpy(), truth.shape)):
            lines.append(",".join(map(str, [*pixel[::-1], label])))
    path.write_text("\n".join(lines))
    return str(path)


def bounds(truth):
    share = (truth == 1).sum() / (truth != 255).sum()
    return f"{LOWER * share}:{UPPER * share}"


def mapped(truth, inputs, seed, classes=(1,), clicks=20, area=True, **flags):
    """The mask from simulated clicks, and the seconds that it took."""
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
        started = time.perf_counter()
        segment(request, Outputs(folder / "mask.h5"), folder / "run", Display())
        seconds = time.perf_counter() - started
        return read_mask(folder / "mask.h5")[0], seconds


def run(experiment, *overrides):
    config = completed(compose(experiment, overrides))
    with TemporaryDirectory() as folder:
        return execute(set_up(config, load_source(config.dataset)), Path(folder))["iou"]


def indian_pines(seed, **flags):
    truth = np.load(DATA / "indian_pines/Indian_pines_gt.npy")
    cube = DATA / "indian_pines/Indian_pines_corrected.npy"
    mask, seconds = mapped(truth, [cube], seed, range(1, 17), 10, False, **flags)
    return (mask == truth)[truth > 0].mean(), seconds


def hong_kong(seed, bands=False, **flags):
    root = DATA / "oscd_hongkong"
    truth = read_mask(root / "cm/cm.png")[0]
    before, after = ([root / f"pair/img{date}.png"] for date in (1, 2))
    if bands:
        before, after = (sorted(root.glob(f"imgs_{date}/*.tif")) for date in (1, 2))
        flags["grid"] = str(next(path for path in before if "B02" in path.name))
        valid = open_stack(after, before, grid=flags["grid"]).read()[1]
        truth = np.where(valid, truth, 255)
    mask, seconds = mapped(truth, after, seed, before=[*map(str, before)], **flags)
    return iou(mask, truth), seconds


def brain(seed, **flags):
    truth, grid = read_mask(DATA / "brain_mri/grey_matter.nii.gz")
    volume = (truth == 1).sum() * grid.voxel_ml
    area = f"{LOWER * volume}:{UPPER * volume}mL"
    mask, seconds = mapped(
        truth, [DATA / "brain_mri/t1_noisy.nii.gz"], seed, [1], 30, area, **flags
    )
    return iou(mask, truth), seconds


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
        mask, _ = mapped(truth, [after], seed, before=[*map(str, before)])
        yield name, iou(mask, truth), run("hyperspectral", f"dataset={name}", f"seed={seed}")
    layers = sorted(path for path in arizona.glob("*.tif") if "aquifer" not in path.stem)
    truth = np.where(open_stack(layers).read()[1], catalogue.load("arizona").truth, 255)
    coded = [str(arizona / "geology.tif")]
    mask, _ = mapped(truth, layers, seed, [1], 100, "0.5:0.65", categorical=coded)
    yield "arizona", iou(mask, truth), run("aquifer", "dataset=arizona", f"seed={seed}")


def scores(seeds):
    for name, score in {
        "Indian Pines, 16 classes, accuracy": indian_pines,
        "Hong Kong, RGB": hong_kong,
        "Hong Kong, 13 bands": lambda seed: hong_kong(seed, bands=True),
        "Brain": brain,
    }.items():
        values, seconds = np.transpose([score(seed) for seed in seeds])
        print(f"{name}: {values.mean():.3f}, worst {values.min():.3f}, {seconds.mean():.1f} s")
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
            ours, _ = mapped(truth, [image], 0, (), area=False, boxes=[box], features=features)
            item = ("dataset=grabcut", f"dataset.item={row['name']}")
            theirs = run("zebra", *item, *["features=dinov2"] * (features != "none"))
            pairs.append((iou(ours, truth), theirs))
        print("features {}: segment {:.3f}, run {:.3f}".format(features, *np.mean(pairs, 0)))


def simulate(folder, side, dates=2, corner=0.15):
    """Write six bands of fields a date, with discs of change in one corner. Give the truth."""
    random = np.random.default_rng(0)
    texture = ndimage.gaussian_filter(random.normal(size=(6, 512, 512)), (0, 6, 6), mode="wrap")
    texture = 1500 + 300 * texture / texture.std()
    truth, reach = np.zeros((side, side), np.uint8), int(corner * side)
    rows, columns = np.ogrid[-30:31, -30:31]
    for y, x, radius in random.integers(
        (0, 0, 8), (reach - 61, reach - 61, 30), (reach**2 // 2500, 3)
    ):
        truth[y : y + 61, x : x + 61] |= rows**2 + columns**2 < radius**2
    change = np.array([350, 300, 100, -300, -600, -500])[:, None, None]
    profile = {"driver": "GTiff", "width": side, "height": side, "count": 6, "dtype": "uint16"}
    profile |= {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    paths = [folder / name for name in ("before.tif", "after.tif")[-dates:]]
    for path in paths:
        noise = random.normal(0, 120, (6, 512, 509))
        with rasterio.open(path, "w", tiled=True, **profile) as file:
            across = (
                texture[..., np.arange(side) % 512] + noise[..., np.arange(side) % 509]
            ).astype("f4")
            for top in range(0, side, 512):
                part = truth[top : top + 512] * (path == paths[-1])
                values = (across[:, : len(part)] + change.astype("f4") * part).clip(1).astype("u2")
                file.write(values, window=((top, top + len(part)), (0, side)))
    return paths, truth


def measured(*arguments):
    """The seconds, processor seconds and peak bytes of a command in a process of its own."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "pdseg", *map(str, arguments)]
    child = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error):
            peak, processor = max(peak, child.memory_info().rss), sum(child.cpu_times()[:2])
        time.sleep(0.02)
    assert child.returncode == 0
    return time.perf_counter() - started, processor, peak


def large(sides, dates=(2, 1)):
    for count, side in ((count, side) for count in dates for side in sides):
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            (*before, after), truth = simulate(folder, side, count)
            points = write_clicks(folder / "points.csv", truth, [1], 20, 0)
            seconds, processor, peak = measured(
                *("segment", after, *(["--before", *before] if before else []), "--points", points),
                *("--area", bounds(truth), "-o", folder / "mask.tif", "--run-dir", folder / "run"),
            )
            training = json.loads((folder / "run/metrics.json").read_text())["seconds"]
            print(
                f"{side} × {side}, {count} date(s), {truth.mean():.2%} object: {seconds:.1f} s "
                f"({training:.1f} to train, {processor:.1f} of processor), {peak / 1e6:.0f} MB, "
                f"IoU {iou(read_mask(folder / 'mask.tif')[0], truth):.3f}",
                flush=True,
            )


if __name__ == "__main__":
    part, numbers = (sys.argv[1:] or ["scores"])[0], [*map(int, sys.argv[2:])]
    if part == "large":
        large(numbers or [1000, 3162, 10000])
    elif part == "photos":
        photos(numbers or range(50))
    else:
        scores(numbers or range(5))
