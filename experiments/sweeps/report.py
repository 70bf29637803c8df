"""The files that compare runs: summary.csv, a plot for each key, and report.html."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pdseg.core.errors import InputError
from pdseg.data_scripts.outputs.atomic import write_bytes
from pdseg.data_scripts.tables import csv_text
from pdseg.experiments import run_folder
from pdseg.experiments.reporting.pages import image_uri, render
from pdseg.experiments.sweeps.comparison import (
    ABSENT,
    MEASURES,
    Result,
    caption,
    describe,
    keys_of,
    leading,
    printable,
    slug,
    table,
    telling_keys,
)
from pdseg.experiments.sweeps.plots import plot, png

SUMMARY = "summary.csv"
PLOTS = "plots"

# One of these marks a folder whose summary is pdseg's to replace. It lists the plots.
SWEEP_MARK = ".pdseg-sweep"
REPORT_MARK = ".pdseg-report"


def check_ours(folder: Path, mark: str, *more: str) -> None:
    """Raise unless the files, and `more`, can go to `folder` without replacing anyone else's."""
    if (folder / run_folder.CONFIG).exists():
        raise InputError(f"{folder} holds a run's {run_folder.CONFIG}; choose another folder")
    if not (folder / mark).is_file():
        for name in (SUMMARY, run_folder.REPORT, PLOTS, *more):
            if os.path.lexists(folder / name):
                raise InputError(f"{folder / name} would be overwritten; choose another folder")


def compare(results: Sequence[Result], folder: Path | None) -> Path:
    """Write the files for any runs, by default to a new folder, and return the folder."""
    folder = folder or run_folder.new_folder(Path("sweeps"), "report")
    check_ours(folder, REPORT_MARK)
    with run_folder.locked(folder):
        write_comparison(folder, "Runs compared", results, REPORT_MARK)
    return folder


def write_comparison(folder: Path, title: str, results: Sequence[Result], mark: str) -> None:
    """`folder` has passed `check_ours`."""
    (folder / mark).touch()
    run_folder.write_text(folder / SUMMARY, summary(results, folder))
    measure, keys = leading(results) or "iou", [*telling_keys(results), "seed"]
    names = (describe({key: run.values[key] for key in keys}) for run in results)
    page = render(
        "comparison.html",
        heading=title,
        table=table(results),
        caption=caption(results),
        measure=MEASURES[measure][0],
        plots=_write_plots(folder, results, keys, measure, folder / mark),
        runs=[
            (run, name, quote(os.fsencode(place)))
            for run, name, place in zip(results, names, _places(results, folder), strict=True)
        ],
    )
    run_folder.write_text(folder / run_folder.REPORT, page)


def summary(results: Sequence[Result], folder: Path) -> str:
    keys = [*keys_of(results), "seed"]
    measures = dict.fromkeys([*MEASURES, *(name for run in results for name in run.measures)])
    titles = [f"{name} (measured)" if name in keys else name for name in measures]
    rows: list[list[object]] = [[*keys, "status", *titles, "simulated", "folder", "error"]]
    for run, place in zip(results, _places(results, folder), strict=True):
        rows.append(
            [
                *("" if run.values.get(key, ABSENT) == ABSENT else run.values[key] for key in keys),
                run.status,
                *(run.measures.get(name, "") for name in measures),
                str(run.simulated).lower(),
                place,
                run.error,
            ]
        )
    return csv_text([printable(x) if isinstance(x, str) else x for x in row] for row in rows)


def _places(results: Sequence[Result], folder: Path) -> list[str]:
    """The runs' folders as seen from `folder`."""
    start = folder.resolve()
    return [Path(os.path.relpath(run.folder.resolve(), start)).as_posix() for run in results]


def _write_plots(
    folder: Path, results: Sequence[Result], keys: Sequence[str], measure: str, listing: Path
) -> dict[str, str]:
    """Replace the plots of last time, and return the new ones by key, for the page."""
    for name in listing.read_text("utf-8").split():
        if name.endswith(".png"):
            (folder / PLOTS / Path(name).name).unlink(missing_ok=True)
    plots, names = {}, []
    for key in keys:
        if (figure := plot(results, key, measure)) is None:
            continue
        (folder / PLOTS).mkdir(exist_ok=True)
        path = folder / PLOTS / f"{slug(key)}.png"
        while path.exists():
            path = path.with_stem(f"{path.stem}_")
        names.append(path.name)
        run_folder.write_text(listing, "\n".join(names))
        content = png(figure)
        write_bytes(path, content)
        plots[key] = image_uri(content)
    return plots
