"""Chooses the experiment whose recipe suits the user's input, and makes its config theirs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pdseg.core.errors import InputError, unknown
from pdseg.core.features import backbone
from pdseg.data_scripts.reading import listed, size_text, split_part
from pdseg.experiments.components import completed
from pdseg.experiments.compose import compose
from pdseg.experiments.protocols import SIMULATED
from pdseg.experiments.schema import Component, RunConfig
from pdseg.experiments.segment import priors
from pdseg.experiments.segment.priors import Tree
from pdseg.experiments.sources.files import Files

FEATURES = ("auto", "none", "dinov2")
MOST_PIXELS = 600_000  # and
MOST_VALUES = 2**26  # in an image that is trained on as it is
MOST_WITH_SHAPE = 2**22  # pixels, where a prior rules out a sample
SHORT_DIFFUSIONS = [8, 24]  # for large images: the usual ones cost six times as much
FOLDER_BATCH = 4


@dataclass(frozen=True)
class Request:
    """The flags of `pdseg segment` that say what to compute. docs/segment.md describes them."""

    inputs: Sequence[str]
    before: Sequence[str] = ()
    points: Sequence[str] = ()
    label_fields: Sequence[str] = ()
    boxes: Sequence[str] = ()
    within: str | None = None
    categorical: Sequence[str] = ()
    grid: str | None = None
    axes: str | None = None
    nodata: float | None = None
    spacing: str | None = None
    areas: Sequence[str] = ()
    smooth: Sequence[str] = ()
    simple_shape: bool = False
    priors: Path | None = None
    features: str = "auto"
    seed: int = 0
    overrides: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.features not in FEATURES:
            raise unknown("--features", self.features, FEATURES)
        if not (self.points or self.boxes):
            raise InputError("nothing says what to map; give --points FILE or --box X0,Y0,X1,Y1")

    def dataset(self) -> Component:
        """The settings of `dataset=files`, with the paths as they were typed."""
        names = ("inputs", "before", "points", "label_fields", "boxes", "categorical")
        spacing, unit = parse_spacing(self.spacing)
        return {
            "name": "files",
            **{name: list(getattr(self, name)) for name in names},
            **{name: getattr(self, name) for name in ("within", "grid", "axes", "nodata")},
            "spacing": spacing,
            "unit": unit,
        }

    def sources(self) -> list[str]:
        """Every file and folder that is read."""
        named = (*self.inputs, *self.before, *self.points, self.within, self.grid, self.priors)
        return [os.fspath(source) for source in named if source is not None]


@dataclass(frozen=True)
class Recipe:
    config: RunConfig
    notes: list[str]
    """What was chosen, for the user."""


def parse_spacing(text: str | None) -> tuple[list[float] | None, str | None]:
    """`X,Y[,Z][UNIT]` as the spacing along (z,) y, x, and its unit."""
    if text is None:
        return None, None
    numbers = text.strip().rstrip("abcdefghijklmnopqrstuvwxyzMNUCµμ ")
    try:
        steps = [float(step) for step in numbers.replace("x", ",").split(",")]
    except ValueError:
        steps = []
    if len(steps) not in (2, 3):
        raise InputError(f"--spacing {text}: write X,Y,Z and a unit, such as 0.2,0.2,1um")
    return steps[::-1], text.strip().removeprefix(numbers).strip() or None


def choose(request: Request, files: Files) -> Recipe:
    """It looks at the input alone, never at what is installed."""
    stacks, marked = [image.stack for image in files.images], files.marked
    stack = max(stacks, key=lambda stack: stack.grid.size)
    tree = _tree(request, files)
    objects = marked.clicked - {0}
    if not (marked.boxed or objects):
        raise InputError(f"{listed(request.points)}: no object is marked; label some points")
    if not marked.boxed and len(marked.clicked) < 2 and not tree:
        raise InputError(
            f"{listed(request.points)}: points of one class alone fit a map that is all that class; "
            "add an area, such as --area 0.1:0.3, or points labelled background"
        )

    layered = any(band.categorical for band in stack.bands)
    pictured = stack.grid.ndim == 2 and len(stack.bands) in (1, 3) and not layered
    photos = stack.dates == 1 and pictured and any(each.is_photo for each in stacks)
    pretrained = request.features == "dinov2" or (request.features == "auto" and photos)
    if pretrained and not pictured:
        raise InputError(f"{stack.name}: --features dinov2 takes grey or RGB images")
    most = min(MOST_PIXELS, MOST_VALUES // stack.channels)
    small = stack.grid.size <= most
    framed = (
        bool(marked.boxed) and pictured and stack.dates == 1 and (photos or small or pretrained)
    )
    one_object = len(files) == 1 and len(marked.classes) == 2
    figure = framed or (pretrained and one_object and stack.dates == 1)

    choices, changes = ["features=dinov2"] if pretrained else [], [f"seed={request.seed}"]
    if figure:
        experiment = "zebra"
        single = one_object and len(marked.marks[0].boxes.get(1, ())) <= 1
        choices += [] if single else ["guess=boxes"]
        choices += [] if single and marked.boxed else ["constraints=none"]
        tree = {name: _as_sum(entry) for name, entry in tree.items()}
    else:
        experiment = "aquifer" if layered else "hyperspectral"
        choices.append("constraints=none")
        if marked.boxed - objects:
            choices += ["objective=boxed", "guess=boxes"]
        elif _every_class_is_clicked(marked.clicked, marked.boxed, tree):
            choices.append("objective=classes")
        else:
            tree = {_points(k): {"set": "points", "class": k} for k in sorted(objects)} | tree
        if pretrained and stack.dates == 1:
            changes += ["features.colour=true", "features.components=24"]

    shaped = priors.spatial(_tree(request, files, sizes={}))
    if shaped and stack.grid.size > MOST_WITH_SHAPE:
        raise InputError(
            f"{stack.name}: {listed(shaped)} cannot apply to {size_text(stack.grid.shape[::-1])} "
            f"pixels (the limit is {MOST_WITH_SHAPE:,}); leave that out, or cut out a part"
        )
    shrunk, notes = figure or pretrained, [_features_note(request, pretrained, photos)]
    sampled = not (small or shaped or shrunk)
    if layered and (sampled or len(files) > 1):  # a place means nothing in another image
        changes += ["features.position=false", "shrink=1"]
    elif sampled and stack.dates == 1:
        changes.append(f"features.diffusions={SHORT_DIFFUSIONS}")
    if sampled:
        notes.append("The image is large: training is on a uniform sample, and mapping in tiles.")

    config = compose(experiment, [*choices, *changes, *request.overrides])
    user = {"name": "user", "most_pixels": None if small or shaped else most}
    user |= {"reduce": "average"} if shrunk else {}
    if figure:
        user |= {"box_area": "sum", **{key: config.simulate[key] for key in ("lower", "upper")}}
    kept = {name: entry for name, entry in config.constraints.items() if _is_given(entry)}
    update: dict[str, Any] = {
        "dataset": _absolute(request.dataset()),
        "simulate": user,
        "constraints": tree | kept,
    }
    if len(files) > 1:
        update |= _for_many(config, sum(map(bool, marked.marks)), request.overrides)
    config = completed(config.model_copy(update=update))
    if config.features["name"] == "dinov2":
        _check_backbone(config.features["model"])
    return Recipe(config, [*marked.notes, *notes])


def _tree(request: Request, files: Files, sizes: Tree | None = None) -> Tree:
    """The user's own priors."""
    classes, images = files.marked.classes, files.images
    sizes = priors.areas(request.areas, classes, images) if sizes is None else sizes
    tree = sizes | priors.smoothness(request.smooth, classes, images, sizes)
    if request.simple_shape:
        tree["simple_shape"] = {"set": "one_run_per_line"}
    own = priors.from_file(request.priors, classes) if request.priors else {}
    if both := [name for name in own if name in tree]:
        raise InputError(f"{request.priors}: a flag gives {both[0]} too; keep one of the two")
    return tree | own


