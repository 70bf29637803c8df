"""Builds the embedded `farmland` scene: Indian Pines, and a second date simulated from it.

python -m pdseg.data_scripts.simulate_farmland data_scripts/embedded/farmland.npz
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets import farmland
from pdseg.data_scripts.rasters import read_raster

Cube = NDArray[np.float64]
Mask = NDArray[np.bool_]

CROPS = {
    "corn": (2, 3, 4),
    "soybean": (10, 11, 12),
    "grass": (5, 6, 7),
    "hay": (1, 8),
    "cereal": (9, 13),
}
"""Indian Pines' labels by crop. A change of tillage alone is not a change of crop."""

WINDOWS = ((0, 103, 17), (103, 144, 6), (144, 200, 9))
"""The runs of bands between the water-absorption gaps, and how many bands each becomes."""

CHANGED_SHARE = 1 / 3
PLOT = 24  # the side, in pixels, of the plots that unlabelled land is cut into
LEAST_SAMPLE = 150  # pixels; a smaller sample of a crop repeats like wallpaper
MISREGISTRATION = 0.2  # pixels, down and to the right
# The rest are in standard deviations of each band over the scene.
LEAST_CONTRAST = 0.8  # bare corn and soybean fields can look alike, and such a swap is no fair test
DRIFT = 0.3
FIELD_VARIATION = 0.35
NOISE = 0.1
GAIN, OFFSET = 1.1, 0.1  # the gain stretches each band about its mean


def build(path: Path) -> None:
    """Write the embedded file from the original Indian Pines."""
    folder = catalogue.obtain("indian_pines")
    cube, labels = (read_raster(folder / name) for name in catalogue.entry("indian_pines").files)
    before = _average_bands(cube.astype(np.float64))
    after, changed = second_date(before, labels[0], seed=0)
    farmland.write(path, np.stack([before, after]), changed)


def second_date(before: Cube, labels: NDArray[np.uint8], seed: int) -> tuple[Cube, Mask]:
    """A later image of (bands, rows, columns) `before`, and where its crop has changed."""
    rng = np.random.RandomState(seed)  # unlike Generator, its stream is frozen across versions
    fields = _fields(labels)
    samples = [(before[:, *_inner_rectangle(field)], crop) for field, crop in fields]
    samples = [(patch, crop) for patch, crop in samples if patch[0].size >= LEAST_SAMPLE]
    for plot in _plots(labels == 0):  # it has the crop that it most resembles
        nearest = np.argmin([_contrast(before, plot, patch) for patch, _ in samples])
        fields.append((plot, samples[nearest][1]))

    sown = before.copy()
    changed = np.zeros(labels.shape, dtype=bool)
    for index in rng.permutation(len(fields)):
        field, crop = fields[index]
        if (changed | field).mean() > CHANGED_SHARE:
            continue
        donors = [
            patch
            for patch, other in samples
            if other != crop and _contrast(before, field, patch) >= LEAST_CONTRAST
        ]
        sown[:, field] = _tile(donors[rng.randint(len(donors))], labels.shape)[:, field]
        changed |= field
    return _season(sown, [field for field, _ in fields], rng), changed


def _average_bands(cube: Cube) -> Cube:
    groups = [g for start, stop, n in WINDOWS for g in np.array_split(cube[start:stop], n)]
    return np.stack([group.mean(axis=0) for group in groups])


def _components(mask: Mask) -> list[Mask]:
    numbers, count = ndimage.label(mask)
    return [numbers == number for number in range(1, count + 1)]


def _fields(labels: NDArray[np.uint8]) -> list[tuple[Mask, str]]:
    """Each labelled field with its crop. Woods and buildings are not fields."""
    return [
        (field, crop)
        for crop, members in CROPS.items()
        for label in members
        for field in _components(labels == label)
    ]


def _plots(land: Mask) -> list[Mask]:
    """Unlabelled land, less its roads and verges, cut by a grid into plots."""
    rows, columns = np.indices(land.shape)
    inner = ndimage.binary_erosion(land, border_value=1) & (rows % PLOT > 0) & (columns % PLOT > 0)
    plots = _components(ndimage.binary_opening(inner, np.ones((9, 9))))
    return [plot for plot in plots if plot.sum() >= 100]


def _contrast(image: Cube, field: Mask, patch: Cube) -> float:
    """The root-mean-square difference of two mean spectra, in standard deviations of the bands."""
    difference = image[:, field].mean(axis=1) - patch.mean(axis=(1, 2))
    return float(np.sqrt(np.mean((difference / image.std(axis=(1, 2))) ** 2)))


def _inner_rectangle(field: Mask) -> tuple[slice, slice]:
    """A large rectangle inside the field: its bounding box, less the emptiest edges."""
    rows, columns = np.nonzero(field)
    edges = [rows.min(), rows.max() + 1, columns.min(), columns.max() + 1]
    while not (box := field[edges[0] : edges[1], edges[2] : edges[3]]).all():
        side = int(np.argmin([line.mean() for line in (box[0], box[-1], box[:, 0], box[:, -1])]))
        edges[side] += -1 if side % 2 else 1
    return slice(edges[0], edges[1]), slice(edges[2], edges[3])


def _tile(patch: Cube, grid: tuple[int, ...]) -> Cube:
    """The patch mirrored over the whole grid, which keeps its texture and leaves no seams."""
    rows, columns = np.subtract(grid, patch.shape[1:])
    return np.pad(patch, ((0, 0), (0, rows), (0, columns)), mode="symmetric")


def _season(image: Cube, fields: list[Mask], rng: np.random.RandomState) -> Cube:
    """What differs between two dates anyway. It falls on changed and unchanged land alike."""
    bands, *grid = image.shape
    spread = image.std(axis=(1, 2), keepdims=True)
    mean = image.mean(axis=(1, 2), keepdims=True)
    pixels = (image - mean).reshape(bands, -1)

    def real_direction() -> Cube:
        """A random mix of the scene's own spectra, so with its covariance between bands."""
        mix: Cube = pixels @ rng.standard_normal(pixels.shape[1]) / np.sqrt(pixels.shape[1])
        return mix

    later: Cube = ndimage.shift(
        image, (0, MISREGISTRATION, MISREGISTRATION), order=1, mode="nearest"
    )
    for _ in range(3):
        smooth = ndimage.gaussian_filter(rng.standard_normal(grid), sigma=12)
        later += DRIFT / np.sqrt(3) * real_direction()[:, None, None] * smooth / smooth.std()
    for field in fields:
        later[:, field] += FIELD_VARIATION * real_direction()[:, None]
    later += (GAIN - 1) * (later - mean) + OFFSET * spread
    later += NOISE * spread * rng.standard_normal(image.shape)
    return later


if __name__ == "__main__":
    build(Path(sys.argv[1]))
