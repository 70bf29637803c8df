"""What the catalogue knows about a data set."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pdseg.data_scripts.datasets.gather import gather
from pdseg.data_scripts.scene import Collection, Scene

EMBEDDED = "embedded"

Gather = Callable[[Mapping[str, str | None], Sequence[Path], Path], dict[str, str]]


@dataclass(frozen=True)
class DataSet:
    """The description of a scene or of many, the files and how to read them."""

    title: str
    credit: str
    folder: str
    """Where its files lie, below PDSEG_DATA or the cache folder."""
    files: Mapping[str, str | None]
    """Each file's name and SHA-256, where that is pinned."""
    reader: Callable[..., Scene | Collection]
    """Makes the data from the files' paths, in the order of `files`."""
    origins: tuple[str, ...] = ()
    """The addresses of zip archives that hold the files or, ending in "/", of their folder."""
    gather: Gather = gather
    """Picks the files out of what was downloaded or given."""
    pixels: str | None = None
    """The published data's `fingerprint`, which tells a re-saved file from a wrong one."""
    simulated: bool = False

    @property
    def embedded(self) -> bool:
        """Whether it comes with the package."""
        return self.folder == EMBEDDED

    def read(self, folder: Path) -> Scene | Collection:
        return self.reader(*(folder / name for name in self.files))


def fingerprint(data: Scene | Collection) -> str:
    """A scene's digest, or a hash of a collection's truth and boxes, for which all of it is read.

    The pixels of photos are left out, since those of a JPEG depend on its decoder.
    """
    if isinstance(data, Scene):
        return data.digest()
    sha = hashlib.sha256()
    for scene in data:
        sha.update(f"{scene.name}{scene.box}{scene.truth.shape}".encode() + scene.truth.tobytes())
    return sha.hexdigest()[:16]
