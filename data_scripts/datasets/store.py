"""Where data sets lie on this machine, and the two ways of putting one in the cache folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from pdseg.core.errors import InputError, PdsegError
from pdseg.data_scripts.datasets.dataset import DataSet, fingerprint
from pdseg.data_scripts.datasets.download import Progress, fetch
from pdseg.data_scripts.datasets.gather import checksum
from pdseg.data_scripts.outputs.atomic import commit
from pdseg.data_scripts.reading import UnreadableError, listed


def cache_folder() -> Path:
    return Path(os.environ.get("PDSEG_CACHE") or platformdirs.user_cache_dir("pdseg")).expanduser()


def locate(dataset: DataSet) -> Path | None:
    """The first folder that has all of the files: in the package, PDSEG_DATA or the cache."""
    if dataset.embedded:
        return Path(__file__).parents[1] / dataset.folder
    own = os.environ.get("PDSEG_DATA")
    for root in [Path(own).expanduser(), cache_folder()] if own else [cache_folder()]:
        folder = root / dataset.folder
        if all(os.path.isfile(folder / name) for name in dataset.files):  # noqa: PTH113
            return folder
    return None


def download(dataset: DataSet, progress: Progress | None = None) -> Path:
    """Download the files into the cache folder, if they match their checksums and load."""
    with _staging(dataset) as stage:
        if dataset.origins[0].endswith("/"):
            for name in dataset.files:
                fetch(dataset.origins[0] + name, stage / name, progress)
        else:
            archives = [stage / origin.rpartition("/")[2] for origin in dataset.origins]
            for origin, archive in zip(dataset.origins, archives, strict=True):
                fetch(origin, archive, progress)
            dataset.gather(dataset.files, archives, stage)
        if altered := _altered(dataset, stage):
            raise InputError(f"the checksum of {', '.join(altered)} is not the published one")
        found = fingerprint(dataset.read(stage))
        if not all(dataset.files.values()) and dataset.pixels not in (None, found):
            raise InputError("its files are not the published data")
    return cache_folder() / dataset.folder


def add(dataset: DataSet, sources: Sequence[Path]) -> Path:
    """Copy the files out of `sources` into the cache folder, if they load as the right scene."""
    with _staging(dataset) as stage:
        places = dataset.gather(dataset.files, sources, stage)
        try:
            found = fingerprint(dataset.read(stage))
        except UnreadableError as error:
            # The file that would not load may be sound, and its header or its twin be wrong.
            altered = _altered(dataset, stage)
            name = error.path.absolute().relative_to(stage.absolute()).as_posix()
            if altered and name not in altered:
                raise _not_published([places[each] for each in altered]) from error
            raise InputError(f"{places[name]}: {error.cause}") from error
        if dataset.pixels not in (None, found) and (
            (altered := _altered(dataset, stage)) or not all(dataset.files.values())
        ):
            raise _not_published([places[name] for name in altered] or sources)
    return cache_folder() / dataset.folder


def _not_published(places: Sequence[str | Path]) -> InputError:
    return InputError(f"{listed(places)}: not the published data")


def _altered(dataset: DataSet, folder: Path) -> list[str]:
    return [
        name
        for name, pinned in dataset.files.items()
        if pinned and checksum(folder / name) != pinned
    ]


@contextmanager
def _staging(dataset: DataSet) -> Iterator[Path]:
    """A temporary folder, whose data-set files move into the cache if the block succeeds."""
    cache = cache_folder()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache, prefix=".partial-") as temporary:
            stage = Path(temporary)
            try:
                yield stage
            except InputError as error:  # the user never sees this folder
                error.args = (str(error).replace(f"{stage}{os.sep}", ""),)
                raise
            for name in dataset.files:
                (cache / dataset.folder / name).parent.mkdir(parents=True, exist_ok=True)
                commit(stage / name, cache / dataset.folder / name)
    except OSError as error:
        raise PdsegError(
            f"cannot write to {cache} ({error.strerror}); set PDSEG_CACHE to another folder"
        ) from error
