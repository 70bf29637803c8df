"""The names that a config can use for features, networks and the parts of training."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from typing import Any, cast

from torch import nn

from pdseg.core.errors import InputError, unknown
from pdseg.core.training import coarse, enforcement, optimizers, schedules
from pdseg.core.training.stage import Stage
from pdseg.data_scripts.catalogue import CATALOGUE
from pdseg.experiments.config.schema import Component, RunConfig
from pdseg.experiments.config.validation import settings_of

PACKAGES = {
    "dataset": "pdseg.experiments.sources",
    "simulate": "pdseg.experiments.protocols",
    "features": "pdseg.core.features",
    "network": "pdseg.core.networks",
    "guess": "pdseg.core.guesses",
    "baseline": "pdseg.experiments.baselines",
}
"""In these groups, a name is that of a module of the package, and stands for its COMPONENT."""

TABLES: dict[str, dict[str, Callable[..., Any]]] = {
    "enforcement": {
        "coarse": coarse.CoarseDistance,
        "distance": enforcement.Distance,
        "log_barrier": enforcement.LogBarrier,
        "size_penalty": enforcement.SizePenalty,
        "sum_of_distances": enforcement.SumOfDistances,
    },
    "schedule": {
        "auto": schedules.Automatic,
        "constant": schedules.Constant,
        "stepped": schedules.Stepped,
    },
    "optimizer": {"adam": optimizers.Adam, "sgd": optimizers.Momentum},
}

_FROM_DATA = {
    "features": {"bands", "dates", "categories", "spacing"},
    "network": {"in_channels", "classes", "dims"},
    "guess": {"seed", "features"},
    "baseline": {"guess"},
    "optimizer": {"parameters"},
}

# What other libraries call the arguments that come from the data.
_ALIASES = {"out_channels": "classes", "num_classes": "classes", "spatial_dims": "dims"}


def completed(config: RunConfig) -> RunConfig:
    """`config` with every component's settings checked and its defaults written out."""
    update: dict[str, Any] = {
        group: complete(group, component)
        for group in (*PACKAGES, *TABLES)
        if (component := getattr(config, group)) is not None
    }
    update["objective"] = {
        name: settings_of(Stage, stage, f"objective.{name}")
        for name, stage in config.objective.items()
        if stage is not None
    }
    return config.model_copy(update=update)


def complete(group: str, component: Component) -> Component:
    if group == "network" and "_target_" in component:
        if not isinstance(component["_target_"], str):
            raise InputError("network._target_ must name a class, as package.module.Class")
        return component
    settings = dict(component)
    name = settings.pop("name", None)
    if group == "dataset":
        return _complete_dataset(name, settings)
    kind = look_up(group, name)
    return {"name": name, **settings_of(kind, settings, group, _FROM_DATA.get(group, ()))}


def _complete_dataset(name: object, settings: Component) -> Component:
    own = {}
    if not (isinstance(name, str) and name in CATALOGUE):
        own, settings = settings, {"item": settings.pop("item", None)}
        if isinstance(path := own.get("path"), str):
            own["path"] = str(Path(path).expanduser().absolute())  # so that it resumes anywhere
        own = settings_of(look_up("dataset", name), own, "dataset")
    item = settings_of(_any_dataset, settings, "dataset")["item"]
    return {"name": name, **own} | ({} if item is None else {"item": str(item)})


def _any_dataset(item: str | int | None = None) -> None:
    """The settings that every data set has. `item` picks one scene of many."""


def look_up(group: str, name: object) -> Callable[..., Any]:
    """What a name stands for. Only pdseg's own modules are ever imported."""
    if group in TABLES:
        if not isinstance(name, str) or name not in TABLES[group]:
            raise unknown(f"{group}.name", name, TABLES[group])
        return TABLES[group][name]
    package = import_module(PACKAGES[group])
    names = [module.name for module in iter_modules(package.__path__)]

    def component(name: object) -> Any:
        return getattr(import_module(f"{package.__name__}.{name}"), "COMPONENT", None)

    if name in names and (kind := component(name)):
        return cast(Callable[..., Any], kind)
    known = [*filter(component, names), *(CATALOGUE if group == "dataset" else ())]
    raise unknown(f"{group}.name", name, known)


def construct(group: str, component: Component, **given: Any) -> Any:
    """The object that a name stands for. It gets those of the `given` arguments that it takes."""
    settings = complete(group, component)
    kind = look_up(group, settings.pop("name"))
    taken = inspect.signature(kind).parameters
    with blaming(group):
        return kind(**{key: value for key, value in given.items() if key in taken}, **settings)


def import_network(target: str) -> type[nn.Module]:
    """The class that `network._target_` names. Importing it runs its module."""
    try:
        kind = resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import network._target_ {target!r} ({error}); "
            "install its package, or put its folder on PYTHONPATH"
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"network._target_ {target!r} is not a torch.nn.Module class")
    return kind


def construct_own(kind: type[nn.Module], component: Component, **given: int) -> nn.Module:
    """A user's network. It gets those of the `given` arguments that its constructor names."""
    parameters = inspect.signature(kind).parameters
    arguments: dict[str, Any] = {
        name: given[key] for name in parameters if (key := _ALIASES.get(name, name)) in given
    }
    arguments |= {key: value for key, value in component.items() if key != "_target_"}
    try:
        return kind(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot build network {kind.__name__}: {error}") from None


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Say where in the config an error comes from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
