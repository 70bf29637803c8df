"""Each reader and writer beside the bare library call, and a large scene's time and memory.

python -m benchmarks.speed.files [--only formats|annotations|scene] [--side 10000]

All the files are simulated noise. A bare read includes the conversion to float32.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import nibabel
import numpy as np
import pyogrio.raw
import rasterio
import rasterio.features
import rasterio.vrt
import shapely
import tifffile
from PIL import Image
from scipy.io import loadmat, savemat

from pdseg.data_scripts.annotations import read_annotations
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import PALETTE, mask_writer, write_mask
from pdseg.data_scripts.outputs.figures import write_points, write_polygons

Case = tuple[str, Callable[[], object], Callable[[], object]]

CRS = "EPSG:32633"
TILED = {"tiled": True, "compress": "deflate", "zlevel": 1}
RANDOM = np.random.default_rng(0)


def seconds(work: Callable[[], object]) -> float:
    """The best of three, or one run if it is long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.6:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def placed(side: int, size: float = 10) -> Grid:
    return Grid((side, side), CRS, (size, 0, 5e5, 0, -size, 5e6))


def create(path: Path, grid: Grid, count: int, dtype: Any, **options: Any) -> Any:
    driver, transform = (
        "GTiff" if path.suffix == ".tif" else "ENVI",
        rasterio.Affine(*grid.transform),
    )
    return rasterio.open(path, "w", driver, *grid.shape, count, CRS, transform, dtype, **options)


def gdal_write(path: Path, values: Any, size: float = 10, **options: Any) -> None:
    with create(path, placed(values.shape[1], size), len(values), values.dtype, **options) as file:
        file.write(values)


def h5_write(path: Path, values: Any, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=values, **options)


def png_write(path: Path, mask: Any) -> None:
    image = Image.fromarray(mask)
    image.putpalette(PALETTE.tobytes())
    image.save(path)


