"""Picking files by name out of loose files, folders and zip archives."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from pdseg.core.errors import InputError
from pdseg.data_scripts.datasets.download import copy_limited
from pdseg.data_scripts.reading import listed

ARCHIVES = (".zip", ".whl")


class NotFoundError(InputError):
    """Some of the files are not among the sources."""


@dataclass(frozen=True)
class _Candidate:
    place: str
    """Its path, or its archive's path and its own within that."""
    open: Callable[[], IO[bytes]]


def gather(
    files: Mapping[str, str | None],
    sources: Sequence[Path],
    folder: Path,
    renamed: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Copy the named files, in any letter case, into `folder`, and say where each was found.

    `files` gives each name's checksum, which decides between namesakes. No other file is read,
    and no path in an archive decides where anything is written.

    A name such as `images/a.png` stands for an `a` with any suffix in a folder `images`. `renamed`
    gives our names of such folders and stems by the origin's, in lower case.
    """

    def keys(place: str) -> tuple[str, str]:
        path = PurePosixPath(place.replace("\\", "/").lower())
        parts = ((renamed or {}).get(part, part) for part in (path.parent.name, path.stem))
        return path.name, "/".join(parts)

    with ExitStack() as archives:
        found: dict[str, list[_Candidate]] = {name: [] for name in files}
        wanted = {keys(name)["/" in name]: found[name] for name in files}
        for source in sources:
            for candidate in _candidates(source, archives):
                for key in keys(candidate.place):
                    wanted.get(key, []).append(candidate)
        if missing := [name for name in files if not found[name]]:
            raise NotFoundError(f"no {listed(missing)} in {', '.join(map(str, sources))}")
        return {
            name: _copy_one(found[name], pinned, folder / name) for name, pinned in files.items()
        }


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _candidates(source: Path, archives: ExitStack) -> Iterator[_Candidate]:
    try:
        if not source.exists():
            raise InputError(f"{source} does not exist")
        if source.is_file() and source.suffix.lower() in ARCHIVES:
            archive = archives.enter_context(zipfile.ZipFile(source))
            for member in archive.infolist():
                yield _Candidate(f"{source}/{member.filename}", partial(archive.open, member))
            return
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file():
                yield _Candidate(str(path), partial(io.FileIO, path))
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a whole zip archive") from error
    except OSError as error:
        raise InputError(f"cannot read {source} ({error.strerror})") from error


def _copy_one(namesakes: list[_Candidate], pinned: str | None, path: Path) -> str:
    places = {}
    path.parent.mkdir(exist_ok=True)
    for candidate in namesakes:
        try:
            with candidate.open() as stream:
                copy_limited(stream, path)
        except InputError:
            raise
        except Exception as error:  # each of zip's compressions has its own errors
            cause = getattr(error, "strerror", None) or "it is damaged or encrypted"
            raise InputError(f"cannot copy {candidate.place} ({cause})") from error
        if (sha := checksum(path)) == pinned:
            return candidate.place
        places[sha] = candidate.place
    if len(places) > 1:
        raise InputError(f"{' and '.join(places.values())} differ, so give only one")
    return candidate.place
