"""How the files of each published set of photos make scenes, and how its originals are stored."""

import csv
import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pdseg.data_scripts.datasets.collection import Pair, Pairs
from pdseg.data_scripts.datasets.gather import NotFoundError, gather
from pdseg.data_scripts.reading import UnreadableError, reading, size_text
from pdseg.data_scripts.scene import NODATA, Scene

Box = tuple[int, int, int, int]
OBJECT = ("background", "object")


def _pairs_of(images: Sequence[str], masks: str) -> dict[str, None]:
    """The files of a set, each image before its mask."""
    names = [(f"images/{image}", f"{masks}/{Path(image).stem}.png") for image in sorted(images)]
    return dict.fromkeys(name for pair in names for name in pair)


def _paired(paths: Sequence[Path]) -> list[Pair]:
    return [Pair.of(*pair) for pair in zip(paths[::2], paths[1::2], strict=True)]


def _open(path: Path, mode: str, size: tuple[int, int] | None = None) -> Image.Image:
    with reading(path, "image"), Image.open(path) as image:
        if size not in (None, image.size):
            wanted = size_text(size or ())
            raise UnreadableError(path, f"is {size_text(image.size)} pixels, not {wanted}")
        return image.convert(mode)


def _scene(
    name: str,
    photo: NDArray[Any],
    truth: NDArray[Any],
    box: Box | None = None,
    class_names: tuple[str, ...] = OBJECT,
) -> Scene:
    image = np.array(photo.transpose(2, 0, 1), np.float32, order="C")
    valid = np.ones(truth.shape, dtype=bool)
    return Scene(image, None, valid, truth.astype(np.uint8), class_names, (0, 1, 2), name, box)


def photo(path: Path, name: str, step: int, margin: int) -> Scene:
    """Every `step`th pixel of a photo with no mask, and a box `margin` inside its border."""
    pixels = np.asarray(_open(path, "RGB", (640, 480)))[::step, ::step]
    rows, columns = pixels.shape[:2]
    box = (margin, margin, columns - margin, rows - margin)
    return _scene(name, pixels, np.full((rows, columns), NODATA), box)


CAMVID = _pairs_of([f"0001TP_{frame:06}.png" for frame in range(6690, 8521, 30)], "labels")
CAMVID_NAMES = {"train": "images", "trainannot": "labels"}
CAR = 8


def camvid(*paths: Path) -> Pairs:
    return Pairs(_paired(paths), _frame, training=47)


def _frame(name: str, image: Path, labels: Path) -> Scene:
    crop = np.s_[:352:2, ::2]
    pixels = np.asarray(_open(image, "RGB", (480, 360)))[crop]
    cars = np.asarray(_open(labels, "L", (480, 360)))[crop] == CAR
    return _scene(name, pixels, cars, class_names=("background", "car"))


_OVERLAP = (
    *(1, 2, 9, 10, 12, 13, 20, 22, 23, 25, 28, 29, 32, 35, 90, 92, 93, 95, 100, 101, 104, 105),
    *(108, 109, 110, 111, 113, 114, 116, 117, 118, 121, 122, 123, 124, 125, 126),
)
"""ECSSD's photos that are also in the GrabCut set or in another benchmark."""

ECSSD = _pairs_of([f"{n:04}.jpg" for n in range(1, 1001) if n not in _OVERLAP], "masks")
ECSSD_NAMES = {"ground_truth_mask": "masks"}
ECSSD_SIZE = (256, 192)


def ecssd(*paths: Path) -> Pairs:
    return Pairs(_paired(paths), _salient, training=763)


def _salient(name: str, image: Path, mask: Path) -> Scene:
    picture = _open(image, "RGB")
    marked = _open(mask, "L", picture.size).resize(ECSSD_SIZE, Image.Resampling.BILINEAR)
    if picture.size != ECSSD_SIZE:  # an original: the reference scores are on such a small JPEG
        small = io.BytesIO()
        picture.resize(ECSSD_SIZE, Image.Resampling.LANCZOS).save(small, "JPEG", quality=92)
        picture = Image.open(small)
    return _scene(name, np.asarray(picture), np.asarray(marked) > 127)


