"""`pdseg assess`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from pdseg.core.errors import InputError

COUNT, MOST = 300, 100_000


def assess(
    mask: Annotated[str, typer.Argument(metavar="MASK", help="A mask file, or a run folder.")],
    points: Annotated[
        str | None, typer.Option(metavar="FILE", help="The sample, once it is labelled.")
    ] = None,
    within: Annotated[
        str | None, typer.Option(metavar="FILE", help="The study area: polygons or a raster.")
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="NUMBER=NAME", help="Name a class, or add one."),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST, help=f"Points to draw; by default {COUNT}."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Of the draw; by default 0.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The sample: .csv, .gpkg, .geojson or .shp. By default a CSV beside the mask.",
        ),
    ] = None,
    label_field: Annotated[
        str, typer.Option(metavar="NAME", help="The column of --points that holds the labels.")
    ] = "label",
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure a map's accuracy and true areas, from random points that you label.

    Without --points it draws the points; with --points it reports on their labels.
    """
    if points is not None and (count, seed, output) != (None, None, None):
        raise InputError("--count, --seed and --output draw a sample; leave them out with --points")
    if points is None and as_json:
        raise InputError("--json reports on a labelled sample; give it with --points")
    if label_field.lower() == "none":
        raise InputError("an assessment needs labels; name their column with --label-field")

    from pdseg.experiments.assess.findings import as_text, cautions, findings
    from pdseg.experiments.assess.sample import read_sample, write_sample
    from pdseg.experiments.assess.strata import Strata

    strata = Strata(mask, within, dict(map(_named, names or [])))
    if points is not None:
        found = findings(strata, read_sample(points, strata, label_field))
        typer.echo(json.dumps(found, indent=2) if as_json else as_text(found) + "\n")
        for caution in cautions(found):
            typer.secho(caution, fg="yellow", err=as_json)
        return
    stem = Path(strata.path.name.removesuffix(".gz")).stem
    output = output or strata.path.with_name(f"{stem}_sample.csv")
    drawn = write_sample(output, strata, count or COUNT, seed or 0)
    again = ["pdseg", "assess", mask, "--points", str(output)]
    again += ["--within", within] if within else []
    again += [word for name in names or [] for word in ("--class", name)]
    labels = ", ".join(
        name if name == str(number) else f"{number} or {name!r}"
        for number, name in strata.names.items()
    )
    typer.echo(
        f"Drew {drawn} points into {output}\n"
        f"Open them over the image, not over the map, and fill in `label`: {labels}. Then:\n"
        f"  {shlex.join(again)}"
    )


def _named(text: str) -> tuple[int, str]:
    from pdseg.data_scripts.scene import NODATA

    number, _, name = (part.strip() for part in text.partition("="))
    if not (number.isdecimal() and int(number) < NODATA and name):
        raise InputError(f"--class {text!r} is not a number below {NODATA} and a name: 1=water")
    return int(number), name
