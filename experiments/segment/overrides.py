"""How what the user typed after `--set` meets the flags and the recipe."""

from collections.abc import Mapping, Sequence

from pdseg.core.errors import InputError
from pdseg.experiments.config.overrides import parse
from pdseg.experiments.config.schema import Component
from pdseg.experiments.protocols import SIMULATED
from pdseg.experiments.segment.priors import Tree


def joined(tree: Tree, recipe: Tree, overrides: Sequence[str]) -> Tree:
    """The user's priors and the recipe's. Where names meet, only `--set` changes the user's."""
    changed = {key.split(".")[1] for key in keys_of(overrides) if key.startswith("constraints.")}
    result = dict(tree)
    for name, entry in recipe.items():
        if name in tree and name not in changed:
            continue
        if isinstance(entry, dict) and isinstance(tree.get(name), dict):
            result[name] = tree[name] | {k: v for k, v in entry.items() if _is_given(v)}
        elif _is_given(entry):
            result[name] = entry
    return result


def _is_given(entry: object) -> bool:
    """Whether an entry of an experiment's tree needs no simulated user."""
    return entry != SIMULATED and (
        not isinstance(entry, Mapping) or all(map(_is_given, entry.values()))
    )


def keys_of(overrides: Sequence[str]) -> set[str]:
    return {override.key_or_group for override in parse(overrides)}


def typed(simulate: Component, overrides: Sequence[str]) -> Component:
    """The settings under `simulate` that the user gave."""
    keys = keys_of(overrides)
    if any(key == "simulate" or key.partition(".")[0] in ("dataset", "output_dir") for key in keys):
        raise InputError("--set cannot change the data or the run folder; the other flags do")
    return {key: value for key, value in simulate.items() if f"simulate.{key}" in keys}
