"""Which field of a file holds the labels, and which class each label is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pdseg.core.errors import InputError, unknown
from pdseg.data_scripts.annotations.base import Document
from pdseg.data_scripts.reading import listed
from pdseg.data_scripts.scene import NODATA
from pdseg.data_scripts.tables import is_blank, key_of

BACKGROUND = "background"

_LABEL_KEYS = (
    *("label", "labels", "class", "classname", "classification", "category"),
    *("classid", "labelid", "categoryid", "type"),
)
_NAMES = {"", "id", "fid", "uuid", "name", "index", "unnamed0", "objectid"}
_REMARKS = {"note", "notes", "comment", "comments", "description", "date", "time", "objecttype"}


def label_field(document: Document, columns: Mapping[str, Sequence[str]]) -> str | None:
    """The column of labels, or None if everything is of one class.

    A column that only looks like labels is neither taken nor passed over in silence.
    """
    names = {key_of(name): name for name in reversed(list(columns))}
    if (asked := document.label_field) is not None:
        if asked in columns or key_of(asked) in names:
            return asked if asked in columns else names[key_of(asked)]
        if asked.lower() == "none":
            return None
        raise document.refuse(f"has no field {asked!r}; it has {listed(list(columns))}")
    if known := [names[key] for key in _LABEL_KEYS if key in names]:
        first = columns[known[0]]
        if len(known) > 1 and len({*first}) == len(first) > 3:  # each has a caption of its own
            raise document.refuse(f"has the fields {listed(known)}; name one with --label-field")
        return known[0]
    if likely := [name for name, cells in columns.items() if _could_be_labels(name, cells)]:
        raise document.refuse(
            f"has no field `label`, but {listed(likely)} could hold classes; give "
            f"--label-field {likely[0]}, or --label-field none if all are of one class"
        )
    return None


def _could_be_labels(name: str, cells: Sequence[str]) -> bool:
    counts = {cell: count for cell, count in Counter(cells).items() if not is_blank(cell)}
    if len(counts) < 2 or key_of(name) in _REMARKS:
        return False
    repeats = max(counts.values()) > 1
    if all(_number(cell) is not None for cell in counts):
        return repeats and all(_number(cell) in range(NODATA) for cell in counts)
    return repeats or key_of(name) not in _NAMES


def identity(label: str | None) -> int | str:
    """A label's number, or its name in one spelling. No label at all is class 1."""
    if label is None:
        return 1
    name = _tidy(unicodedata.normalize("NFKC", label)).casefold().removesuffix(".")
    if name.strip("_") == BACKGROUND:
        return 0
    number = {"true": 1.0, "false": 0.0}.get(name, _number(name))
    if number is None:
        return name
    if number not in range(NODATA):
        raise InputError(
            f"the label {label!r} is not a name or a whole number from 0 to {NODATA - 1}"
        )
    return int(number)


def number_classes(labels: Iterable[str | None]) -> dict[int, str]:
    """Numbers keep their own. Names take the free numbers from 1, in sorted order."""
    spellings: dict[int | str, str] = {}
    for label in labels:
        spellings.setdefault(identity(label), _tidy(str(label)))
    classes = {key: str(key) if key else BACKGROUND for key in spellings if isinstance(key, int)}
    names = sorted(key for key in spellings if isinstance(key, str))
    free = [number for number in range(1, NODATA) if number not in classes]
    if len(names) > len(free):
        raise InputError(f"it has {len(spellings)} labels; the limit is {NODATA - 1} classes")
    classes |= dict(zip(free, (spellings[name] for name in names), strict=False))
    return dict(sorted(classes.items()))


def find_class(label: str | None, classes: Mapping[int, str]) -> int:
    """The number of a class, from its name or its number. The background is always known."""
    key = identity(label)
    if isinstance(key, int) and (key == 0 or key in classes):
        return key
    for number, name in classes.items():
        if key == identity(name):
            return number
    raise unknown("class", key if label is None else label, {BACKGROUND, *classes.values()})


def _tidy(label: str) -> str:
    """Without control characters and spare spaces."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]", " ", label).split())


def _number(text: str) -> float | None:
    plain = re.fullmatch(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?", text.strip())
    return float(plain[0].replace(",", ".")) if plain else None
