"""Where the maps go, checked before any work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pdseg.core.errors import InputError
from pdseg.data_scripts.grid import Grid, Window
from pdseg.data_scripts.outputs.checks import Kind, check_output
from pdseg.data_scripts.reading import suffix_of
from pdseg.experiments.segment.images import Image, is_folder
from pdseg.experiments.segment.tiles import check_memory

Sink = Callable[[Window, NDArray[np.uint8], NDArray[np.float32]], None]


@dataclass(frozen=True)
class Outputs:
    mask: Path | None = None
    probabilities: Path | None = None
    polygons: Path | None = None
    force: bool = False
    """Whether files that exist may be replaced."""
    copies: Sequence[Path] = ()
    """Of the mask."""
    sink: Sink | None = None
    """Given each tile's class numbers and probabilities, to keep them in memory."""

    def named(self) -> dict[Kind, Path]:
        paths: dict[Kind, Path | None] = {
            "mask": self.mask,
            "probabilities": self.probabilities,
            "polygons": self.polygons,
        }
        return {kind: path for kind, path in paths.items() if path is not None}

    def of(self, image: Image) -> "Outputs":
        """Where these are folders: the files in them for one image."""
        grid = image.grid
        nifti = suffix_of(image.stack.layers[0].path).startswith(".nii")
        array = ".nii.gz" if nifti else ".tif" if grid.transform or grid.ndim == 3 else None
        return Outputs(
            self.mask and self.mask / (image.name + (array or ".png")),
            self.probabilities
            and self.probabilities / f"{image.name}_probabilities{array or '.h5'}",
            self.polygons and self.polygons / f"{image.name}.geojson",
            self.force,
        )

    def check(self, grid: Grid, classes: int, inputs: Sequence[str | Path]) -> None:
        named = self.named()
        for kind, path in named.items():
            others = [*(other for key, other in named.items() if key != kind), *self.copies]
            check_output(
                path, grid, kind, classes=classes, inputs=inputs, others=others, force=self.force
            )
        if self.polygons:
            remedy = "leave out --polygons, and trace the mask in a GIS"
            check_memory(f"{self.polygons}: tracing", grid.shape, 2, remedy)


def is_many(inputs: Sequence[str], outputs: Outputs) -> bool:
    """Whether the inputs are folders of images, so that the outputs must be folders too."""
    many = is_folder(inputs)
    for path in outputs.named().values() if many else ():
        if path.suffix and not path.is_dir():
            raise InputError(
                f"cannot write {path}: a folder of images needs a folder for its masks; "
                "if they are the layers of one scene, list the files"
            )
    return many


def targets_of(
    images: Sequence[Image],
    outputs: Outputs,
    many: bool,
    classes: int,
    sources: Sequence[str | Path],
) -> list[Outputs]:
    """Each image's outputs, checked."""
    if not many:
        outputs.check(images[0].grid, classes, sources)
        return [outputs]
    read = {Path(source).resolve() for source in sources}
    for path in outputs.named().values():
        if path.resolve() in read:
            raise InputError(f"cannot write to {path}: it holds the inputs; choose another folder")
    targets = [outputs.of(image) for image in images]
    for image, target in zip(images, targets, strict=True):
        # Only a file that exists can be an input, and searching them all for each would be slow.
        existing = any(path.exists() for path in target.named().values())
        target.check(image.grid, classes, sources if existing else ())
    return targets


@contextmanager
def making_folders(outputs: Outputs, many: bool, run: Path | None = None) -> Iterator[None]:
    """Make the folders that outputs go in, and take them away again if the block refuses."""
    paths = list(outputs.named().values())
    wanted = paths if many else [run] if run and any(path.parent == run for path in paths) else []
    made = []
    try:
        for path in wanted:
            if not path.is_dir():
                try:
                    path.mkdir(parents=path == run)
                except OSError as error:
                    raise InputError(f"cannot make {path}: {error.strerror}") from None
                made.append(path)
        yield
    except BaseException:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise
