"""Writing a file so that a reader finds the old one or the new one, never a part of either."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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


def commit(finished: Path, path: Path) -> None:
    """Flush a finished file to the disk and rename it to `path`, on the same file system."""
    with finished.open("rb+") as file:
        os.fsync(file.fileno())
    finished.replace(path)