def _every_class_is_clicked(clicked: set[int], boxed: set[int], tree: Mapping[str, Any]) -> bool:
    """Whether there is no background to find, or there are points on it and nothing else is known."""
    if 0 in clicked:
        return len(clicked) > 2 or not (tree or boxed)
    uppers = {
        entry.get("class", 1): entry.get("upper") or 1
        for name, entry in tree.items()
        if isinstance(entry, Mapping) and entry.get("set", name) in ("area", "sum")
    }
    room = 0 in uppers or sum(uppers.get(index, 1) for index in clicked) < 1
    return len(clicked) > 1 and not (boxed or room)


def _points(index: int) -> str:
    return "points" if index == 1 else f"points_{index}"


def _as_sum(entry: Any) -> Any:
    """An area as the photo recipe bounds it, which is far cheaper beside a shape."""
    return (
        entry | {"set": "sum"} if isinstance(entry, dict) and entry.get("set") == "area" else entry
    )


def _is_given(entry: object) -> bool:
    """Whether an entry of an experiment's tree needs no simulated user."""
    return entry != SIMULATED and (
        not isinstance(entry, Mapping) or all(map(_is_given, entry.values()))
    )


def _for_many(config: RunConfig, images: int, overrides: Sequence[str]) -> dict[str, int]:
    """Batches, and steps that grow with the root of their number."""
    typed = {override.partition("=")[0].lstrip("+") for override in overrides}
    steps = round(config.steps * math.sqrt(max(1, images / FOLDER_BATCH)))
    wanted = {"batch_size": FOLDER_BATCH, "steps": steps, "log_every": math.ceil(steps / 10)}
    return {key: value for key, value in wanted.items() if key not in typed}


def _absolute(dataset: Component) -> Component:
    def source(text: str) -> str:
        path, part = split_part(text)
        return str(path.absolute()) + (f":{part}" if part else "")

    lists = {
        key: [*map(source, dataset[key])] for key in ("inputs", "before", "points", "categorical")
    }
    return (
        dataset | lists | {key: source(dataset[key]) for key in ("within", "grid") if dataset[key]}
    )


def _features_note(request: Request, pretrained: bool, photos: bool) -> str:
    chosen = "dinov2 (pretrained)" if pretrained else "none pretrained"
    if request.features != "auto":
        return f"Features: {chosen}."
    return f"Features: {chosen}, as this is {'an' if photos else 'no'} ordinary colour photo."


def _check_backbone(model: str) -> None:
    try:
        backbone.folder_of(model)
    except InputError as error:
        raise InputError(f"{error}; or do without, with --features none") from None
