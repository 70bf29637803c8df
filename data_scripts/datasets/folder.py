"""A user's folder of images and masks."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.core.problem import some
from pdseg.data_scripts.datasets.collection import Pair, Pairs
from pdseg.data_scripts.datasets.photo_sets import OBJECT
from pdseg.data_scripts.masks import read_mask
from pdseg.data_scripts.rasters import Layer, by_suffix, images_in, open_raster
from pdseg.data_scripts.reading import UnreadableError, listed, reading, size_text, suffix_of
from pdseg.data_scripts.scene import NODATA, Scene, distinct

IMAGES = ("images", "image", "imgs")
MASKS = ("masks", "mask", "labels", "gt", "ground_truth_mask")
TRIED = 8  # pairs that are read in full at the start
MOST_BLURRED = 0.1  # of a mask; more grey than that is a class
_JPEG = (".jpg", ".jpeg")
_TURNED = (5, 6, 7, 8)  # the EXIF orientations that swap rows and columns


def read_folder(folder: Path) -> Pairs:
    """The pairs in the order of their names. Of most, only the headers are read."""
    images, masks = map(_by_stem, _listing(folder))
    if lone := [path.name for stem, path in images.items() if stem not in masks]:
        raise InputError(f"{folder} has no mask of the same name for {listed(lone)}")
    for stem, image in images.items():
        sizes = _shape(image), _shape(masks[stem])
        if sizes[0] != sizes[1]:
            raise InputError(
                f"{masks[stem]} is {size_text(sizes[1])} pixels, "
                f"and its image {image.name} is {size_text(sizes[0])}"
            )
    pairs = Pairs([Pair.of(images[stem], masks[stem]) for stem in sorted(images)], _scene)
    some(pairs, TRIED)  # a kind of file that will not do is named now, and not during training
    return pairs


def _listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images and the masks."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    with reading(folder, "folder"):
        inside = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
        images, masks = ([inside[n] for n in names if n in inside] for names in (IMAGES, MASKS))
        if len(images) > 1 or len(masks) > 1:
            names = [path.name for path in (images if len(images) > 1 else masks)]
            raise InputError(f"{folder} has the folders {listed(names)}; keep one of them")
        if images and masks:
            return images_in(images[0]), images_in(masks[0])
        files = images_in(images[0] if images else folder)
    photos = [path for path in files if suffix_of(path) in _JPEG]
    if not photos:
        raise InputError(
            f"{folder} needs the folders images and masks, or JPEG photos beside their PNG masks"
        )
    stems = {path.stem.casefold() for path in photos}
    beside = {path for path in files if path.stem.casefold() in stems} - set(photos)
    return [path for path in files if path not in beside], sorted(beside)


def _by_stem(paths: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (first := found.setdefault(path.stem.casefold(), path)) != path:
            raise InputError(f"{first} and {path.name} have the same name; keep one of them")
    return found


def _shape(path: Path) -> tuple[int, ...]:
    """Rows and columns, as the image is displayed."""
    from PIL import ExifTags, Image

    if by_suffix().get(suffix_of(path)) is not by_suffix()[".png"]:
        return tuple(open_raster(Layer(path, dimensions=2)).grid.shape)
    with reading(path, "picture"), Image.open(path) as image:
        exif = Image.Exif()  # `getexif` would decode a PNG
        exif.load(image.info.get("exif", b""))
        turned = exif.get(ExifTags.Base.Orientation) in _TURNED
        return image.size if turned else image.size[::-1]


def _scene(name: str, image: Path, mask: Path) -> Scene:
    values, valid = open_raster(Layer(image, dimensions=2)).read()
    if len(values) not in (1, 3):
        raise UnreadableError(image, f"has {len(values)} bands; a folder holds grey or RGB images")
    bands = np.broadcast_to(values, (3, *valid.shape)).astype(np.float32, order="C")
    if values.dtype == np.uint16:
        bands /= 65535 / 255
    truth = _truth(mask)
    if not valid.all():
        bands[:, ~valid], truth[~valid] = 0, NODATA
    return Scene(bands, None, valid, truth, OBJECT, (0, 1, 2), name)


def _truth(mask: Path) -> NDArray[np.uint8]:
    """Where a white-on-black mask is blurred, the pixels that are neither have no truth."""
    values, valid = open_raster(Layer(mask, dimensions=2)).read()
    if len(values) == 1 and values.dtype == np.uint8:
        shades, white, black = distinct(values), values[0] > 191, values[0] < 64
        numbered = {*shades} - {0, 255} and not any(63 < shade < 255 for shade in shades)
        if not numbered and white.any() and np.mean(white | black) > 1 - MOST_BLURRED:
            return np.where(valid & (white | black), white, np.uint8(NODATA))
    truth = read_mask(mask)[0]
    if len(classes := {*distinct(truth)} - {0, NODATA}) > 1:
        raise UnreadableError(mask, f"has {len(classes) + 1} classes; a folder's masks have two")
    return np.where(truth == NODATA, truth, truth > 0)
