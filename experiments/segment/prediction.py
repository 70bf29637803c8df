"""`pdseg predict` from end to end. It checks all that it is given before it works."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from pdseg.core.errors import InputError
from pdseg.core.memory import default_device
from pdseg.core.model import Model
from pdseg.data_scripts.annotations import parse_box
from pdseg.data_scripts.layers import Band
from pdseg.experiments import run_folder
from pdseg.experiments.config.components import blaming, import_network
from pdseg.experiments.config.schema import check_trusted
from pdseg.experiments.engines.cluster import DaskEngine
from pdseg.experiments.models import Description, load_description, load_model
from pdseg.experiments.segment.display import Display
from pdseg.experiments.segment.images import Image, open_images, parse_spacing
from pdseg.experiments.segment.mapping import Mapper, Maps
from pdseg.experiments.segment.outputs import Outputs, is_many, making_folders, targets_of
from pdseg.experiments.segment.tiles import Tiling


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
    display: Display,
    **reading: Any,
) -> Maps:
    """Map images with the model of a run folder. `reading` goes to `open_images`."""
    description, many = _description(folder), is_many(inputs, outputs)
    steps, unit = parse_spacing(spacing)
    images = open_images(
        inputs, before, within, spacing=steps, unit=unit, dimensions=description.dims, **reading
    )
    names = description.band_names or [None] * description.bands
    bands = [Band(name, index in description.categories) for index, name in enumerate(names)]
    for image in images:
        image.stack.conform(bands, description.dates, description.dims, f"the model in {folder}")
    classes = len(description.class_names)
    if boxes and (classes > 2 or len(images) > 1):
        raise InputError("--box is for one image, and a model of one class and its background")
    limits = {1: [parse_box(box, images[0].stack) for box in boxes]} if boxes else {}
    description, cautions = _respaced(description, images)
    model = trusted_model(folder, description, trusted)
    sources = [*inputs, *before, within, reading.get("grid")]
    sources += [folder / name for name in (run_folder.MAP, run_folder.MASK, run_folder.RESULTS)]
    with ExitStack() as stack:
        with making_folders(outputs, many):
            targets = targets_of(images, outputs, many, classes, [*filter(None, sources)])
            for image in images:
                Tiling.of(image, model)  # it refuses what would not fit in memory
            engine = (
                None if scheduler is None else stack.enter_context(closing(DaskEngine(scheduler)))
            )
        if engine is None:
            model.to(default_device())
        maps = Mapper(model, description, engine)(images, targets, [limits] * len(images), display)
    return Maps(maps.areas, cautions + maps.cautions)


def trusted_model(folder: Path, description: Description, trusted: Sequence[str]) -> Model:
    """A network class of the user's own is imported only if it is among the `trusted`."""
    with blaming(str(folder)):
        check_trusted(description.network, trusted)
    target = description.network.get("_target_")
    return load_model(folder, import_network(target) if target else None, description)


def _description(folder: Path) -> Description:
    if not (folder / run_folder.WEIGHTS).is_file():
        stopped = (folder / run_folder.CHECKPOINT).exists()
        raise InputError(
            f"{folder} is no run folder with a model: it has no {run_folder.WEIGHTS}"
            + f"; finish it with `pdseg resume {folder}`" * stopped
        )
    description = load_description(folder)
    if len(description.codes) not in (0, len(description.class_names)):
        raise InputError(f"{folder}: the model's classes and their numbers do not match")
    return description


def _respaced(description: Description, images: Sequence[Image]) -> tuple[Description, list[str]]:
    """A model that smooths alike along all axes of the new voxels, and any caution about them."""
    spacing, trained = images[0].grid.spacing, description.spacing
    if len({image.grid.spacing for image in images}) > 1 or spacing is None:
        return description, []
    cautions = []
    if trained and not 0.8 < min(spacing) / min(trained) < 1.25:
        cautions.append(
            f"The finest spacing is {min(spacing):g}, and the model learnt at "
            f"{min(trained):g}; unless the units differ, it sees things at another size."
        )
    return description.model_copy(update={"spacing": list(spacing)}), cautions
