"""What the catalogue knows about a data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pdseg.data_scripts.scene import Scene


@dataclass(frozen=True)
class DataSet:
    """A scene's description, its files and how to read them."""

    title: str
    credit: str
    folder: str
    """Where its files lie, below PDSEG_DATA or the cache folder."""
    files: Mapping[str, str | None]
    """Each file's name and SHA-256, where that is pinned."""
    reader: Callable[..., Scene]
    """Makes the scene from the files' paths, in the order of `files`."""
    origin: str | None = None
    """The address of a zip archive of the files or, ending in "/", of their folder.

    A data set with no origin is embedded in the package.
    """
    pixels: str | None = None
    """The published scene's `Scene.digest`, which tells a re-saved file from a wrong one."""
    simulated: bool = False

    def read(self, folder: Path) -> Scene:
        return self.reader(*(folder / name for name in self.files))
