"""Writing a file so that a reader finds the old one or the new one, never a part of either."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_PARTIAL = "partial"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move it onto `path` if the block succeeds.

    The temporary path has the same suffix, for writers that choose their format by it. It does
    not exist yet, so the file gets the permissions that a direct write would have given it.
    """
    path = Path(path)
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial{path.suffix}")
    try:
        yield temporary
        commit(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def commit(finished: Path, path: Path) -> None:
    """Flush a finished file to the disk and rename it to `path`, on the same file system."""
    with finished.open("rb+") as file:
        os.fsync(file.fileno())
    finished.replace(path)


@contextmanager
def atomic_files(path: Path, sidecars: Iterable[Path]) -> Iterator[Path]:
    """As `atomic_write`, for a writer that may put files of the same stem beside its own.

    Those are moved into place first and `path` last, so `path` never stands beside another
    version's sidecars. Of the earlier `sidecars`, none is left.
    """
    stem = path.name.partition(".")[0]
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        temporary = Path(folder, _PARTIAL + path.name.removeprefix(stem))
        yield temporary
        written = [file for file in Path(folder).iterdir() if file != temporary]
        stale = [file for file in sidecars if file.exists()]
        if written or stale:
            for file in (path, *stale):
                file.unlink(missing_ok=True)
        for file in written:
            commit(file, path.with_name(stem + file.name.removeprefix(_PARTIAL)))
        commit(temporary, path)
