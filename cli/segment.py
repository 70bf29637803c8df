"""`pdseg segment` and `pdseg predict`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from pdseg.cli.options import Trusted
from pdseg.core.errors import InputError

if TYPE_CHECKING:
    from pdseg.data_scripts.geometry.areas import Areas
    from pdseg.experiments.config.schema import RunConfig
    from pdseg.experiments.segment.display import Display


class Command(TyperCommand):
    """Lets a lone `--before` take all the files that follow it, as a shell's `old/*.tif` gives."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_strays(args)
        if args.count("--before") == 1:
            start = args.index("--before") + 2
            files = list(takewhile(lambda word: not word.startswith("-"), args[start:]))
            spread = [*args[:start], *(f"--before={file}" for file in files)]
            spread += args[start + len(files) :]
            inputs = self.make_parser(ctx).parse_args(list(spread))[0].get("inputs")
            if isinstance(inputs, tuple | list) and inputs:  # or those files are the inputs
                args = spread
        return super().parse_args(ctx, args)


def _refuse_strays(args: list[str]) -> None:
    """Words that belong to the flag before them, and would be taken for more inputs."""
    forms = {"--box": "40,30,420,350", "--area": "0.1:0.2", "--spacing": "0.2,0.2,1um"}
    for flag, value, word in zip(args, args[1:], args[2:], strict=False):
        if flag in forms and re.fullmatch(r"[\d.,:%]+", word) and not Path(word).exists():
            raise InputError(f"write the numbers of {flag} with no spaces, as in {forms[flag]}")
        if flag == "--points" and not any(each.startswith("-") for each in (args[0], value, word)):
            raise InputError(
                f"{word} follows --points {value}; give it a --points of its own or, "
                "if it is an input, put it with the others"
            )


def _option(names: str, metavar: str | None, text: str) -> Any:
    return typer.Option(*names.split(), metavar=metavar, help=text, show_default=False)


Texts = list[str] | None
Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT", help="The layers of one scene, or a folder of images."),
]
Mask = Annotated[
    Path, _option("--output -o", "MASK", "The mask to write; for a folder of images, a folder.")
]
Before = Annotated[
    Texts, _option("--before", "INPUT", "The same layers at an earlier date, in the same order.")
]
Box = Annotated[
    Texts,
    _option("--box", "X0,Y0,X1,Y1", "A box around the object; X0,Y0,Z0,X1,Y1,Z1 in a volume."),
]
Within = Annotated[str | None, _option("--within", "FILE", "The study area: a raster or polygons.")]
Probabilities = Annotated[
    Path | None, _option("--probabilities", "FILE", "Write each class's probability too.")
]
Polygons = Annotated[Path | None, _option("--polygons", "FILE", "Write the mask's polygons too.")]
Categorical = Annotated[
    Texts, _option("--categorical", "INPUT", "One of the inputs that holds codes, not amounts.")
]
GridOf = Annotated[str | None, _option("--grid", "RASTER", "Map on its grid, not on the finest.")]
Axes = Annotated[str | None, _option("--axes", "LETTERS", "An array's axes, such as yxc or zyx.")]
Nodata = Annotated[float | None, _option("--nodata", "VALUE", "The value that means no data.")]
Spacing = Annotated[
    str | None, _option("--spacing", "X,Y,Z[UNIT]", "The size of a voxel, such as 0.2,0.2,1um.")
]
Force = Annotated[bool, _option("--force", None, "Replace outputs that exist.")]


