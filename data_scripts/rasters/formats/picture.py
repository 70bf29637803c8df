"""PNG, JPEG, BMP and the other pictures that Pillow reads, upright and in grey or RGB."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.rasters import gdal
from pdseg.data_scripts.rasters.arrays import ArrayRaster
from pdseg.data_scripts.rasters.base import (
    Format,
    Layer,
    Layout,
    Raster,
    Writer,
    check_whole,
    is_alpha,
    whole,
)
from pdseg.data_scripts.reading import UnreadableError

_KINDS = ("PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP")


def open_picture(layer: Layer) -> Raster:
    """Grey is one band, whether it is stored as such, as a palette or as equal colours."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    with warnings.catch_warnings(action="ignore"), layer.path.open("rb") as file:
        try:
            image = Image.open(file, formats=_KINDS)
        except Image.DecompressionBombError as error:
            raise UnreadableError(layer.path, str(error).partition(",")[0]) from error
        except UnidentifiedImageError as error:
            named = Image.registered_extensions().get(layer.path.suffix.lower())
            raise UnreadableError(layer.path, f"not a whole {named} file (bad header)") from error
        kind = str(image.format)
        check_whole(layer.path, (len(image.getbands()), image.height, image.width))
        if kind == "PNG" and image.mode[:3] == "RGB" and ";16" in str(image.tile[0][3]):
            return gdal.GdalRaster(layer, "16-bit colour PNG", kind)  # Pillow would keep 8 bits
        ImageOps.exif_transpose(image, in_place=True)
        values, alpha, palette = _decoded(image, layer.categorical)

    if alpha is not None and kind == "TIFF" and not is_alpha(alpha):
        values, alpha = np.dstack([values, alpha]), None
    if values.shape[2:] == (3,) and _is_grey(values[::8, ::8]) and _is_grey(values):
        values = values[..., 0].copy()
    raster = ArrayRaster(layer, kind, values, "yxc"[: values.ndim])
    raster.shown = None if alpha is None else alpha > 0
    raster.palette = palette
    raster.picture = values.dtype == np.uint8 and len(raster.names) in (1, 3)
    if len(raster.names) > 2:
        raster.rgb = (0, 1, 2)
    if kind in ("PNG", "JPEG", "BMP") and gdal.has_sidecar(layer.path):
        placed = gdal.GdalRaster(layer, kind, kind)
        if placed.grid.shape == raster.grid.shape:
            raster.grid, raster.nodata = placed.grid, placed.nodata
    return raster


def _decoded(image: Any, codes: bool) -> tuple[NDArray[Any], NDArray[Any] | None, Any]:
    """The values, the alpha band, and the palette if the values are its `codes`."""
    grey = image.mode != "P" and len(image.getbands()) == 1
    if grey:
        values = np.asarray(image.convert("L") if image.mode == "1" else image)
        key = image.info.get("transparency")
        return values, None if key is None else values != key, None
    alpha, colours = None, image
    if image.has_transparency_data:
        colours = image.convert("RGBA")
        alpha = np.asarray(colours.getchannel("A"))
    if image.mode == "P" and codes:
        palette = np.zeros(768, np.uint8)
        listed = image.getpalette() or []
        palette[: len(listed)] = listed
        return np.asarray(image), alpha, palette.reshape(256, 3)
    return np.asarray(colours if colours.mode == "RGB" else colours.convert("RGB")), alpha, None


def _is_grey(values: NDArray[Any]) -> bool:
    return all(np.array_equal(values[..., 0], values[..., band]) for band in (1, 2))


def save(path: Path, layout: Layout, values: NDArray[Any]) -> None:
    from PIL import Image

    assert layout.palette is not None
    image = Image.fromarray(values[0])
    image.putpalette(layout.palette.tobytes())
    image.save(path, **({"compression": "tiff_lzw"} if "tif" in path.suffix.lower() else {}))


def writer(path: Path, layout: Layout) -> Writer:
    if layout.grid.ndim == 3:
        raise InputError(f"cannot write {path}: a picture holds no volume; use .nii.gz or .tif")
    if not layout.is_mask:
        raise InputError(f"cannot write {path}: a picture holds no probabilities; use .tif or .npy")
    if path.suffix.lower() not in (".png", ".bmp"):
        raise InputError(f"cannot write {path}: this format would alter the classes; use .png")
    return whole(save, path, layout)


FORMAT = Format(
    "picture",
    (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp"),
    open_picture,
    writer,
    gdal.sidecars,
)
