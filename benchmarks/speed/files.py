"""Each reader and writer beside the bare library call, the data sets, and a large scene.

python -m benchmarks.speed.files [--only reading writing annotations data_sets scene]

All files but those of the data sets are simulated.
"""

import csv
import gc
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import h5py
import nibabel
import numpy as np
import pyogrio.raw
import rasterio
import rasterio.features
import rasterio.vrt
import rasterio.warp
import shapely
import tifffile
from PIL import Image
from scipy.io import loadmat, savemat

from benchmarks.timing import Call, Table, has_data, main, python
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.annotations import read_annotations
from pdseg.data_scripts.datasets import store
from pdseg.data_scripts.datasets.folder import read_folder
from pdseg.data_scripts.geometry.study_area import StudyArea
from pdseg.data_scripts.grid import LONLAT, Grid
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import PALETTE, probability_writer, read_mask, write_mask
from pdseg.data_scripts.outputs.figures import write_points, write_polygons
from pdseg.data_scripts.reading import size_text
from pdseg.data_scripts.scene import Collection

CRS, NEXT_ZONE = "EPSG:32633", "EPSG:32632"
TILED = {"tiled": True, "compress": "deflate", "zlevel": 1}
RANDOM = np.random.default_rng(0)
SMALL, LARGE = 256, 2048
WINDOW = np.s_[700:1212, 900:1412]

_STREAM = """
import sys
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import mask_writer
stack = open_stack([sys.argv[1]])
with mask_writer(sys.argv[2], stack.grid) as write:
    for window in stack.grid.tiles(1024):
        write(window, stack.read(window)[0][0] > 8)
"""
_BARE_STREAM = """
import sys, rasterio, rasterio.windows as w
with rasterio.Env(GDAL_CACHEMAX=2**27), rasterio.open(sys.argv[1]) as scene:
    profile = scene.profile | {"count": 1, "dtype": "uint8", "zlevel": 1}
    with rasterio.open(sys.argv[2], "w", **profile) as mask:
        for window in w.subdivide(w.Window(0, 0, scene.width, scene.height), 1024, 1024):
            values = scene.read(window=window).astype("float32")
            mask.write((values[:1] > 8).view("uint8"), window=window)
"""


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        yield Path(name)


def placed(side: int, size: float = 10) -> Grid:
    return Grid((side, side), CRS, (size, 0, 5e5, 0, -size, 5e6))


def affine(grid: Grid) -> Any:
    return rasterio.Affine(*grid.transform)


def create(path: Path, grid: Grid, count: int, dtype: Any, **options: Any) -> Any:
    driver = "GTiff" if path.suffix == ".tif" else "ENVI"
    return rasterio.open(
        path, "w", driver, *grid.shape[::-1], count, grid.crs, affine(grid), dtype, **options
    )


def gdal_write(path: Path, values: Any, grid: Grid | None = None, **options: Any) -> None:
    grid = grid or placed(values.shape[1])
    with create(path, grid, len(values), values.dtype, **options) as file:
        file.write(values)


def gdal_read(path: Path, window: Any = None) -> Any:
    with rasterio.open(path) as file:
        return file.read(window=window and tuple((part.start, part.stop) for part in window))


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


