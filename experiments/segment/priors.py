"""Priors as the user types them, turned into a constraint tree."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations import find_class
from pdseg.experiments.config.components import blaming
from pdseg.experiments.config.yaml_files import read_yaml
from pdseg.experiments.segment.images import Image
from pdseg.experiments.segment.request import Request

Tree = dict[str, Any]

_UNORDERED = ("points", "area", "sum", "cardinality", "histogram")
_SPELLINGS = {"": "", "%": "%", "km2": "km²", "ml": "mL", "um3": "µm³"}
_AMOUNT = re.compile(r"((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)?(%|km2|ml|um3|)")
_PLAIN = str.maketrans({"²": "2", "³": "3", "µ": "u", "μ": "u", "^": None, " ": None})


def of(request: Request, classes: Mapping[int, str], images: Sequence[Image]) -> Tree:
    """The user's own priors."""
    sizes = _areas(request.areas, classes, images)
    tree = sizes | _smoothness(request.smooth, classes, images, sizes)
    if request.simple_shape:
        tree["simple_shape"] = {"set": "one_run_per_line"}
    own = _from_file(request.priors, classes) if request.priors else {}
    if both := [name for name in own if name in tree]:
        raise InputError(f"{request.priors}: a flag gives {both[0]} too; keep one of the two")
    return tree | own


def spatial(tree: Mapping[str, Any]) -> list[str]:
    """The names of the entries that depend on where pixels lie."""
    return [name for name, entry in tree.items() if not _is_unordered(name, entry)]


def is_area(name: str, entry: object) -> bool:
    """Whether an entry bounds a class's share of the whole study area."""
    bounding = isinstance(entry, Mapping) and (entry.get("set") or name) in ("area", "sum")
    return bounding and _is_unordered(name, entry)


def upper_of(area: Mapping[str, Any]) -> float:
    """An area's upper bound, or 1. One that is no fraction is refused later, with its name."""
    with suppress(KeyError, TypeError, ValueError):
        if 0 < (upper := float(area["upper"])) < 1:
            return upper
    return 1.0


def _is_unordered(name: str, entry: object) -> bool:
    if entry is None or entry is False:
        return True
    settings = entry if isinstance(entry, Mapping) else {}
    plain = all(settings.get(key) is None for key in ("along", "operator"))
    return plain and str(settings.get("set") or name).lower() in _UNORDERED


def _areas(texts: Sequence[str], classes: Mapping[int, str], images: Sequence[Image]) -> Tree:
    """From `[CLASS=]LOW:HIGH`, in fractions, per cent, km², mL or µm³."""
    tree: Tree = {}
    for text in texts:
        with blaming(f"--area {text}"):
            index, bounds = _of_class(text, classes)
            lower, upper = _fractions(bounds, images)
            if (name := name_of("area", index)) in tree:
                raise InputError("that class has an area already")
        tree[name] = {"set": "area", "class": index, "lower": lower, "upper": upper}
    return tree


def _smoothness(
    texts: Sequence[str], classes: Mapping[int, str], images: Sequence[Image], sizes: Tree
) -> Tree:
    """From `[CLASS=]WIDTH`: no more outline than the class would have as squares of that side.

    The class's area is taken at its upper bound among the `sizes`, or at half of the image.
    """
    tree: Tree = {}
    grid = max((image.grid for image in images), key=lambda grid: grid.size)
    for text in texts:
        with blaming(f"--smooth {text}"):
            index, rest = _of_class(text, classes)
            width, unit = _amount(rest)
            if unit or width is None or width < 1:
                raise InputError("give a width in pixels, from 1 up")
        share = min(sizes.get(name_of("area", index), {}).get("upper", 1), 0.5)
        radius = 2 * grid.ndim * share * grid.size / (width * min(grid.spacing or [1]))
        tree[name_of("smooth", index)] = {
            "set": "total_variation",
            "class": index,
            "radius": radius,
        }
    return tree


def _from_file(path: Path, classes: Mapping[int, str]) -> Tree:
    """A tree in YAML, whose entries name their `class` as the annotations do."""
    tree = read_yaml(path)
    if list(tree) == ["constraints"] and isinstance(tree["constraints"], dict):
        tree = tree["constraints"]
    for name, entry in tree.items():
        if isinstance(entry, dict) and "class" in entry:
            with blaming(f"{path}: {name}"):
                entry["class"] = _index(str(entry["class"]), classes)
    return tree


def name_of(kind: str, index: int) -> str:
    return kind if index == 1 else f"{kind}_{index}"


def _index(label: str, classes: Mapping[int, str]) -> int:
    return list(classes).index(find_class(label, classes))


def _of_class(text: str, classes: Mapping[int, str]) -> tuple[int, str]:
    """The index of the class before any `=`, and the rest."""
    label, _, rest = text.rpartition("=")
    if label.strip():
        return _index(label, classes), rest
    if len(classes) > 2 and 1 not in classes:
        raise InputError("there is no class 1; say which class it is for, as CLASS=...")
    return 1, rest


def _amount(text: str) -> tuple[float | None, str]:
    match = _AMOUNT.fullmatch(text.lower().translate(_PLAIN))
    if match is None:
        raise InputError(f"{text.strip()!r} is not a number, alone or with %, km2, mL or um3")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1] or ""):
        raise InputError(f"the comma in {match[1]} could mark decimals or thousands; leave it out")
    return float(match[1].replace(",", ".")) if match[1] else None, _SPELLINGS[match[2]]


def _fractions(text: str, images: Sequence[Image]) -> tuple[float, float]:
    if text.count(":") != 1:
        raise InputError("write the bounds as LOW:HIGH, such as 0.1:0.2 or 10%:20%")
    (low, low_unit), (high, high_unit) = map(_amount, text.split(":"))
    if low_unit and high_unit and low_unit != high_unit:
        raise InputError("give both bounds in one unit")
    unit = low_unit or high_unit
    if unit in ("", "%"):
        whole = 100.0 if unit else 1.0
    elif len(images) > 1:
        raise InputError("the bounds for a folder are shares of each image; give fractions")
    else:
        whole = images[0].extent(unit)
    lower, upper = low or 0.0, math.inf if high is None else high
    if lower > upper:
        raise InputError("the lower bound is above the upper; swap them")
    if unit in ("", "%") and max(lower, high or 0) > whole:
        raise InputError("a share runs from 0 to 1, or to 100%; else add %, km2, mL or um3")
    if lower > whole:
        raise InputError(f"the whole study area is only {whole:.6g} {unit}")
    if not upper or (not lower and upper >= whole):
        raise InputError("these bounds say nothing" if upper else "the upper bound leaves no room")
    return lower / whole, min(upper / whole, 1.0)
