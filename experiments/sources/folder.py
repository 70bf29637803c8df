"""A user's folder of images and masks."""

from pathlib import Path

from pdseg.core.errors import InputError
from pdseg.data_scripts.datasets.folder import read_folder
from pdseg.experiments.sources import Source


def folder(path: str | None = None) -> Source:
    if not path:
        raise InputError("give the folder of images and masks, as dataset.path=DIR")
    where = Path(path).expanduser()
    pairs = read_folder(where)
    return Source(pairs, f"{len(pairs)} images of the folder {where.absolute().name}")


COMPONENT = folder
