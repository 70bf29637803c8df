"""Builds constraint sets from the `constraints` tree of a config, in the user's units."""

import dataclasses
import importlib
import inspect
import math
import pkgutil
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from pdseg.core import sets
from pdseg.core.checks import check_order
from pdseg.core.errors import InputError, unknown
from pdseg.core.sets import ConstraintSet
from pdseg.experiments.config.contradictions import check_class, check_shares

_COMBINATIONS = (sets.Intersection, sets.MinkowskiSum)
_COMMON_KEYS = ("set", "operator", "along")
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "a name"}


def kinds(base: type[Any] = ConstraintSet) -> dict[str, type[Any]]:
    """Every kind of set, or of operator, that a config can name: each class, in snake case."""
    for module in pkgutil.iter_modules(sets.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{sets.__name__}.{module.name}")
    return {
        re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower(): kind
        for kind in _descendants(base)
        if not inspect.isabstract(kind) and not kind.__name__.startswith("_")
    }


def _descendants(base: type[Any]) -> Iterator[type[Any]]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def build_constraints(
    tree: Mapping[str, Any],
    *,
    labels: Tensor,
    study_area: Tensor,
    classes: int,
    spacing: tuple[float, ...] | None = None,
    image: Tensor | None = None,
) -> dict[int, dict[str, ConstraintSet]]:
    """The sets of `tree`, by class and by name. Each class's sets are checked to have a point.

    `labels` is −1 where nothing is annotated, and `image`, of shape (channel, *spatial), gives
    edge weights. docs/priors.md describes the tree.
    """
    if not (pixels := int(study_area.sum())):
        raise InputError("the study area holds no pixels")
    result: dict[int, dict[str, ConstraintSet]] = {}
    for name, entry in _entries(tree, "constraints"):
        index = entry.pop("class", 1)
        if type(index) is not int or not 0 <= index < classes:
            raise InputError(
                f"constraints.{name}: unknown class {index!r}; the classes are 0 to {classes - 1}"
            )
        given = {
            "ones": labels == index,
            "zeros": (labels >= 0) & (labels != index),
            "spacing": spacing,
            "image": image,
        }
        prior = _Builder(study_area, given).build(name, entry, f"constraints.{name}", pixels)
        result.setdefault(index, {})[name] = prior
    for entries in result.values():
        check_class(entries, study_area)
    check_shares(result, pixels, classes)
    return dict(sorted(result.items()))


def _entries(tree: object, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The entries of `tree` that are switched on."""
    if not isinstance(tree, Mapping):
        raise InputError(
            f"{path} must map names to sets, as {{area: {{upper: 0.4}}}}, not {tree!r}"
        )
    for name, entry in tree.items():
        if isinstance(entry, Mapping):
            yield str(name), dict(entry)
        elif entry is True:
            yield str(name), {}
        elif name in ("box", "tight_box") and isinstance(entry, list | tuple) and len(entry) == 4:
            yield name, dict(zip(("x0", "y0", "x1", "y1"), entry, strict=True))
        elif entry is not None and entry is not False:
            raise InputError(
                f"{path}.{name} must be a mapping of settings, or null to switch it off, "
                f"not {entry!r}"
            )


@dataclasses.dataclass(frozen=True)
class _Builder:
    """Builds the sets of one class. `given` holds the parameters that come from the data."""

    study_area: Tensor
    given: Mapping[str, Any]

    def build(self, name: str, entry: dict[str, Any], path: str, pixels: int) -> ConstraintSet:
        """The set of one entry, whose fractions are of so many `pixels`."""
        kind = _look_up(ConstraintSet, "kind of set", entry.pop("set", None) or name, path)
        operator, along = entry.pop("operator", None), entry.pop("along", None)
        if along is not None:
            along = self._axes(along, f"{path}.along")
            pixels = math.prod(self.study_area.shape[axis] for axis in along)
        if issubclass(kind, _COMBINATIONS):
            _check_keys(entry, ["parts", *_COMMON_KEYS], path)
            parts = [
                self.build(part, settings, f"{path}.parts.{part}", pixels)
                for part, settings in _entries(entry.get("parts", {}), f"{path}.parts")
            ]
            if not parts:
                raise InputError(f"{path} needs parts, a mapping of names to sets")
            prior: ConstraintSet = kind(*parts)
        else:
            prior = self._construct(kind, entry, path, pixels, _COMMON_KEYS)
        if operator is not None:
            prior = prior.of(self._operator(operator, f"{path}.operator"))
        return prior if along is None else prior.along(*along)

    def _axes(self, given: Any, path: str) -> set[int]:
        ndim = self.study_area.ndim
        axes = given if isinstance(given, list | tuple) else [given]
        if not axes or not all(type(axis) is int and -ndim <= axis < ndim for axis in axes):
            raise InputError(
                f"{path} must be an axis from 0 to {ndim - 1}, or a list of them, not {given!r}"
            )
        return {axis % ndim for axis in axes}

    def _operator(self, given: object, path: str) -> Any:
        entry = dict(given) if isinstance(given, Mapping) else {"kind": given}
        if "kind" not in entry:
            raise InputError(f"{path} needs a kind, as {{kind: difference, axis: 0}}")
        kind = _look_up(sets.Operator, "operator", entry.pop("kind"), path)
        return self._construct(kind, entry, path, 1, ("kind",))

    def _construct(
        self, kind: type[Any], entry: dict[str, Any], path: str, pixels: int, taken: Sequence[str]
    ) -> Any:
        """Call `kind` with the settings in `entry`, from which the keys `taken` are gone."""
        parameters = inspect.signature(kind).parameters
        hints = typing.get_type_hints(kind, include_extras=True)
        _check_keys(entry, [*(key for key in parameters if key not in self.given), *taken], path)
        values = {key: self.given[key] for key in parameters if key in self.given}
        for key, value in entry.items():
            if value is not None:
                values[key] = _value(value, hints.get(key, Any), f"{path}.{key}", pixels)
        for key, parameter in parameters.items():
            if values.get(key) is None and parameter.default is parameter.empty:
                raise InputError(f"{path} needs a value for {key}")
        lower, upper = entry.get("lower"), entry.get("upper")
        if isinstance(lower, int | float) and isinstance(upper, int | float):
            check_order(lower, upper, path)
        try:
            return kind(**values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _look_up(base: type[Any], noun: str, name: object, path: str) -> type[Any]:
    known = kinds(base)
    if not isinstance(name, str) or name.lower() not in known:
        raise InputError(f"{path}: {unknown(noun, name, known)}")
    return known[name.lower()]


def _check_keys(entry: Mapping[str, Any], known: Sequence[str], path: str) -> None:
    for key in entry:
        if key == "class":
            raise InputError(f"{path}: only an entry at the top of the tree takes a class")
        if key not in known:
            raise InputError(f"{path}: {unknown('key', key, known)}")


def _value(value: Any, hint: Any, path: str, pixels: int) -> Any:
    """`value` as the type `hint`. A fraction becomes a whole number of pixels."""
    options = typing.get_args(hint) or (hint,)
    if isinstance(value, str) and (int in options or float in options):
        with suppress(ValueError):
            value = float(value)
    if hint == sets.Pixels:
        if type(value) not in (int, float) or not 0 <= value <= 1:
            raise InputError(
                f"{path} must be a fraction of the study area, from 0 to 1, not {value!r}"
            )
        return round(value * pixels)
    if hint is Any or type(value) in options or (type(value) is int and float in options):
        return value
    if type(value) is float and int in options and value.is_integer():
        return int(value)
    if isinstance(value, list) and tuple[int, ...] in options and {*map(type, value)} == {int}:
        return tuple(value)
    if isinstance(value, list | tuple) and Tensor in options:
        try:
            return torch.tensor(value, dtype=torch.float64)
        except (TypeError, ValueError):
            raise InputError(f"{path} must be an array of numbers, not {value!r}") from None
    wanted = next((_TYPE_NAMES[option] for option in options if option in _TYPE_NAMES), "a list")
    raise InputError(f"{path} must be {wanted}, not {value!r}")
