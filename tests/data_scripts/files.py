"""Small files that the tests of readers and writers build."""

import json

import numpy as np
import pytest

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations import read_annotation_files
from pdseg.data_scripts.layers import open_stack

UTM = "EPSG:32633"
EAST, NORTH = 500_000.0, 5_000_000.0


def refused(pattern):
    """An InputError of one line."""
    return pytest.raises(InputError, match=rf"\A[^\n]*({pattern})[^\n]*\Z")


def geotiff(path, values, size=10.0, corner=(EAST, NORTH), crs=UTM, names=None, **options):
    rasterio = pytest.importorskip("rasterio")
    values = np.array(values, ndmin=3)
    count, height, width = values.shape
    options.setdefault("transform", rasterio.Affine(size, 0, corner[0], 0, -size, corner[1]))
    mask = options.pop("mask", None)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, dtype=values.dtype, **options
    ) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if mask is not None:
            file.write_mask(mask)
    return path


def nifti(path, values, affine):
    nibabel = pytest.importorskip("nibabel")
    nibabel.Nifti1Image(values, np.array(affine, float)).to_filename(path)
    return path


def blank(folder, shape=(20, 50), name="scene.npy"):
    np.save(folder / name, np.ones(shape, np.float32))
    return open_stack([folder / name], dimensions=len(shape))


def text(path, content):
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def geojson(path, *features, crs=None):
    """Each feature is a geometry's type, its coordinates and its properties."""
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    listed = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": at}, "properties": fields}
        for kind, at, fields in features
    ]
    return text(path, {"type": "FeatureCollection", "features": listed, **named})


def read_folder_annotations(source, stacks):
    return read_annotation_files([(source, None)], stacks)[0]


def square(x0, y0, x1, y1):
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]


def dense(annotations, grid, unlabelled=-1):
    labels = np.full(grid.shape, unlabelled)
    labels[*annotations.pixels.T] = annotations.labels
    return labels