_BERKELEY = (
    *(21077, 24077, 37073, 65019, 69020, 86016, 106024, 124084, 153077, 153093, 181079, 189080),
    *(208001, 209070, 227092, 271008, 304074, 326038, 376043, 388016),
)
_BITMAPS = (
    *("banana1", "banana2", "banana3", "book", "ceramic", "doll", "elefant", "fullmoon", "llama"),
    *("person2", "person8"),
)
_JPEGS = (
    *("bool", "bush", "cross", "flower", "grave", "memorial", "music", "person1", "person3"),
    *("person4", "person5", "person6", "person7", "scissors", "sheep", "stone1", "stone2"),
    *("teddy", "tennis"),
)
_PHOTOS = _pairs_of(
    [*(f"{name}.jpg" for name in (*_BERKELEY, *_JPEGS)), *(f"{name}.png" for name in _BITMAPS)],
    "masks",
)
BOXES = "boxes.csv"
GRABCUT = {BOXES: None, **_PHOTOS}
GRABCUT_NAMES = {"data_gt": "images", "boundary_gt": "masks", "124080": "124084"}
LONG_SIDE = 320
_CORNERS = ("x0", "y0", "x1", "y1")


def grabcut(table: Path, *paths: Path) -> Pairs:
    pairs = _paired(paths)
    with reading(table, "CSV"), table.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
        boxes = {pair.name: [int(rows[pair.name][key]) for key in _CORNERS] for pair in pairs}
    return Pairs(pairs, partial(_boxed, boxes))


def _boxed(boxes: Mapping[str, Sequence[int]], name: str, image: Path, mask: Path) -> Scene:
    picture = _open(image, "RGB")
    width, height = (round(side * LONG_SIDE / max(picture.size)) for side in picture.size)
    grey = np.asarray(
        _open(mask, "L", picture.size).resize((width, height), Image.Resampling.NEAREST)
    )
    truth = np.select([grey == 0, grey == 255], [0, 1], NODATA)
    x0, y0, x1, y1 = boxes[name]
    box = (  # rounded outwards, so that it still holds the object
        x0 * width // picture.width,
        y0 * height // picture.height,
        -(-x1 * width // picture.width),
        -(-y1 * height // picture.height),
    )
    small = picture.resize((width, height), Image.Resampling.LANCZOS)
    return _scene(name, np.asarray(small), truth, box)


def gather_grabcut(
    _files: Mapping[str, str | None], sources: Sequence[Path], folder: Path
) -> dict[str, str]:
    """The originals have BMP files for our PNG ones, and boxes for 30 photos, one to a file."""
    for source in sources:  # the boxes' repository has other copies of the photos, and no masks
        with suppress(NotFoundError):
            places = gather(_PHOTOS, [source], folder, GRABCUT_NAMES)
            break
    else:
        places = gather(_PHOTOS, sources, folder, GRABCUT_NAMES)
    for name, place in places.items():
        if place.lower().endswith(".bmp"):
            _open(folder / name, "L" if name.startswith("masks/") else "RGB").save(folder / name)
    try:
        return places | gather({BOXES: None}, sources, folder)
    except NotFoundError:
        published = gather({f"bboxes/{n}.txt": None for n in _BITMAPS + _JPEGS}, sources, folder)
    rows: list[Sequence[object]] = [("name", *_CORNERS)]
    for name in published:
        with reading(folder / name, "box"):
            x0, y0, x1, y1 = map(int, (folder / name).read_text().split())
        rows.append((Path(name).stem, x0 - 1, y0 - 1, x1, y1))  # they count from 1, ends included
    rows += [(name, *_loose_box(folder / f"masks/{name}.png")) for name in _BERKELEY]
    with (folder / BOXES).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return places | published


def _loose_box(path: Path) -> Box:
    """The mask's tight box, widened on each side by a tenth of its size."""
    mask = _open(path, "L")
    if (tight := mask.getbbox()) is None:
        raise UnreadableError(path, "marks no object")
    x0, y0, x1, y1 = tight
    dx, dy = round(0.1 * (x1 - x0)), round(0.1 * (y1 - y0))
    return max(x0 - dx, 0), max(y0 - dy, 0), min(x1 + dx, mask.width), min(y1 + dy, mask.height)
