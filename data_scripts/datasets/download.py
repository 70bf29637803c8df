"""Fetching one file over HTTP."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

from pdseg.core.errors import InputError, one_line

Progress = Callable[[str, int, int | None], None]
"""Told a file's name, its bytes so far, and its size if the server gave one."""

MAX_BYTES = 2**30
"""The largest file that is downloaded, unpacked or copied."""

TIMEOUT = 30
"""Seconds of silence after which a download fails."""


def fetch(url: str, path: Path, progress: Progress | None = None) -> None:
    """Download `url` to `path`, which may hold a part of it if this raises."""
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=TIMEOUT) as response:
            total = response.length

            def report(done: int) -> None:
                if progress:
                    progress(path.name, done, total)

            size = copy_limited(response, path, report)
    except (OSError, HTTPException) as error:
        cause = one_line(getattr(error, "reason", error))
        status = f"HTTP {error.code} " if hasattr(error, "code") else ""
        raise InputError(f"{path.name} did not arrive ({status}{cause})") from error
    if total is not None and size != total:
        raise InputError(f"{path.name} was cut short at {size:,} of {total:,} bytes")


def copy_limited(
    stream: IO[bytes], path: Path, report: Callable[[int], None] = lambda done: None
) -> int:
    """Write at most MAX_BYTES of `stream` to `path`, and return how many there were."""
    done = 0
    report(done)
    with path.open("wb") as file:
        while chunk := stream.read(2**16):
            done += len(chunk)
            if done > MAX_BYTES:
                raise InputError(f"{path.name} is larger than the limit of {MAX_BYTES:,} bytes")
            file.write(chunk)
            report(done)
    return done
