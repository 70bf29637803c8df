"""A real user: the points and boxes of `dataset=files`, and the config's priors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import torch

from pdseg.core.checks import check_at_least
from pdseg.core.errors import InputError
from pdseg.core.imaging import colours
from pdseg.core.imaging.missing import is_whole, zeroed
from pdseg.core.imaging.resizing import resized, scaled_down
from pdseg.core.problem import UNLABELLED, Lazy, Sample, extent, some
from pdseg.data_scripts.grid import Grid, Window, shape_of
from pdseg.data_scripts.layers import Values
from pdseg.data_scripts.rasters.base import Mask
from pdseg.data_scripts.reading import UnreadableError, listed, size_text
from pdseg.data_scripts.scene import Scene
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Case, Job, sample_of
from pdseg.experiments.segment.images import Image
from pdseg.experiments.segment.lattice import Draw, Lattice, frame
from pdseg.experiments.segment.marks import Marks, in_boxes
from pdseg.experiments.segment.priors import is_area, name_of, spatial
from pdseg.experiments.sources import Source
from pdseg.experiments.sources.files import Files

KEPT = 2**26  # values of a folder's images that are kept once they have been read


@dataclass(frozen=True)
class User:
    """Of a folder, the images with marks train, and each must meet the priors."""

    lower: float = 0.15
    """The least share of its boxes that a class fills, unless a prior bounds its area."""
    upper: float = 0.85
    box_area: Literal["area", "sum"] = "area"
    """The kind of set that holds those bounds."""
    most_pixels: int | None = None
    """A larger image is trained on through a uniform sample of half as many pixels."""
    longest: int | None = None
    """For features that shrink a photo anyway: the longest side of the copy that is trained on."""

    def __post_init__(self) -> None:
        if not 0 <= self.lower <= self.upper <= 1:
            raise InputError(f"lower is {self.lower} and upper {self.upper}; give shares, in order")
        if self.most_pixels is not None:
            check_at_least(1000, most_pixels=self.most_pixels)
        if self.longest is not None:
            check_at_least(16, longest=self.longest)

    def __call__(self, source: Source, config: RunConfig) -> Job:
        if not isinstance(files := source.data, Files):
            raise InputError("simulate=user takes the annotations of dataset=files")
        pairs = [pair for pair in zip(files.images, files.marked.marks, strict=True) if pair[1]]
        pairs = pairs or list(zip(files.images, files.marked.marks, strict=True))
        first = self._case(files, *pairs[0], config)
        fitting = _fitting(files, pairs[0][0], first.sample)
        story = _story(files, len(pairs))
        if (places := first.scene.places) is not None:
            how = "a uniform sample" if first.sample.drawn else "a smaller copy"
            story += f" The pictures and figures here are of what it was trained on: {how}"
            story += f" of {size_text(places.shape[-2::-1])} pixels."
        if len(pairs) == 1:
            return Job([first.sample], [first], story, fitting=fitting)

        @lru_cache(min(8, KEPT // first.sample.image.numel()))  # the curves ask for the same few
        def case(place: int) -> Case:
            return self._case(files, *pairs[place], config) if place else first

        problem = Lazy(len(pairs), lambda place: case(place).sample)
        return Job(problem, some(Lazy(len(pairs), case), 3), story, fitting=fitting)

    def _case(self, files: Files, image: Image, marks: Marks, config: RunConfig) -> Case:
        """An image as it is trained on."""
        boxes: Mapping[int, Sequence[Window] | torch.Tensor] = marks.boxes
        draw, places, tree = None, None, dict(config.constraints)
        if self.most_pixels is not None and image.grid.size > self.most_pixels:
            _check_sampled(image, config)
            draw = Draw(image, marks, self.most_pixels // 2, config.seed)
            values, valid, inside = draw.read()
            labels, places = draw.labels, draw.places
            boxes = {k: torch.from_numpy(in_boxes(places, each)) for k, each in marks.boxes.items()}
        else:
            lattice = self._lattice(image.grid, marks)
            values, valid, inside = image.read()
            labels, held = (
                np.full(lattice.shape, UNLABELLED),
                in_boxes(marks.pixels, [lattice.window]),
            )
            labels.flat[lattice.cells(marks.pixels[held])] = marks.labels[held]
            if lattice.shape != image.grid.shape:
                whole, framed = (int(np.count_nonzero(x)) for x in (inside, inside[lattice.window]))
                tree = _scaled(tree, whole / max(framed, 1))
                values, valid, inside = _averaged(lattice, values, valid, inside, config)
                places = lattice.places(0.5)
                boxes = {k: [*map(lattice.box, each)] for k, each in marks.boxes.items()}
        if not inside.any():
            raise UnreadableError(image.stack.layers[0].path, "has no data in the study area")
        scene = replace(files.scene(image, values, valid), places=places)
        if absent := files.marked.boxed - set(boxes):  # from this image of a folder
            boxes = {**boxes, **{index: [] for index in absent}}
        sample = self._sample(
            scene, torch.from_numpy(labels), torch.from_numpy(inside), boxes, tree
        )
        if len(files) > 1:
            image.stack.close()
        return Case(scene, replace(sample, drawn=draw))

    def _lattice(self, grid: Grid, marks: Marks) -> Lattice:
        if self.longest is None:
            return Lattice(grid.window(), grid.shape)
        window = frame([box for boxes in marks.boxes.values() for box in boxes], grid)
        sides = shape_of(window)
        return Lattice(window, tuple(scaled_down(sides, self.longest / max(sides))))

    def _sample(
        self,
        scene: Scene,
        labels: torch.Tensor,
        inside: torch.Tensor,
        boxes: Mapping[int, Sequence[Window] | torch.Tensor],
        tree: dict[str, Any],
    ) -> Sample:
        bounded = set()
        if boxes:
            sizes = {name: entry for name, entry in tree.items() if not spatial({name: entry})}
            priors = sample_of(scene, labels, sizes, inside).priors
            bounded = {k for k, prior in priors.items() if extent(prior) != (0, math.inf)}
        for index, given in boxes.items():
            allowed, entry = _limit(given, inside.shape)
            share = int((allowed & inside).sum()) / int(inside.sum())
            if len(given) and not share:
                raise InputError(
                    f"{scene.name}: the box around “{scene.class_names[index]}” holds none of the "
                    "pixels that are trained on; see that it lies --within the study area"
                )
            labels[(labels == index) & ~allowed] = UNLABELLED  # an outline that just passes it
            tree[name_of("box", index)] = entry | {"class": index}
            if index not in bounded:
                # Boxes of several classes may lie on each other, and must all find room.
                least = self.lower * share / len(boxes)
                marked = int(((labels == index) & inside).sum()) / int(inside.sum())
                ends = {"lower": least, "upper": max(self.upper * share, marked)}
                tree[name_of("box_area", index)] = {"set": self.box_area, "class": index, **ends}
        return sample_of(scene, labels, tree, inside)


def _fitting(files: Files, image: Image, sample: Sample) -> list[Sample]:
    """If the sample's pixels are drawn, windows at full size for the features' statistics."""
    if not isinstance(sample.drawn, Draw):
        return []
    windows = sample.drawn.windows(sample.study_area.numpy())
    return [sample_of(files.scene(image, *image.read(window)[:2])) for window in windows]


def _averaged(
    lattice: Lattice, values: Values, valid: Mask, inside: Mask, config: RunConfig
) -> tuple[Values, Mask, Mask]:
    """The same for the cells of a lattice."""
    picture = torch.from_numpy(values[:, *lattice.window])
    held, wanted = (torch.from_numpy(mask[lattice.window]) for mask in (valid, inside))
    if config.features.get("mend"):  # a dropped line would be smeared, and then not be found
        picture = zeroed(colours.mended(picture), held)
    share, part = (
        torch.ones(lattice.shape) if is_whole(mask) else resized(mask, lattice.shape)
        for mask in (held, wanted)
    )
    means = resized(picture, lattice.shape) / share.clamp(min=1e-9)
    return means.numpy(), share.numpy() > 0, part.numpy() > 0


def _scaled(tree: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """With its areas as shares of a part that is `factor` times smaller."""
    return {
        name: entry
        | {key: min(entry[key] * factor, 1) for key in ("lower", "upper") if entry.get(key)}
        if is_area(name, entry) and factor > 1
        else entry
        for name, entry in tree.items()
    }


def _limit(
    boxes: Sequence[Window] | torch.Tensor, shape: Sequence[int]
) -> tuple[torch.Tensor, dict[str, Any]]:
    """Where a class may lie, as a mask and as an entry of the constraint tree."""
    if isinstance(boxes, torch.Tensor):
        return boxes, {"set": "bounds", "lower": 0, "upper": boxes.float()}
    allowed = torch.zeros(shape, dtype=torch.bool)
    for box in boxes:
        allowed[box] = True
    if len(boxes) != 1:
        return _limit(allowed, shape)
    entry: dict[str, Any] = {"set": "box"}
    for axis, side in zip("xyz", boxes[0][::-1], strict=False):
        entry |= {f"{axis}0": side.start, f"{axis}1": side.stop}
    return allowed, entry


def _check_sampled(image: Image, config: RunConfig) -> None:
    """Refuse what needs to know which pixels are neighbours."""
    faults = [f"constraints.{name}" for name in spatial(config.constraints)]
    if config.network.get("name") != "pixel":
        faults.append("a network other than pixel")
    faults += [key for key in ("cube", "baseline") if getattr(config, key)]
    faults += ["shrink"] * (config.shrink > 1)
    if faults:
        raise InputError(
            f"{image.stack.name}: {size_text(image.grid.shape[::-1])} pixels train as a sample, "
            f"to which {listed(faults)} cannot apply; leave that out, or train on all of them "
            "with simulate.most_pixels=null"
        )


def _story(files: Files, images: int) -> str:
    marks, names = files.marked.marks, list(files.marked.classes.values())[1:]
    counts = {
        "labelled pixels": sum(len(each.pixels) for each in marks),
        "boxes": sum(len(boxes) for each in marks for boxes in each.boxes.values()),
    }
    given = ", ".join(f"{noun}: {count:,}" for noun, count in counts.items() if count)
    on = f" on {images} images" if images > 1 else ""
    what = f"class “{names[0]}”" if len(names) == 1 else f"{len(names)} classes"
    return f"A map of {what} from your annotations{on} ({given or 'none'})."


COMPONENT = User
