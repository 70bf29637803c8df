"""`segment` and `predict` from end to end. Each checks all that it is given before it works."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from pdseg.core.errors import InputError
from pdseg.core.model import Model
from pdseg.data_scripts.annotations import parse_box
from pdseg.data_scripts.geometry.areas import Areas
from pdseg.data_scripts.layers import Band
from pdseg.data_scripts.tables import as_cell
from pdseg.experiments import run_folder
from pdseg.experiments.config.components import blaming, import_network
from pdseg.experiments.config.compose import check_trusted
from pdseg.experiments.loading import load_source
from pdseg.experiments.models import Description, load_description, load_model
from pdseg.experiments.run import Watch, execute
from pdseg.experiments.run_folder import MAP
from pdseg.experiments.segment.images import Image, is_folder, open_images
from pdseg.experiments.segment.mapping import Boxes, Mapper, Outputs
from pdseg.experiments.segment.recipe import Request, choose, parse_spacing
from pdseg.experiments.segment.tiles import Tiling, check_training_memory
from pdseg.experiments.setup import device_of, set_up
from pdseg.experiments.sources.files import Files
from pdseg.experiments.sweeps.engine_dask import DaskEngine

AREAS = "areas.csv"


@dataclass(frozen=True)
class Display:
    """How a command shows what it is doing. By default it is silent."""

    say: Callable[[str], None] = lambda text: None
    training: Callable[[int], AbstractContextManager[Watch | None]] = lambda steps: nullcontext()
    mapping: Callable[[int], AbstractContextManager[Callable[[], None]]] = lambda tiles: (
        nullcontext(lambda: None)
    )


@dataclass(frozen=True)
class Segmented:
    folder: Path
    metrics: dict[str, Any]
    areas: Areas


def segment(
    request: Request, outputs: Outputs, folder: Path | None, force: bool, display: Display
) -> Segmented:
    """Train in `folder`, or in a new one under runs/, and map the images."""
    many = _is_many(request.inputs, outputs)
    source = load_source(request.dataset())
    files = source.data
    assert isinstance(files, Files)
    marked = files.marked
    if folder is not None and not many:
        outputs = replace(outputs, copies=[folder / MAP])
    with _folders(outputs, many, folder):
        targets = _targets(
            files.images, outputs, many, len(marked.classes), request.sources(), force
        )
        recipe = choose(request, files)
        config, device = recipe.config, device_of(recipe.config)
        if folder is not None:
            with _in_flags():
                run_folder.check_free(folder, config)
        with _in_flags():
            setup = set_up(config, source)
        if setup.baseline is not None:
            raise InputError("a baseline leaves no model to map with; use `pdseg run`")
        first = setup.job.problem[0]
        check_training_memory(first.id, first.valid.shape, setup.model)
        tiles = sum(len(Tiling.of(image, setup.model)) for image in files.images)
    if folder is None:
        folder = run_folder.new_folder(Path("runs"), Path(source.title.partition(",")[0]).stem[:40])
        targets = [replace(each, copies=[] if many else [folder / MAP]) for each in targets]
    for note in (*recipe.notes, f"Training in {folder}"):
        display.say(note)
    with display.training(config.steps) as watch:
        metrics = execute(setup, folder, watch)
    model = load_model(folder, setup.own_network).to(device)
    boxes = [
        {index: marks.boxes.get(index, ()) for index in marked.boxed} if marks else {}
        for marks in marked.marks
    ]
    mapper = Mapper(model, list(marked.classes), frames=config.simulate["longest"] is not None)
    areas = _map(mapper, files.images, targets, boxes, tiles, display)
    run_folder.write_text(folder / AREAS, _table(areas))
    return Segmented(folder, metrics, areas)


def predict(
    folder: Path,
    inputs: Sequence[str],
    outputs: Outputs,
    *,
    before: Sequence[str],
    within: str | None,
    boxes: Sequence[str],
    spacing: str | None,
    trusted: Sequence[str],
    scheduler: str | None,
    force: bool,
    display: Display,
    **reading: Any,
) -> Areas:
    """Map images with the model of a run folder. `reading` goes to `open_images`."""
    if not (folder / run_folder.WEIGHTS).is_file():
        hint = (
            f"; finish it with `pdseg resume {folder}`" * (folder / run_folder.CHECKPOINT).exists()
        )
        raise InputError(
            f"{folder} is no run folder with a model: it has no {run_folder.WEIGHTS}{hint}"
        )
    description, many = load_description(folder), _is_many(inputs, outputs)
    steps, unit = parse_spacing(spacing)
    images = open_images(
        inputs, before, within, spacing=steps, unit=unit, dimensions=description.dims, **reading
    )
    names = description.band_names or [None] * description.bands
    bands = [Band(name, index in description.categories) for index, name in enumerate(names)]
    for image in images:
        image.stack.conform(bands, description.dates, description.dims, f"the model in {folder}")
    codes = description.codes or range(len(description.class_names))
    if len(codes) != len(description.class_names):
        raise InputError(f"{folder}: the model's classes and their numbers do not match")
    if boxes and (len(codes) > 2 or len(images) > 1):
        raise InputError("--box is for one image, and a model of one class and its background")
    limits = {1: [parse_box(box, images[0].stack) for box in boxes]} if boxes else {}
    model = _load(folder, _respaced(description, images, display), trusted)
    sources = [*inputs, *before, within, reading.get("grid"), folder / MAP]
    sources += [folder / run_folder.MASK, folder / run_folder.RESULTS]
    with ExitStack() as stack:
        with _folders(outputs, many):
            targets = _targets(images, outputs, many, len(codes), [*filter(None, sources)], force)
            tiles = sum(len(Tiling.of(image, model)) for image in images)
            engine = (
                None if scheduler is None else stack.enter_context(closing(DaskEngine(scheduler)))
            )
        if engine is None and torch.cuda.is_available():
            model.cuda()
        mapper = Mapper(model, codes, engine)
        return _map(mapper, images, targets, [limits] * len(images), tiles, display)


def _map(
    mapper: Mapper,
    images: Sequence[Image],
    targets: Sequence[Outputs],
    boxes: Sequence[Boxes],
    tiles: int,
    display: Display,
) -> Areas:
    with display.mapping(tiles) as advance:
        mapper = replace(mapper, advance=advance)
        areas = mapper.areas(images)
        for image, outputs, limits in zip(images, targets, boxes, strict=True):
            mapper.write(image, outputs, areas, limits)
    return areas


def _is_many(inputs: Sequence[str], outputs: Outputs) -> bool:
    """Whether the inputs are folders of images, so that the outputs must be folders too."""
    many = is_folder(inputs)
    for path in outputs.named().values() if many else ():
        if path.suffix and not path.is_dir():
            raise InputError(
                f"cannot write {path}: a folder of images needs a folder for its masks; "
                "if they are the layers of one scene, list the files"
            )
    return many


def _targets(
    images: Sequence[Image],
    outputs: Outputs,
    many: bool,
    classes: int,
    sources: Sequence[str | Path],
    force: bool,
) -> list[Outputs]:
    """Each image's outputs, checked."""
    if not many:
        outputs.check(images[0].grid, classes, sources, force)
        return [outputs]
    read = {Path(source).resolve() for source in sources}
    for path in outputs.named().values():
        if path.resolve() in read:
            raise InputError(f"cannot write to {path}: it holds the inputs; choose another folder")
    targets = [outputs.of(image) for image in images]
    for image, target in zip(images, targets, strict=True):
        # Only a file that exists can be an input, and searching them all for each would be slow.
        existing = any(path.exists() for path in target.named().values())
        target.check(image.grid, classes, sources if existing else (), force)
    return targets


