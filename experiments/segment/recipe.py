"""Chooses the experiment whose recipe suits the user's input, and makes its config theirs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdseg.core.errors import InputError
from pdseg.core.features import backbone
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import listed, size_text
from pdseg.experiments.config.components import completed
from pdseg.experiments.config.compose import compose
from pdseg.experiments.config.schema import Component, RunConfig
from pdseg.experiments.segment import priors
from pdseg.experiments.segment.marks import Marks
from pdseg.experiments.segment.overrides import joined, keys_of, typed
from pdseg.experiments.segment.priors import Tree
from pdseg.experiments.segment.request import Request, absolute
from pdseg.experiments.sources.files import Files

MOST_PIXELS = 300_000  # and
MOST_VALUES = 2**26  # in an image that is trained on as it is
LEAST_DRAWN = 500  # pixels of the rarest class, at its upper bound, that a sample should hold
MOST_WITH_SHAPE = 2**22  # pixels, where a prior rules out a sample
MOST_IN_PHOTO = 2**26  # pixels; a larger picture is a mosaic or a slide
MOST_DIFFUSED = 600_000  # pixels; beyond, the usual diffusions take too long
SHORT_DIFFUSIONS = [8, 24]
PHOTO_SIDE = 320  # what the photo recipe works at
FOLDER_BATCH = 4


@dataclass(frozen=True)
class Recipe:
    config: RunConfig
    notes: list[str]
    """What was chosen, for the user."""


def choose(request: Request, files: Files) -> Recipe:
    """It looks at the input alone, never at what is installed."""
    marked, tree = files.marked, priors.of(request, files.marked.classes, files.images)
    if not (marked.boxed or marked.clicked - {0}):
        raise InputError(f"{listed(request.points)}: no object is marked; label some points")
    known = any(entry not in (None, False) for entry in tree.values())
    if not (marked.boxed or known) and len(marked.clicked) < 2:
        raise InputError(
            f"{listed(request.points)}: points of one class alone fit a map that is all that "
            "class; add an area, such as --area 0.1:0.3, or points labelled background"
        )
    kind = _Kind.of(request, files, tree)
    if kind.figure:
        experiment, changes, tree = _for_figure(kind, files, tree)
    else:
        experiment, changes, tree = _for_pixels(kind, files, tree)
    config = compose(experiment, [*changes, f"seed={request.seed}", *request.overrides])

    user: Component = {"name": "user", "most_pixels": kind.most_pixels}
    if (kind.figure or kind.pretrained) and not kind.shaped:
        user["longest"] = PHOTO_SIDE if kind.figure else config.features.get("size")
    if kind.figure:
        user |= {"box_area": "sum", **{key: config.simulate[key] for key in ("lower", "upper")}}
    update: dict[str, Any] = {
        "dataset": absolute(request.dataset()),
        "simulate": user | typed(config.simulate, request.overrides),
        "constraints": joined(tree, config.constraints, request.overrides),
    }
    if len(files) > 1:
        update |= _for_many(config, sum(map(bool, marked.marks)), request.overrides)
    config = completed(config.model_copy(update=update))
    if config.features["name"] == "dinov2":
        _check_backbone(config.features["model"])
    notes = [*marked.notes, _features_note(request, kind)]
    if kind.most_pixels:
        notes.append("The image is large, so training is on a uniform sample of it.")
    return Recipe(config, notes)


@dataclass(frozen=True)
class _Kind:
    """What decides the recipe."""

    stack: Stack
    """The largest image."""
    photo: bool
    pretrained: bool
    figure: bool
    """Whether the task is to cut objects out of a picture."""
    layered: bool
    shaped: bool
    """Whether a prior depends on where pixels lie."""
    most_pixels: int | None
    """If training is on a sample: twice its size."""

    @classmethod
    def of(cls, request: Request, files: Files, tree: Tree) -> "_Kind":
        stacks, marked = [image.stack for image in files.images], files.marked
        stack = max(stacks, key=lambda stack: stack.grid.size)
        size, shaped = stack.grid.size, priors.spatial(tree)
        if shaped and size > MOST_WITH_SHAPE:
            raise InputError(
                f"{stack.name}: the prior {listed(shaped)} cannot apply to "
                f"{size_text(stack.grid.shape[::-1])} pixels (the limit is {MOST_WITH_SHAPE:,}); "
                "leave it out, or cut out a part of the image"
            )
        layered = any(band.categorical for band in stack.bands)
        picture = stack.grid.ndim == 2 and len(stack.bands) in (1, 3) and not layered
        photo = any(each.is_photo for each in stacks) and size <= MOST_IN_PHOTO
        pretrained = request.features == "dinov2" or (request.features == "auto" and photo)
        if pretrained and not picture:
            raise InputError(f"{stack.name}: --features dinov2 takes grey or RGB images")
        uppers = [
            priors.upper_of(each) for name, each in tree.items() if priors.is_area(name, each)
        ]
        rarest = min(uppers, default=1)
        if marked.boxed:
            figure = picture and (photo or pretrained or size <= MOST_WITH_SHAPE)
        else:
            figure = (photo or pretrained) and len(files) == 1 and len(marked.classes) == 2
            figure = figure and _is_compact(marked.marks[0], (rarest if uppers else 0.25) * size)
        figure &= stack.dates == 1
        # A rare class needs a larger sample for its area to show in it.
        drawn = max(MOST_PIXELS // 6, min(round(LEAST_DRAWN / rarest), 2 * MOST_PIXELS))
        room = MOST_VALUES // stack.channels
        sampled = size > min(max(MOST_PIXELS, 2 * drawn), room)
        most = min(2 * drawn, room) if sampled and not (shaped or figure or pretrained) else None
        return cls(stack, photo, pretrained, figure, layered, bool(shaped), most)


def _is_compact(marks: Marks, area: float) -> bool:
    """Whether the points of class 1 could lie on one object of that area, not on scattered ones.

    They are measured by the ellipse that uniform points of the same covariance would fill.
    """
    covariance = np.cov(marks.pixels[marks.labels == 1].T, bias=True)
    return 4 * math.pi * math.sqrt(max(np.linalg.det(covariance), 0)) <= 2 * area


def _for_figure(kind: _Kind, files: Files, tree: Tree) -> tuple[str, list[str], Tree]:
    """The experiment, the overrides of it, and the priors."""
    boxes = files.marked.marks[0].boxes.get(1, ())
    single = len(files) == 1 and len(files.marked.classes) == 2 and len(boxes) <= 1
    changes = ["features=dinov2"] * kind.pretrained
    changes += [] if single else ["guess=boxes"]
    changes += [] if single and boxes else ["constraints=none"]
    # As the recipe bounds its own area: counting pixels beside a shape costs ten times as much.
    sums = {
        name: each | {"set": "sum"} for name, each in tree.items() if priors.is_area(name, each)
    }
    return "zebra", changes, tree | sums


def _for_pixels(kind: _Kind, files: Files, tree: Tree) -> tuple[str, list[str], Tree]:
    """As `_for_figure`, for anything else."""
    marked, dates, bands = files.marked, kind.stack.dates, len(kind.stack.bands)
    changes, grid = ["constraints=none"], kind.stack.grid
    if marked.boxed - marked.clicked:
        changes += ["objective=boxed", "guess=boxes"]
    elif _every_class_is_clicked(marked.clicked, marked.boxed, tree):
        changes.append("objective=classes")
    else:
        objects = sorted(marked.clicked - {0})
        tree = {priors.name_of("points", k): {"set": "points", "class": k} for k in objects} | tree
    if kind.pretrained:
        changes += ["features=dinov2", f"features.colour={dates == 1}", "features.components=24"]
    elif kind.layered:
        if kind.most_pixels or len(files) > 1:  # a place means nothing in another image
            changes += ["features.position=false", "shrink=1"]
    elif dates == bands == 1:
        changes.append("features=tones")
    elif dates == 1 and grid.size > (MOST_DIFFUSED if grid.ndim == 2 else MOST_PIXELS):
        changes.append(f"features.diffusions={SHORT_DIFFUSIONS}")
    return "aquifer" if kind.layered else "hyperspectral", changes, tree


def _every_class_is_clicked(clicked: set[int], boxed: set[int], tree: Mapping[str, Any]) -> bool:
    """Whether the points alone tell the classes apart, so that no background has to be found."""
    if 0 in clicked:
        return len(clicked) > 2 or not (tree or boxed)
    uppers = {
        entry.get("class", 1): priors.upper_of(entry)
        for name, entry in tree.items()
        if priors.is_area(name, entry)
    }
    room = 0 in uppers or sum(uppers.get(index, 1) for index in clicked) < 1
    return len(clicked) > 1 and not (boxed or room)


def _for_many(config: RunConfig, images: int, overrides: Sequence[str]) -> dict[str, int]:
    """Batches, and steps that grow with the root of their number."""
    steps = round(config.steps * math.sqrt(max(1, images / FOLDER_BATCH)))
    every = math.ceil(steps * max(config.log_every / config.steps, 0.2))  # each maps several images
    wanted = {"batch_size": FOLDER_BATCH, "steps": steps, "log_every": every}
    return {key: value for key, value in wanted.items() if key not in keys_of(overrides)}


def _features_note(request: Request, kind: _Kind) -> str:
    chosen = "dinov2 (pretrained)" if kind.pretrained else "none (nothing pretrained)"
    if request.features != "auto":
        return f"Features: {chosen}."
    return f"Features: {chosen}, as this is {'an' if kind.photo else 'no'} ordinary colour photo."


def _check_backbone(model: str) -> None:
    try:
        backbone.folder_of(model)
    except InputError as error:
        raise InputError(f"{error}; or do without, with --features none") from None
