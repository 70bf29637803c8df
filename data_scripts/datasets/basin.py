"""A simulated basin-and-range landscape with an aquifer, made from a seed when it is asked for."""

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.scene import NODATA, Scene, codes_in

AQUIFER = ("other rocks", "aquifer")
SHAPE = (160, 176)
SHARE = 0.57  # of the surveyed land that lies over an aquifer
# Map units: three of basin fill, then four of bedrock, two of the plateau and one of lava.
FILL, BEDROCK, PLATEAU, LAVA = 1, 4, 8, 10


def simulate(seed: int = 0) -> Scene:
    """Elevation, gravity, magnetism, water storage and a geological map.

    The aquifer is deep fill between the ranges, and one part of a plateau. No layer gives it
    away: thin fill is dry, lava hides both, and the plateau's rocks are the same on both parts.
    """
    from scipy import ndimage

    rng = np.random.RandomState(seed)  # unlike Generator, its stream is frozen across versions

    def field(*sigma: float) -> NDArray[np.float64]:
        noise = ndimage.gaussian_filter(
            rng.standard_normal(SHAPE), np.resize(sigma, 2), mode="wrap"
        )
        return np.asarray((noise - noise.mean()) / noise.std())

    def patches(kinds: int, sigma: float) -> NDArray[np.intp]:
        return np.asarray(np.argmax([field(sigma) for _ in range(kinds)], axis=0))

    y, x = np.indices(SHAPE) / np.reshape(SHAPE, (2, 1, 1))
    valid = y - 0.5 * x + 0.015 * field(6) < 0.82
    plateau = y - 0.2 * x + 0.04 * field(12) < 0.24
    sandstone = x + 0.06 * field(10) - 0.45
    depth = field(7, 3) + 0.4 * field(2) + 0.4 * field(20)
    saturation = np.where(plateau, 20 * sandstone, depth + 0.35 * field(2.5))
    level = np.quantile(saturation[valid], 1 - SHARE)

    filled = depth > level - 0.3
    geology = np.where(filled, FILL + patches(3, 5), BEDROCK + patches(4, 5))
    geology = np.where(plateau, PLATEAU + patches(2, 7), geology)
    geology[field(4) > 1.25] = LAVA

    upland = ndimage.gaussian_filter(plateau.astype(float), 3)
    ranges = np.logaddexp(0, 3 * (level - depth)) / 3
    elevation = 700 + 1100 * upland + 350 * ranges * (1 - upland) + 200 * field(18) + 35 * field(1)
    gravity = -8 * ndimage.gaussian_filter(depth * ~plateau, 4) + 12 * field(9) + 15 * upland
    magnetism = 80 * field(22) + 60 * ndimage.gaussian_filter((geology == LAVA) * 1.0, 3)
    storage = 0.6 * field(30) - ndimage.gaussian_filter((saturation > level) * 1.0, 25)
    layers = np.stack([elevation, gravity, magnetism, storage, geology]) * valid
    truth = np.where(valid, saturation > level, NODATA).astype(np.uint8)
    units = {4: codes_in(geology[valid], "geology")}
    image = layers.astype(np.float32)
    return Scene(image, None, valid, truth, AQUIFER, (0, 1, 4), categories=units)
