"""A simulated user's files, for the benchmarks of `pdseg segment`."""

import numpy as np
import rasterio
import torch
from scipy import ndimage

from pdseg.experiments.protocols import draw_pixels

LOWER, UPPER = 0.735, 1.324  # times the true area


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


def write_scene(folder, side, dates=2, corner=0.15):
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
