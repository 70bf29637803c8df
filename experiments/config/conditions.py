"""The entries of a config's `when`: settings that go with a choice of files."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from omegaconf import OmegaConf

from pdseg.core.errors import InputError, unknown
from pdseg.experiments.config.groups import GROUPS
from pdseg.experiments.config.schema import leaves


def apply_conditions(
    values: Any, users: Sequence[dict[str, Any]], chosen: Mapping[str, str], typed: Collection[str]
) -> None:
    """What the `users` files say outranks the entries of `when` that they inherit."""
    when = values.pop("when", None) or {}
    if not isinstance(when, Mapping):
        raise InputError("when must map conditions to changes, as {preset=smoke: {steps: 5}}")
    theirs = [key for key in when if any(key in (file.get("when") or ()) for file in users)]
    stated = [
        (key, value)
        for file in users
        for key, value in leaves(file)
        if OmegaConf.select(values, key, default=...) == value and value != {}
    ]
    _merge(values, {key: when[key] for key in when if key not in theirs}, chosen, typed)
    for key, value in stated:
        OmegaConf.update(values, key, value, force_add=True)
    _merge(values, {key: when[key] for key in theirs}, chosen, typed)


def _merge(
    values: Any, when: Mapping[str, Any], chosen: Mapping[str, str], typed: Collection[str]
) -> None:
    """Merge, in their order, the entries of `when` whose conditions all hold.

    A key is like `preset=default,smoke network=resnet`. A component with a name replaces the
    one before it, unless the user `typed` a choice of that group.
    """
    for conditions, changes in when.items():
        pairs = [condition.partition("=")[::2] for condition in str(conditions).split()]
        for group, _ in pairs:
            if group not in GROUPS:
                raise InputError(f"when.{conditions}: {unknown('group', group, GROUPS)}")
        if not OmegaConf.is_dict(changes):
            raise InputError(f"when.{conditions} must hold keys and their values")
        if all(chosen.get(group) in names.split(",") for group, names in pairs):
            for key, value in changes.items():
                named = OmegaConf.is_dict(value) and "name" in value
                if not (named and key in typed):
                    OmegaConf.update(values, key, value, merge=not named, force_add=True)
