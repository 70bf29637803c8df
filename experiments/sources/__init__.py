"""Where a run's data comes from: the catalogue, or a module of this package."""

from dataclasses import dataclass

from pdseg.core.errors import InputError
from pdseg.data_scripts.scene import Collection, Scene


@dataclass(frozen=True)
class Source:
    """Loaded data. It is pickled for the workers of a sweep."""

    data: Scene | Collection
    title: str
    credit: str = ""
    simulated: bool = False

    def scene(self) -> Scene:
        if isinstance(self.data, Collection):
            raise InputError(
                f"this experiment takes one scene, and the data set has {len(self.data)}; "
                f"choose one, as dataset.item={self.data.names[0]}"
            )
        return self.data

    def collection(self) -> Collection:
        if not isinstance(self.data, Collection):
            raise InputError("this experiment takes many images, and the data set is one scene")
        return self.data