def segment(
    inputs: Inputs,
    output: Mask,
    before: Before = None,
    points: Annotated[
        Texts, _option("--points", "FILE", "Points, shapes, boxes or scribbles; may be repeated.")
    ] = None,
    label_field: Annotated[
        Texts, _option("--label-field", "NAME", "The field of labels, for each --points in turn.")
    ] = None,
    box: Box = None,
    area: Annotated[
        Texts,
        _option(
            "--area",
            "[CLASS=]LOW:HIGH",
            "Bounds on an area: 0.1:0.2, 10:20%, 5:8km2 or 900:1200mL.",
        ),
    ] = None,
    smooth: Annotated[
        Texts,
        _option(
            "--smooth", "[CLASS=]WIDTH", "Patches are on average at least so many pixels wide."
        ),
    ] = None,
    simple_shape: Annotated[
        bool, _option("--simple-shape", None, "The object is roughly convex.")
    ] = False,
    priors: Annotated[Path | None, _option("--priors", "YAML", "A tree of any other sets.")] = None,
    within: Within = None,
    features: Annotated[
        str,
        _option("--features", "auto|none|dinov2", "Pretrained features; auto: for colour photos."),
    ] = "auto",
    probabilities: Probabilities = None,
    polygons: Polygons = None,
    categorical: Categorical = None,
    grid: GridOf = None,
    axes: Axes = None,
    nodata: Nodata = None,
    spacing: Spacing = None,
    seed: Annotated[
        int, _option("--seed", "N", "The seed of all that is random; 0 by default.")
    ] = 0,
    overrides: Annotated[
        Texts, _option("--set", "KEY=VALUE", "Change the config, as in `pdseg run`.")
    ] = None,
    run_dir: Annotated[
        Path | None, _option("--run-dir", "DIR", "The run folder; by default a new one in runs/.")
    ] = None,
    force: Force = False,
) -> None:
    """Map your own image from a few points or a box, and what you know about the answer.

    For example: pdseg segment after.tif --before before.tif --points flooded.gpkg --area 0.1:0.2
    -o flood.tif
    """
    from pdseg.experiments.run_folder import REPORT, SUGGESTIONS
    from pdseg.experiments.segment import training
    from pdseg.experiments.segment.outputs import Outputs
    from pdseg.experiments.segment.request import Request

    for word in inputs:
        if re.fullmatch(r"[\w.]+=[^/\\:]*", word) and not Path(word).exists():
            raise InputError(f"{word} is no file; to change the config, write --set {word}")
    request = Request(
        inputs,
        before=before or (),
        points=points or (),
        label_fields=label_field or (),
        boxes=box or (),
        within=within,
        categorical=categorical or (),
        grid=grid,
        axes=axes,
        nodata=nodata,
        spacing=spacing,
        areas=area or (),
        smooth=smooth or (),
        simple_shape=simple_shape,
        priors=priors,
        features=features.lower(),
        seed=seed,
        overrides=overrides or (),
    )
    outputs = Outputs(output, probabilities, polygons, force)
    done = training.segment(request, outputs, run_dir, _display())
    _summarise(done.areas, output, done.cautions)
    typer.echo(f"Report: {done.folder / REPORT}")
    if (suggestions := done.folder / SUGGESTIONS).exists():
        typer.echo(f"Where to click next: {suggestions} (label it, and add it with --points)")


def predict(
    folder: Annotated[
        Path, typer.Argument(metavar="RUN_DIR", help="The folder of a finished run.")
    ],
    inputs: Inputs,
    output: Mask,
    before: Before = None,
    box: Box = None,
    within: Within = None,
    probabilities: Probabilities = None,
    polygons: Polygons = None,
    categorical: Categorical = None,
    grid: GridOf = None,
    axes: Axes = None,
    nodata: Nodata = None,
    spacing: Spacing = None,
    scheduler: Annotated[
        str | None, _option("--scheduler", "ADDRESS", "Spread the tiles over a Dask cluster.")
    ] = None,
    trust: Trusted = None,
    force: Force = False,
) -> None:
    """Map another image with the model of a run. It needs no points and no prior.

    For example: pdseg predict runs/flood next_after.tif --before next_before.tif -o next.tif
    """
    from pdseg.experiments.segment import prediction
    from pdseg.experiments.segment.outputs import Outputs

    maps = prediction.predict(
        folder,
        inputs,
        Outputs(output, probabilities, polygons, force),
        before=before or (),
        within=within,
        boxes=box or (),
        spacing=spacing,
        trusted=trust or (),
        scheduler=scheduler,
        display=_display(),
        categorical=categorical or (),
        grid=grid,
        axes=axes,
        nodata=nodata,
    )
    _summarise(maps.areas, output, maps.cautions)


def write_what_is_left(folder: Path, config: "RunConfig", trusted: list[str]) -> None:
    """For `resume`, once a run on the user's files is trained: its maps, or how to get them."""
    from pdseg.experiments.run_folder import WEIGHTS
    from pdseg.experiments.segment import pending, training

    if not (folder / WEIGHTS).is_file():
        return
    if outputs := pending.noted(folder, config):
        try:
            done = training.finish(folder, config, outputs, trusted, _display())
        except InputError as error:
            command = pending.predict_command(folder, config)
            raise InputError(f"{error}. The model is trained; map with: {command}") from None
        _summarise(done.areas, outputs.mask, done.cautions)
    elif not (folder / training.AREAS).exists():
        typer.echo(f"To write the mask: {pending.predict_command(folder, config)}")


def _display() -> "Display":
    from pdseg.cli.progress import training_progress
    from pdseg.experiments.segment.display import Display

    return Display(typer.echo, training_progress, _mapping_progress)


@contextmanager
def _mapping_progress(tiles: int) -> Iterator[Callable[[], None]]:
    from pdseg.cli.progress import bar

    with bar() as bars:
        task = bars.add_task("tiles", total=tiles)
        yield lambda: bars.advance(task)


def _summarise(areas: "Areas", output: Path | None, cautions: list[str]) -> None:
    names = [
        name if name == str(code) else f"{code} ({name})"
        for code, name in zip(areas.codes, areas.names, strict=True)
    ]
    width = max(map(len, names))
    for index, name in enumerate(names):
        amounts = f"{areas.shares[index]:7.2%}  {areas.pixels[index]:13,} pixels"
        typer.echo(f"Class {name:{width}}  {amounts}  {areas.size_text(index)}".rstrip())
    typer.echo(f"Mask: {output}")
    for caution in cautions:
        typer.secho(f"Caution: {caution}", fg="yellow")
