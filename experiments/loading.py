"""From a config's `dataset` to its data."""

from pdseg.core.errors import InputError, unknown
from pdseg.data_scripts import catalogue
from pdseg.data_scripts.download import Progress
from pdseg.data_scripts.scene import Collection
from pdseg.experiments.components import construct
from pdseg.experiments.schema import Component
from pdseg.experiments.sources import Source


def load_source(dataset: Component, progress: Progress | None = None) -> Source:
    """`dataset` is that of a config that `components.completed` returned."""
    if (name := dataset["name"]) not in catalogue.CATALOGUE:
        source: Source = construct("dataset", dataset)
        return source
    entry, data = catalogue.entry(name), catalogue.load(name, progress)
    if (item := dataset.get("item")) is None:
        return Source(data, entry.title, entry.credit, entry.simulated)
    if not isinstance(data, Collection):
        raise InputError(f"{name} is one scene, so it takes no dataset.item")
    if item not in data.names:
        raise unknown("dataset.item", item, data.names)
    scene = data[data.names.index(item)]
    return Source(scene, f"{entry.title}: {item}", entry.credit, entry.simulated)
