"""From a config's `dataset` to its data."""

from dataclasses import replace

from pdseg.core.errors import InputError, unknown
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.datasets.download import Progress
from pdseg.data_scripts.scene import Collection
from pdseg.experiments.config.components import construct
from pdseg.experiments.config.schema import Component
from pdseg.experiments.sources import Source


def load_source(dataset: Component, progress: Progress | None = None) -> Source:
    """`dataset` is that of a config that `components.completed` returned."""
    name, item = dataset["name"], dataset.get("item")
    if name in catalogue.CATALOGUE:
        entry = catalogue.entry(name)
        source = Source(catalogue.load(name, progress), entry.title, entry.credit, entry.simulated)
    else:
        source = construct("dataset", {**dataset, "item": None})
    if item is None:
        return source
    if not isinstance(data := source.data, Collection):
        raise InputError(f"{name} is one scene, so it takes no dataset.item")
    if item not in data.names:
        raise unknown("dataset.item", item, data.names)
    return replace(source, data=data[data.names.index(item)], title=f"{source.title}: {item}")