def reading() -> None:
    table = Table("Reading rasters", "the library's own call, and the conversion to float32")

    def floats(load: Callable[..., Any], *arguments: Any) -> Call:
        return lambda: np.asarray(load(*arguments)).astype(np.float32)

    def read(path: Path, window: Any = None, **options: Any) -> Call:
        return lambda: open_stack([path], **options).read(window)

    with scratch() as folder:
        for side in (SMALL, LARGE):
            cube = RANDOM.integers(0, 64, (3, side, side), np.uint16)
            volume = RANDOM.integers(0, 64, (48, side // 4, side // 4), np.uint16)
            for name, (file, save, load) in _readers(cube, volume).items():
                if side == LARGE or name in ("PNG", "GeoTIFF", "NumPy", "NIfTI"):
                    save(path := folder / file)
                    size = size_text((volume if "volume" in file else cube).shape)
                    table.row(name, size, read(path), floats(load, path))
        windowed = {
            "GeoTIFF": ("map.tif", lambda path: gdal_read(path, WINDOW)),
            "ENVI": ("envi.img", lambda path: gdal_read(path, WINDOW)),
            "NumPy": ("cube.npy", lambda path: np.load(path, mmap_mode="r")[WINDOW]),
            "HDF5": ("cube.h5", lambda path: h5py.File(path)["a"][WINDOW]),
        }
        for name, (file, load) in windowed.items():
            path = folder / file
            table.row(f"{name}, a window", "3×512×512", read(path, WINDOW), floats(load, path))

        png_write(path := folder / "mask.png", blocks(LARGE, LARGE))
        size = size_text(cube.shape[1:])
        table.row("PNG mask", size, partial(read_mask, path), floats(Image.open, path))

        (east,), (north,) = rasterio.warp.transform(CRS, NEXT_ZONE, [5e5], [5e6])
        half = (LARGE // 2,) * 2
        sources = {
            "20 m to 10 m": placed(LARGE // 2, 20),
            "To another CRS": Grid(half, NEXT_ZONE, (24, 0, east - 300, 0, -24, north + 2000)),
        }
        target = {"crs": CRS, "transform": affine(placed(LARGE)), "width": LARGE, "height": LARGE}

        def warped(path: Path) -> Any:
            with rasterio.open(path) as file:
                return rasterio.vrt.WarpedVRT(file, resampling=1, dtype="float32", **target).read()

        for name, grid in sources.items():
            gdal_write(path := folder / "coarse.tif", cube[:, ::2, ::2], grid)
            ours, peer = read(path, grid=folder / "map.tif"), partial(warped, path)
            table.row(name, size_text(cube.shape), ours, peer=("GDAL's warper", peer))


def _readers(cube: Any, volume: Any) -> dict[str, tuple[str, Any, Any]]:
    """Each format's file name, how to save it, and the bare call that loads it."""
    last = cube.transpose(1, 2, 0).copy()
    photo = Image.fromarray(last.astype(np.uint8))
    return {
        "PNG": ("photo.png", partial(photo.save, compress_level=1), Image.open),
        "JPEG": ("photo.jpg", photo.save, Image.open),
        "GeoTIFF": ("map.tif", lambda path: gdal_write(path, cube, **TILED), gdal_read),
        "ENVI": ("envi.img", lambda path: gdal_write(path, cube), gdal_read),
        "NumPy": ("cube.npy", lambda path: np.save(path, last), np.load),
        "MATLAB": ("cube.mat", lambda p: savemat(p, {"a": last}), lambda p: loadmat(p)["a"]),
        "HDF5": ("cube.h5", lambda p: h5_write(p, last), lambda p: h5py.File(p)["a"][()]),
        "TIFF stack": (
            "volume.tif",
            lambda path: tifffile.imwrite(path, volume, compression="zlib"),
            tifffile.imread,
        ),
        "NIfTI": (
            "volume.nii.gz",
            nibabel.Nifti1Image(volume.T, np.eye(4)).to_filename,
            lambda path: nibabel.load(path).dataobj,
        ),
    }


def writing() -> None:
    table = Table("Writing", "the library's own call, and the flush to the disk")

    def row(name: str, size: str, file: str, ours: Any, bare: Any) -> None:
        def flushed() -> None:
            (path := folder / f"bare-{file}").unlink(missing_ok=True)
            bare(path)
            with path.open("rb+") as written:
                os.fsync(written.fileno())

        table.row(name, size, partial(ours, folder / file), flushed)

    with scratch() as folder:
        for side in (SMALL, LARGE):
            mask, volume = blocks(side, side), blocks(48, side // 4, side // 4)
            for name, (file, bare) in _mask_writers(mask, volume).items():
                values = volume if "volume" in file else mask
                grid = Grid(volume.shape) if "volume" in file else placed(side)
                if side == LARGE or name in ("PNG", "GeoTIFF"):
                    ours = partial(write_mask, mask=values, grid=grid)
                    row(f"{name} mask", size_text(values.shape), file, ours, bare)

        grid, chances = placed(1024), RANDOM.random((2, 1024, 1024), np.float32)

        def probabilities(path: Path) -> None:
            with probability_writer(path, grid, ["a", "b"]) as write:
                write(None, chances)

        for name, (file, bare) in {
            "GeoTIFF": ("p.tif", lambda path: gdal_write(path, chances, **TILED)),
            "HDF5": ("p.h5", lambda path: h5_write(path, chances, compression=1)),
            "NumPy": ("p.npy", lambda path: np.save(path, chances)),
        }.items():
            row(f"{name} probabilities", size_text(chances.shape), file, probabilities, bare)

        def polygons(path: Path) -> None:
            found = rasterio.features.shapes(mask, mask > 0, transform=affine(placed(LARGE)))
            _layer(path, [shapely.geometry.shape(each) for each, _ in found], "Polygon")

        ours = partial(write_polygons, mask=mask, grid=placed(LARGE), classes={})
        row("GeoPackage polygons", size_text(mask.shape), "polygons.gpkg", ours, polygons)
        pixels = RANDOM.integers(0, 1024, (20_000, 2))
        ours = partial(write_points, pixels=pixels, grid=grid)
        bare = partial(_layer, shapes=shapely.points(pixels), kind="Point")
        row("GeoPackage points", f"{len(pixels):,}", "points.gpkg", ours, bare)


def _mask_writers(mask: Any, volume: Any) -> dict[str, tuple[str, Any]]:
    return {
        "PNG": ("mask.png", lambda path: png_write(path, mask)),
        "GeoTIFF": ("mask.tif", lambda path: gdal_write(path, mask[None], **TILED)),
        "ENVI": ("mask.img", lambda path: gdal_write(path, mask[None])),
        "NumPy": ("mask.npy", lambda path: np.save(path, mask)),
        "MATLAB": ("mask.mat", lambda path: savemat(path, {"a": mask}, do_compression=True)),
        "HDF5": ("mask.h5", lambda path: h5_write(path, mask, compression=1)),
        "TIFF stack": (
            "volume.tif",
            lambda path: tifffile.imwrite(path, volume, imagej=True, compression="zlib"),
        ),
        "NIfTI": ("volume.nii.gz", nibabel.Nifti1Image(volume.T, np.eye(4)).to_filename),
    }


def _layer(path: Path, shapes: Any, kind: str) -> None:
    ids = [np.arange(len(shapes))]
    pyogrio.raw.write(str(path), shapely.to_wkb(shapes), ids, ["id"], geometry_type=kind, crs=CRS)


def annotations() -> None:
    gc.freeze()  # or a parse that sets off a collection is charged for all of PyTorch's objects
    table = Table(
        f"Annotations on a GeoTIFF of {LARGE}×{LARGE}",
        "the bare parse, the reprojection, GDAL's rasteriser for polygons, and a read of the scene",
    )
    with scratch() as folder:
        gdal_write(scene := folder / "scene.tif", np.ones((3, LARGE, LARGE), np.uint16), **TILED)
        grid = placed(LARGE)

        def row(name: str, size: str, path: Path, bare: Callable[[Path], Any]) -> None:
            def ours() -> None:
                read_annotations(path, open_stack([scene]))

            table.row(name, size, ours, lambda: (bare(path), gdal_read(scene)))

        for count in (100, 20_000):
            pixels = RANDOM.integers(0, LARGE, (count, 2))
            for name, (file, parse) in _POINTS.items():
                write_points(path := folder / file, pixels, grid, {"label": ["a"] * count})
                row(name, f"{count:,} points", path, parse)

        turns = np.linspace(0, 2 * np.pi, 24)[:, None] + [0, np.pi / 2]
        rings = RANDOM.uniform(40, LARGE - 40, (1000, 1, 2)) + 20 * np.sin(turns)
        shapes = shapely.polygons(rings * [10, -10] + [5e5, 5e6])
        burn = partial(rasterio.features.rasterize, out_shape=grid.shape, dtype="uint8")

        def burnt(path: Path) -> Any:
            return burn(shapely.from_wkb(pyogrio.raw.read(path)[2]), transform=affine(grid))

        _layer(path := folder / "polygons.gpkg", shapes, "Polygon")
        row("GeoPackage", "1,000 polygons", path, lambda path: burnt(path).nonzero())
        table.row(
            "Study area",
            "1,000 polygons",
            lambda: StudyArea(path, open_stack([scene])).read(),
            lambda: (burnt(path), gdal_read(scene)),
        )

        def outlines(path: Path) -> Any:
            json.loads(path.read_text())
            return burn({"type": "Polygon", "coordinates": [r]} for r in rings.tolist()).nonzero()

        listed = [{"label": "a", "points": ring} for ring in rings.tolist()]
        (path := folder / "labelme.json").write_text(json.dumps({"shapes": listed}))
        row("LabelMe", "1,000 polygons", path, outlines)
        for name, (file, content, parse) in _boxes(rings.min(axis=1).round()).items():
            (path := folder / file).write_text(content)
            row(name, "1,000 boxes", path, parse)
        strokes = blocks(LARGE, LARGE) * burn(shapely.polygons(rings))
        png_write(path := folder / "painted.png", strokes)
        row("Painted PNG", "a sixth of it", path, lambda p: np.asarray(Image.open(p)).nonzero())


def _csv_points(path: Path) -> Any:
    rows = list(csv.reader(path.read_text().splitlines()))[1:]
    return rasterio.warp.transform(LONLAT, CRS, *([float(r[at]) for r in rows] for at in (0, 1)))


def _json_points(path: Path) -> Any:
    places = [each["geometry"]["coordinates"] for each in json.loads(path.read_text())["features"]]
    return rasterio.warp.transform(LONLAT, CRS, *zip(*places, strict=True))


_POINTS: dict[str, tuple[str, Callable[[Path], Any]]] = {
    "CSV": ("points.csv", _csv_points),
    "GeoJSON": ("points.geojson", _json_points),
    "GeoPackage": ("points.gpkg", lambda path: shapely.from_wkb(pyogrio.raw.read(path)[2])),
}


def _boxes(corners: Any) -> dict[str, tuple[str, str, Callable[[Path], Any]]]:
    """Each format's file of boxes of 40 × 40 pixels, and its bare parse."""
    coco = {
        "images": [{"id": 1, "file_name": "scene.tif"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [x, y, 40, 40]} for x, y in corners.tolist()
        ],
    }
    voc = "".join(
        f"<object><name>a</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + 40}</xmax><ymax>{y + 40}</ymax></bndbox></object>"
        for x, y in corners
    )
    yolo = "".join(f"1 {x} {y} {40 / LARGE} {40 / LARGE}\n" for x, y in (corners + 20) / LARGE)
    return {
        "COCO": ("coco.json", json.dumps(coco), lambda path: json.loads(path.read_text())),
        "Pascal VOC": ("voc.xml", f"<annotation>{voc}</annotation>", ElementTree.parse),
        "YOLO": ("yolo.txt", yolo, np.loadtxt),
    }


def data_sets() -> None:
    real = has_data()
    table = Table("Data sets", "decoding the files with their library, to float32")
    decoders = {".npz": lambda path: np.load(path)["dates"], ".npy": np.load}
    decoders |= dict.fromkeys((".bmp", ".jpg", ".png"), Image.open)
    decoders |= dict.fromkeys((".tif", ""), gdal_read)

    def row(name: str, load: Callable[[], Any], paths: list[Path], most: int = 16) -> None:
        def ours() -> list[Any]:
            return list(data[:most]) if isinstance(data := load(), Collection) else [data]

        def bare() -> list[Any]:
            known = [path for path in paths if path.suffix in decoders][: 2 * most]
            return [np.asarray(decoders[p.suffix](p)).astype(np.float32) for p in known]

        scenes = ours()
        size = f"{len(scenes)} photos" if len(scenes) > 1 else size_text(scenes[0].image.shape)
        table.row(name, size, ours, bare if bare() else None)

    names = ("indian_pines", "ottawa", "taizhou", "arizona", "zebra", "camvid", "grabcut", "ecssd")
    for name in ("farmland", "basin", *(names if real else ())):
        if folder := store.locate(entry := catalogue.entry(name)):
            row(name, partial(catalogue.load, name), [folder / file for file in entry.files])
        else:
            print(f"{name} is left out: its files are not here.")
    with scratch() as folder:
        photo = Image.fromarray(RANDOM.integers(0, 64, (304, 400, 3), np.uint8))
        for number in range(40):
            photo.save(folder / f"{number}.jpg")
            Image.fromarray((blocks(304, 400) > 0) * np.uint8(255)).save(folder / f"{number}.png")
        row("folder", partial(read_folder, folder), sorted(folder.iterdir()), 40)


def scene() -> None:
    table = Table(
        "A GeoTIFF read in tiles while its mask is written, in a new process",
        "the same loop on rasterio alone",
    )
    with scratch() as folder, rasterio.Env(GDAL_CACHEMAX=2**26):
        paths = folder / "large.tif", folder / "mask.tif"
        for side in (3162, 10_000):
            rows = RANDOM.integers(0, 16, (6, 32, side // 8 + 1), "u2").repeat(8, 1).repeat(8, 2)
            with create(paths[0], placed(side), 6, "uint16", **TILED) as file:
                for top in range(0, side, 256):
                    window = ((top, min(top + 256, side)), (0, side))
                    file.write(rows[:, : side - top, :side], window=window)
            costs = [python("-c", program, *paths) for program in (_STREAM, _BARE_STREAM)]
            table.row("Six bands", size_text((side, side)), *costs)


if __name__ == "__main__":
    main(reading, writing, annotations, data_sets, scene)
