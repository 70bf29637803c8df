"""`pdseg segment` from end to end. It checks all that it is given before it works."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pdseg.core.errors import InputError
from pdseg.data_scripts.geometry.areas import Areas
from pdseg.data_scripts.tables import csv_text
from pdseg.experiments import run_folder
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.loading import load_source
from pdseg.experiments.models import load_description
from pdseg.experiments.run import execute
from pdseg.experiments.segment import pending
from pdseg.experiments.segment.display import Display
from pdseg.experiments.segment.images import is_folder
from pdseg.experiments.segment.mapping import Mapper
from pdseg.experiments.segment.outputs import Outputs, is_many, making_folders, targets_of
from pdseg.experiments.segment.prediction import trusted_model
from pdseg.experiments.segment.recipe import choose
from pdseg.experiments.segment.request import Request, sources_of
from pdseg.experiments.segment.tiles import Tiling, check_training_memory
from pdseg.experiments.setup import device_of, set_up
from pdseg.experiments.sources.files import Files

AREAS = "areas.csv"


@dataclass(frozen=True)
class Segmented:
    folder: Path
    areas: Areas
    cautions: list[str]


def segment(request: Request, outputs: Outputs, folder: Path | None, display: Display) -> Segmented:
    """Train in `folder`, or in a new one under runs/, and map the images."""
    many = is_many(request.inputs, outputs)
    try:
        source = load_source(request.dataset())
    except InputError as error:  # it names the file, and this user wrote no `dataset`
        raise InputError(str(error).removeprefix("dataset: ")) from None
    files = source.data
    assert isinstance(files, Files)
    if folder is not None and not many:
        outputs = replace(outputs, copies=[folder / run_folder.MAP])
    with making_folders(outputs, many, folder):
        sources = [*sources_of(request.dataset()), *filter(None, [request.priors])]
        targets = targets_of(files.images, outputs, many, len(files.marked.classes), sources)
        recipe = choose(request, files)
        config = recipe.config
        device_of(config)
        with _in_flags():
            if folder is not None:
                run_folder.check_free(folder, config)
            setup = set_up(config, source)
        if setup.baseline is not None:
            raise InputError("a baseline leaves no model to map with; use `pdseg run`")
        first = setup.job.problem[0]
        check_training_memory(first.id, first.valid.shape, setup.model)
        for image in files.images:
            Tiling.of(image, setup.model)  # it refuses what would not fit in memory
    title = Path(source.title.partition(",")[0]).stem[:40]
    folder = folder or run_folder.new_folder(Path("runs"), title)
    for note in (*recipe.notes, f"Training in {folder}"):
        display.say(note)
    pending.note(folder, config, outputs)
    with display.training(config.steps) as watch:
        cautions = execute(setup, folder, watch)["cautions"]
    del setup, first  # and the features that they keep
    done = _map(folder, config, files, targets, [config.network.get("_target_", "")], display)
    return replace(done, cautions=cautions + done.cautions)


def finish(
    folder: Path, config: RunConfig, outputs: Outputs, trusted: Sequence[str], display: Display
) -> Segmented:
    """Write the maps that a `segment` run was stopped short of, once it has been trained."""
    files, many = load_source(config.dataset).data, is_many(config.dataset["inputs"], outputs)
    assert isinstance(files, Files)
    with making_folders(outputs, many):
        classes, sources = len(files.marked.classes), sources_of(config.dataset)
        targets = targets_of(files.images, outputs, many, classes, sources)
    return _map(folder, config, files, targets, trusted, display)


def _map(
    folder: Path,
    config: RunConfig,
    files: Files,
    targets: Sequence[Outputs],
    trusted: Sequence[str],
    display: Display,
) -> Segmented:
    description, marked = load_description(folder), files.marked
    model = trusted_model(folder, description, trusted).to(device_of(config))
    if not is_folder(config.dataset["inputs"]):
        targets = [replace(targets[0], copies=[folder / run_folder.MAP])]
    boxes = [
        {index: marks.boxes.get(index, ()) for index in marked.boxed} if marks else {}
        for marks in marked.marks
    ]
    mapper = Mapper(model, description, frames=config.simulate["longest"] is not None)
    maps = mapper(files.images, targets, boxes, display)
    run_folder.write_text(folder / AREAS, _table(maps.areas))
    pending.forget(folder, config)
    return Segmented(folder, maps.areas, maps.cautions if len(files) > 1 else [])


@contextmanager
def _in_flags() -> Iterator[None]:
    """Reword the engine's refusals for someone who typed flags."""
    try:
        yield
    except InputError as error:
        text = str(error).replace("output_dir", "--run-dir").replace("constraints.", "the prior ")
        raise InputError(text) from None


def _table(areas: Areas) -> str:
    columns: dict[str, Sequence[Any]] = {
        "class": areas.codes,
        "name": areas.names,
        "pixels": areas.pixels.tolist(),
        "share": areas.shares.tolist(),
    }
    if areas.unit:
        columns[areas.unit] = areas.sizes.tolist()
    return csv_text([columns, *zip(*columns.values(), strict=True)])
