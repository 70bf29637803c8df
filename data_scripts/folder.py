"""A user's folder of images and masks."""

from pathlib import Path

import numpy as np

from pdseg.core.errors import InputError
from pdseg.data_scripts.collection import Pair, Pairs
from pdseg.data_scripts.photo_sets import OBJECT
from pdseg.data_scripts.rasters import Layer, by_suffix, images_in, open_raster
from pdseg.data_scripts.reading import UnreadableError, listed, reading, size_text, suffix_of
from pdseg.data_scripts.scene import NODATA, Scene

IMAGES = ("images", "image", "imgs")
MASKS = ("masks", "mask", "labels", "gt", "ground_truth_mask")
_JPEG = (".jpg", ".jpeg")
_TURNED = (5, 6, 7, 8)  # the EXIF orientations that swap rows and columns


def read_folder(folder: Path) -> Pairs:
    """The pairs in the order of their names. Only headers are read."""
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
    return Pairs([Pair.of(images[stem], masks[stem]) for stem in sorted(images)], _scene)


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
    others = [path for path in files if suffix_of(path) not in _JPEG]
    stems = {path.stem.casefold() for path in photos}
    return photos + [path for path in others if path.stem.casefold() not in stems], [
        path for path in others if path.stem.casefold() in stems
    ]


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
    bands = np.where(valid, np.broadcast_to(values, (3, *valid.shape)), 0).astype(np.float32)
    truth = np.where(valid, _object(mask), NODATA).astype(np.uint8)
    return Scene(bands, None, valid, truth, OBJECT, (0, 1, 2), name)


def _object(mask: Path) -> np.ndarray:
    values = open_raster(mask).read()[0].max(0)
    return np.asarray(values > values.max() / 2)
