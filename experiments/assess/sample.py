"""The file of sample points: written with empty labels, and read back once they are filled in.

Each row carries a tag, `nCOUNT-MASK-PLACE`, so that the file alone tells how many points were
drawn, from which mask, and whether a point has been moved or added. It tells no class.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pdseg.core.assessment import Counts
from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations import Row, find_class, read_annotations
from pdseg.data_scripts.annotations.classes import identity
from pdseg.data_scripts.outputs.checks import check_output
from pdseg.data_scripts.outputs.figures import write_points
from pdseg.data_scripts.reading import StrPath, UnreadableError, split_part
from pdseg.data_scripts.tables import key_of
from pdseg.experiments.assess.strata import Census, Strata

TAG = "sample"

_TAG = re.compile(r"n(\d{1,6})-([0-9a-f]{10})-([0-9a-f]{6})")
_ANSWERS = {"yes": 1, "y": 1, "no": 0, "n": 0}


@dataclass(frozen=True)
class Labelled:
    """A sample as it came back."""

    census: Census
    drawn: int
    mapped: Counts
    true: Counts
    """The two classes of each labelled point."""
    blank: tuple[str, ...]
    """Where in the file a point has no label."""
    absent: tuple[str, ...]
    """The points that were drawn, and are not in the file."""


def write_sample(path: Path, strata: Strata, count: int, seed: int) -> int:
    """Draw up to `count` points, and return how many. No file is ever replaced."""
    if path.exists():
        raise InputError(
            f"{path} exists and may hold labels; assess them with --points {path}, or draw "
            "another sample with --output"
        )
    check_output(path, strata.grid, "points", inputs=[strata.path])
    census = strata.census()
    pixels = strata.draw(census, count, seed)
    tags = [f"n{len(pixels)}-{census.digest}-{_place(pixel)}" for pixel in pixels.tolist()]
    write_points(path, pixels, strata.grid, {TAG: tags})
    return len(pixels)


def read_sample(source: StrPath, strata: Strata, label_field: str = "label") -> Labelled:
    path = split_part(source)[0]
    annotations = read_annotations(source, strata.stack, label_field=label_field)
    rows = annotations.rows
    if not any(_field(row, TAG) for row in rows):
        raise UnreadableError(
            path, f"has no column `{TAG}`, so it is not a sample that `pdseg assess` drew"
        )
    drawn, digest = _design(path, rows)
    # A row that was copied counts once, and for its label if either copy has one.
    points = {row.pixel: row for row in sorted(rows, key=lambda row: row.label is not None)}
    if len(points) > drawn:
        raise UnreadableError(path, f"joins several samples of {drawn} points; assess one alone")
    census = strata.census(np.array([*points], np.int64))
    if census.digest != digest:
        raise UnreadableError(
            path,
            f"was not drawn from {strata.path} as it is now, or was drawn with another --within; "
            "give the same mask and study area, or draw a new sample",
        )
    mapped, true, blank = [], [], {}
    for row, index in zip(points.values(), census.mapped.tolist(), strict=True):
        if row.label is None:
            blank[row.where] = index
            continue
        try:
            true.append(_class_of(annotations.classes[row.label], strata.names))
        except InputError as error:
            cause = f"{row.where}: {error} (--class NUMBER=NAME names a class or adds one)"
            raise UnreadableError(path, cause) from error
        mapped.append(index)
    if not true:
        raise UnreadableError(path, f"no row is labelled yet; fill in its column `{label_field}`")
    if 0 not in true and 0 in blank.values():
        raise UnreadableError(
            path,
            f"{len(blank)} rows are blank and none is labelled 0; a blank is never taken for "
            f"{strata.names[0]}, so label those rows too",
        )
    absent = _absent([*points.values()], drawn)
    return Labelled(census, drawn, np.array(mapped), np.array(true), tuple(blank), absent)


def _design(path: Path, rows: Sequence[Row]) -> tuple[int, str]:
    """How many points were drawn, and the digest of their mask."""
    designs = set()
    for row in rows:
        tag = _TAG.fullmatch(_field(row, TAG).lower())
        if tag is None or tag[3] != _place(row.pixel):
            raise UnreadableError(
                path,
                f"{row.where} is not where the sample put it on this mask; a point that was moved "
                "or added is not random, so put it back or delete it",
            )
        designs.add((int(tag[1]), tag[2]))
    if len(designs) > 1:
        raise UnreadableError(path, "joins several samples; assess one alone")
    return designs.pop()


def _place(pixel: Sequence[int]) -> str:
    return hashlib.sha256(str([*pixel]).encode()).hexdigest()[:6]


def _field(row: Row, key: str) -> str:
    return next((text.strip() for name, text in row.fields.items() if key_of(name) == key), "")


def _class_of(label: str, names: Mapping[int, str]) -> int:
    key = identity(label)
    if len(names) == 2 and key in _ANSWERS and key not in map(identity, names.values()):
        return [*names][_ANSWERS[str(key)]]
    return find_class(label, names)


def _absent(rows: Sequence[Row], drawn: int) -> tuple[str, ...]:
    present = {re.sub(r"[.,]0*$", "", _field(row, "id")) for row in rows}
    absent = [f"id {number}" for number in range(1, drawn + 1) if str(number) not in present]
    count = drawn - len(rows)
    return tuple(absent if len(absent) == count else ["id unknown"] * count)
