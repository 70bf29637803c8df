"""Many images with their masks, paired by name and read one at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pdseg.data_scripts.reading import UnreadableError, reading
from pdseg.data_scripts.scene import Collection, Scene


@dataclass(frozen=True)
class File:
    """A file on this machine or, with `content`, one that has travelled."""

    path: Path
    content: bytes | None = field(default=None, repr=False)

    def read_bytes(self) -> bytes:
        with reading(self.path, "image"):
            return self.path.read_bytes() if self.content is None else self.content

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.content is None:
            yield self.path
            return
        with TemporaryDirectory(prefix="pdseg-") as folder:
            (copy := Path(folder) / self.path.name).write_bytes(self.content)
            try:
                yield copy
            except UnreadableError as error:
                raise UnreadableError(self.path, error.cause) from error


@dataclass(frozen=True)
class Pair:
    name: str
    image: File
    mask: File

    @classmethod
    def of(cls, image: Path, mask: Path) -> "Pair":
        return cls(image.stem, File(image.absolute()), File(mask.absolute()))


Decode = Callable[[str, Path, Path], Scene]
"""Makes a scene from a pair's name, image and mask. It must be picklable."""


@dataclass(frozen=True, eq=False)
class Pairs(Collection):
    """Its pickle holds paths, or after `carried` the encoded files. A slice is again a Pairs."""

    pairs: Sequence[Pair] = field(repr=False)
    decode: Decode
    training: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", [pair.name for pair in self.pairs])

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Pairs(self.pairs[index], self.decode)
        pair = self.pairs[index]
        with pair.image.on_disk() as image, pair.mask.on_disk() as mask:
            return self.decode(pair.name, image, mask)

    def carried(self) -> "Pairs":
        return self._carried

    def digest(self) -> str:
        return self._digest

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_carried"}

    @cached_property
    def _carried(self) -> "Pairs":
        pairs = [
            Pair(pair.name, *(File(f.path, f.read_bytes()) for f in (pair.image, pair.mask)))
            for pair in self.pairs
        ]
        return replace(self, pairs=pairs)

    @cached_property
    def _digest(self) -> str:
        sha = hashlib.sha256()
        for pair in self.pairs:
            sha.update(pair.name.encode(errors="surrogateescape"))
            sha.update(pair.image.read_bytes() + pair.mask.read_bytes())
        return sha.hexdigest()[:16]