@contextmanager
def _folders(outputs: Outputs, many: bool, run: Path | None = None) -> Iterator[None]:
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


@contextmanager
def _in_flags() -> Iterator[None]:
    """Reword the engine's refusals for someone who typed flags."""
    try:
        yield
    except InputError as error:
        text = str(error).replace("output_dir", "--run-dir").replace("constraints.", "the prior ")
        raise InputError(text) from None


def _load(folder: Path, description: Description, trusted: Sequence[str]) -> Model:
    with blaming(str(folder)):
        check_trusted(description.network, trusted)
    target = description.network.get("_target_")
    return load_model(folder, import_network(target) if target else None, description)


def _respaced(description: Description, images: Sequence[Image], display: Display) -> Description:
    """The model smooths alike along all axes of the new voxels, as it did in training."""
    spacing, trained = images[0].grid.spacing, description.spacing
    if len({image.grid.spacing for image in images}) > 1 or spacing is None:
        return description
    if trained and not 0.8 < min(spacing) / min(trained) < 1.25:
        display.say(
            f"Caution: the finest spacing is {min(spacing):g}, and the model learnt at "
            f"{min(trained):g}; unless the units differ, it sees things at another size."
        )
    return description.model_copy(update={"spacing": list(spacing)})


def _table(areas: Areas) -> str:
    columns: dict[str, Sequence[Any]] = {
        "class": areas.codes,
        "name": areas.names,
        "pixels": areas.pixels.tolist(),
        "share": areas.shares.tolist(),
    }
    if areas.unit:
        columns[areas.unit] = areas.sizes.tolist()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text := io.StringIO()).writerows([as_cell(cell) for cell in row] for row in rows)
    return text.getvalue()
