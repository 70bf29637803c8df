"""An object together with the files that it refers to, for a machine that has none of them."""

import io
import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Parcel:
    pickled: bytes
    files: dict[str, bytes]
    """By their absolute paths, without the root."""

    def open(self, folder: Path) -> Any:
        """The object, with each of its paths leading to a copy below `folder`."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> Path:
                return folder / name

        return Unpickler(io.BytesIO(self.pickled)).load()


def wrap(thing: object) -> Parcel:
    """`thing`, and the file or the whole folder of each `Path` in it."""
    files: dict[str, bytes] = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, path: object) -> str | None:
            if not isinstance(path, Path):
                return None
            for each in (path, *path.rglob("*")):
                if each.is_file() and _name(each) not in files:
                    files[_name(each)] = each.read_bytes()
            return _name(path)

    content = io.BytesIO()
    Pickler(content, pickle.HIGHEST_PROTOCOL).dump(thing)
    return Parcel(content.getvalue(), files)


def _name(path: Path) -> str:
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (resolving would rename a linked file)
    return whole.relative_to(whole.anchor).as_posix()