def blocks(*shape: int) -> Any:
    mask = RANDOM.integers(0, 3, [n // 16 for n in shape], np.uint8)
    return np.kron(mask, np.ones((16,) * len(shape), np.uint8))


def readers(folder: Path, side: int) -> Iterator[Case]:
    cube = RANDOM.integers(0, 64, (3, side, side), np.uint16)
    last, photo = cube.transpose(1, 2, 0).copy(), cube.transpose(1, 2, 0).astype(np.uint8)
    volume = RANDOM.integers(0, 64, (48, side // 4, side // 4), np.uint16)
    kinds: dict[str, tuple[Callable[[Path], object], Callable[[Path], Any]]] = {
        "photo.png": (lambda p: Image.fromarray(photo).save(p, compress_level=1), Image.open),
        "photo.jpg": (Image.fromarray(photo).save, Image.open),
        "map.tif": (lambda p: gdal_write(p, cube, **TILED), lambda p: rasterio.open(p).read()),
        "envi.img": (lambda p: gdal_write(p, cube), lambda p: rasterio.open(p).read()),
        "cube.npy": (lambda p: np.save(p, last), np.load),
        "cube.mat": (lambda p: savemat(p, {"a": last}), lambda p: loadmat(p)["a"]),
        "cube.h5": (lambda p: h5_write(p, last), lambda p: h5py.File(p)["a"][()]),
        "stack.tif": (lambda p: tifffile.imwrite(p, volume, compression="zlib"), tifffile.imread),
        "volume.nii.gz": (
            nibabel.Nifti1Image(volume.T, np.eye(4)).to_filename,
            lambda p: nibabel.load(p).dataobj,
        ),
    }
    for name, (save, load) in kinds.items():
        save(path := folder / name)
        yield (
            f"read {name}",
            lambda path=path: open_stack([path]).read(),
            lambda path=path, load=load: np.asarray(load(path)).astype(np.float32),
        )
    gdal_write(coarse := folder / "coarse.tif", cube[:, ::2, ::2], 20)
    target = {"transform": rasterio.Affine(*placed(side).transform), "width": side, "height": side}
    yield (
        "resample 20 m to 10 m",
        lambda: open_stack([coarse], grid=folder / "map.tif").read(),
        lambda: rasterio.vrt.WarpedVRT(
            rasterio.open(coarse), resampling=1, dtype="float32", **target
        ).read(),
    )


def writers(folder: Path, side: int) -> Iterator[Case]:
    mask, volume = blocks(side, side), blocks(48, side // 4, side // 4)
    kinds: dict[str, Callable[[Path], object]] = {
        "mask.png": lambda p: png_write(p, mask),
        "mask.tif": lambda p: gdal_write(p, mask[None], **TILED),
        "mask.img": lambda p: gdal_write(p, mask[None]),
        "mask.npy": lambda p: np.save(p, mask),
        "mask.mat": lambda p: savemat(p, {"a": mask}, do_compression=True),
        "mask.h5": lambda p: h5_write(p, mask, compression=1),
        "volume.tif": lambda p: tifffile.imwrite(p, volume, imagej=True, compression="zlib"),
        "volume.nii.gz": nibabel.Nifti1Image(volume.T, np.eye(4)).to_filename,
    }
    for name, save in kinds.items():
        values, grid = (volume, Grid(volume.shape)) if "volume" in name else (mask, placed(side))
        yield (
            f"write {name}",
            lambda name=name, values=values, grid=grid: write_mask(folder / name, values, grid),
            lambda name=name, save=save: save(folder / f"bare-{name}"),
        )

    def bare_polygons() -> None:
        shapes = [
            shapely.geometry.shape(each) for each, _ in rasterio.features.shapes(mask, mask > 0)
        ]
        (path := folder / "bare.gpkg").unlink(missing_ok=True)
        pyogrio.raw.write(
            str(path), shapely.to_wkb(shapes), [], [], geometry_type="Polygon", crs=CRS
        )

    yield (
        "write polygons.gpkg",
        lambda: write_polygons(folder / "polygons.gpkg", mask, placed(side), {}),
        bare_polygons,
    )


def annotations(folder: Path, count: int) -> Iterator[Case]:
    """The bare calls only parse the file: they place and check nothing."""
    gdal_write(folder / "scene.tif", np.ones((1, 2048, 2048), np.uint8))
    stack = open_stack([folder / "scene.tif"])
    pixels = RANDOM.integers(0, 2048, (count, 2))
    parsers: dict[str, Callable[[Path], object]] = {
        "points.csv": lambda p: list(csv.DictReader(p.read_text().splitlines())),
        "points.geojson": lambda p: json.loads(p.read_text()),
        "points.gpkg": pyogrio.raw.read,
    }
    for name, parse in parsers.items():
        write_points(path := folder / name, pixels, stack.grid, {"label": ["a"] * count})
        yield (
            f"read {name}",
            lambda path=path: read_annotations(path, stack),
            lambda path=path, parse=parse: parse(path),
        )


def compare(cases: Iterator[Case], size: str) -> None:
    for name, ours, bare in cases:
        mine, theirs = seconds(ours) * 1e3, seconds(bare) * 1e3
        print(f"{name:24}{size:>12}{mine:10.1f} ms{theirs:10.1f} ms bare{mine / theirs:8.2f}×")


def stream(path: Path) -> None:
    """Read a scene in tiles and write a mask of it, as a prediction does."""
    start, stack = time.perf_counter(), open_stack([path])
    with mask_writer(path.with_name("mask.tif"), stack.grid) as write:
        for window in stack.grid.tiles(1024):
            write(window, stack.read(window)[0][0] > 8)
    middle = time.perf_counter()
    stack.read((slice(None, None, -(-max(stack.grid.shape) // 1024)),) * 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"{stack.grid.shape[0]:6}² × 6: tiles {middle - start:.2f} s, "
        f"overview {time.perf_counter() - middle:.2f} s, peak {peak:.0f} MB"
    )


def scene(folder: Path, side: int) -> None:
    rows = np.kron(RANDOM.integers(0, 16, (6, 32, side // 8 + 1)), np.ones((8, 8))).astype("u2")
    with (
        rasterio.Env(GDAL_CACHEMAX=2**26),
        create(path := folder / "large.tif", placed(side), 6, "uint16", **TILED) as file,
    ):
        for top in range(0, side, 256):
            file.write(
                rows[:, : side - top, :side], window=((top, min(top + 256, side)), (0, side))
            )
    subprocess.run([sys.executable, "-m", "benchmarks.speed.files", "--stream", path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["formats", "annotations", "scene"])
    parser.add_argument("--side", type=int, default=10_000)
    parser.add_argument("--stream", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.stream:
        return stream(options.stream)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side in (round(options.side / 10**0.5), options.side):
            if options.only in (None, "scene"):
                scene(folder, side)
        for side in (256, 2048) if options.only in (None, "formats") else ():
            compare(readers(folder, side), f"{side}²")
            compare(writers(folder, side), f"{side}²")
        for count in (100, 20_000) if options.only in (None, "annotations") else ():
            compare(annotations(folder, count), f"{count:,}")


if __name__ == "__main__":
    main()
