"""Checks settings against a model or a constructor, and words the first fault in one line."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ValidationError, create_model

from pdseg.core.errors import InputError, unknown
from pdseg.experiments.config.schema import Section

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], values: Mapping[str, Any], path: str = "") -> M:
    """`values` as a `model`. `path` is their place in the config."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    *parents, last = [str(part) for part in fault["loc"]] or [""]
    prefix = "".join(f"{part}." for part in (path, *parents) if part)
    if fault["type"] == "extra_forbidden":
        section: Any = model
        for parent in parents:
            section = section.model_fields[parent].annotation
        raise unknown("key", prefix + last, [prefix + key for key in section.model_fields])
    if fault["type"] == "missing":
        raise InputError(f"{prefix}{last} needs a value")
    if fault["type"] == "value_error":
        raise InputError(f"{prefix}{last}: {fault['ctx']['error']}")
    remedy = fault["msg"].replace("Input should", "it should")
    raise InputError(f"{prefix}{last} is {fault['input']!r}; {remedy}")


def settings_of(
    kind: Callable[..., Any], values: Mapping[str, Any], path: str, given: Collection[str] = ()
) -> dict[str, Any]:
    """`values` checked against the signature of `kind`, with its defaults filled in.

    The parameters named in `given` come from the data, not from the config.
    """
    model = _model_of(kind, path, frozenset(given))
    return validated(model, values, path).model_dump(mode="json")


@cache
def _model_of(kind: Callable[..., Any], name: str, given: frozenset[str]) -> type[Section]:
    hints = get_type_hints(kind.__init__ if isinstance(kind, type) else kind)  # type: ignore[misc]
    fields: dict[str, Any] = {
        key: (hints[key], ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in inspect.signature(kind).parameters.items()
        if key not in given
    }
    return create_model(name, __base__=Section, **fields)
