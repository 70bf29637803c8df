"""Picking files by name out of loose files, folders and zip archives."""

import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from pdseg.core.errors import InputError
from pdseg.data_scripts.download import copy_limited

ARCHIVES = (".zip", ".whl")


@dataclass(frozen=True)
class _Candidate:
    place: str
    """Its path, or its archive's path and its own within that."""
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return self.place.replace("\\", "/").rpartition("/")[2]


def gather(names: Collection[str], sources: Sequence[Path], folder: Path) -> dict[str, str]:
    """Copy the files called `names`, in any letter case, into `folder`; say where each was.

    Nothing else is read, and no path in an archive decides where anything is written.
    """
    with ExitStack() as archives:
        found: dict[str, list[_Candidate]] = {name.lower(): [] for name in names}
        for source in dict.fromkeys(sources):
            for candidate in _candidates(source, archives):
                found.get(candidate.name.lower(), []).append(candidate)
        if missing := [name for name in names if not found[name.lower()]]:
            raise InputError(f"no {', '.join(missing)} in {', '.join(map(str, sources))}")
        for name in names:
            first, *others = found[name.lower()]
            _copy(first, folder / name)
            for other in others:
                _copy(other, twin := folder / f"{name}.twin")
                if twin.read_bytes() != (folder / name).read_bytes():
                    raise InputError(f"{first.place} and {other.place} differ; give only one")
                twin.unlink()
        return {name: found[name.lower()][0].place for name in names}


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
                yield _Candidate(str(path), partial(path.open, "rb"))
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a whole zip archive") from error
    except OSError as error:
        raise InputError(f"cannot read {source} ({error.strerror})") from error


def _copy(candidate: _Candidate, path: Path) -> None:
    try:
        with candidate.open() as stream:
            copy_limited(stream, path)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, encrypted or oddly compressed"
        raise InputError(f"cannot copy {candidate.place} ({cause})") from error
