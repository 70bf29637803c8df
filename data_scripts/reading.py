"""What every reader of files shares: its errors, its paths and the wording of its messages."""

import importlib
import os
import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pdseg.core.errors import InputError, one_line

StrPath = str | os.PathLike[str]


class UnreadableError(InputError):
    """A file that does not hold what it should."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.path = path
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.cause)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise UnreadableError(path, "no permission to read it") from error
    except UnicodeDecodeError as error:
        raise UnreadableError(path, "not UTF-8 text; save it with that encoding") from error
    except Exception as error:  # each library has its own many ways of failing
        text = f"no {error}" if isinstance(error, KeyError) else str(error.__cause__ or error)
        for spelling in (path.absolute(), path):
            text = text.replace(str(spelling), path.name)
        raise UnreadableError(path, f"not a whole {kind} file ({one_line(text, 200)})") from error


def split_part(source: StrPath) -> tuple[Path, str | None]:
    """`cube.mat:T1` as the file and the name of an array or a layer in it."""
    text = os.fspath(source)
    try:
        if not Path(text).exists():
            for at, character in enumerate(text):
                if character == ":" and Path(text[:at]).is_file():
                    return Path(text[:at]), text[at + 1 :]
    except OSError as error:  # such as a folder that may not be entered
        raise UnreadableError(Path(text), str(error.strerror).lower()) from error
    return Path(text), None


def check_file(path: Path) -> None:
    if not path.is_file():
        raise UnreadableError(path, "is a folder, not a file" if path.is_dir() else "no such file")


def suffix_of(path: Path) -> str:
    """The suffix in lower case, with both parts of `.nii.gz`."""
    return "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()


def formats_in(package: str) -> list[Any]:
    """The FORMAT of each module of a package, so that a new format is one new file."""
    folders = importlib.import_module(package).__path__
    names = [f"{package}.{module.name}" for module in pkgutil.iter_modules(folders)]
    return [importlib.import_module(name).FORMAT for name in names]


def size_text(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def pixel_text(pixel: Iterable[object]) -> str:
    """Indices along (z,) y, x as `x=40, y=5`."""
    return ", ".join(f"{axis}={at}" for axis, at in zip("xyz", [*pixel][::-1], strict=False))


def listed(names: Sequence[object], most: int = 6) -> str:
    """The first few names, and the number of the others.

    >>> listed(range(9), 3)
    '0, 1, 2 and 6 more'
    """
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(map(one_line, names[:most])) or "none") + more
