"""The files that compare runs: summary.csv, a plot for each key, and report.html."""

import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pdseg.core.errors import InputError
from pdseg.data_scripts.outputs.atomic import atomic_write
from pdseg.experiments import pages, run_folder
from pdseg.experiments.sweeps import comparison
from pdseg.experiments.sweeps.comparison import ABSENT, MEASURES, Result
from pdseg.experiments.sweeps.plots import plot, png

SUMMARY = "summary.csv"
PLOTS = "plots"

# One of these marks a folder whose summary is pdseg's to replace. It lists the plots.
SWEEP = ".pdseg-sweep"
COMPARISON = ".pdseg-report"


def check_ours(folder: Path, mark: str, *more: str) -> None:
    """Raise unless the files, and `more`, can go to `folder` without replacing anyone else's."""
    if (folder / run_folder.CONFIG).exists():
        raise InputError(f"{folder} holds a run's {run_folder.CONFIG}; choose another folder")
    if not (folder / mark).is_file():
        for name in (SUMMARY, run_folder.REPORT, PLOTS, *more):
            if os.path.lexists(folder / name):
                raise InputError(f"{folder / name} would be overwritten; choose another folder")


def write_comparison(folder: Path, title: str, results: Sequence[Result], mark: str) -> None:
    """`folder` has passed `check_ours`."""
    (folder / mark).touch()
    run_folder.write_text(folder / SUMMARY, summary(results, folder))
    measure = comparison.leading(results) or "iou"
    page = pages.render(
        "comparison.html",
        heading=title,
        table=comparison.table(results),
        caption=comparison.caption(results),
        measure=MEASURES[measure][0],
        plots=_write_plots(folder, results, measure, folder / mark),
        runs=[
            (run, comparison.describe(run.values), quote(os.fsencode(_place(run, folder))))
            for run in results
        ],
    )
    run_folder.write_text(folder / run_folder.REPORT, page)


def summary(results: Sequence[Result], folder: Path) -> str:
    keys = [*comparison.keys_of(results), "seed"]
    measures = dict.fromkeys([*MEASURES, *(name for run in results for name in run.measures)])
    titles = [f"{name} (measured)" if name in keys else name for name in measures]
    rows: list[list[object]] = [[*keys, "status", *titles, "simulated", "folder", "error"]]
    for run in results:
        rows.append(
            [
                *("" if run.values.get(key, ABSENT) == ABSENT else run.values[key] for key in keys),
                run.status,
                *(run.measures.get(name, "") for name in measures),
                str(run.simulated).lower(),
                _place(run, folder),
                run.error,
            ]
        )
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe. Numbers get none."""
    if not isinstance(value, str):
        return value
    text = comparison.printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _place(run: Result, folder: Path) -> str:
    return Path(os.path.relpath(run.folder.resolve(), folder.resolve())).as_posix()


def _write_plots(
    folder: Path, results: Sequence[Result], measure: str, listing: Path
) -> dict[str, str]:
    """Replace the plots of last time, and return the new ones by key, for the page."""
    for name in listing.read_text("utf-8").split():
        if name.endswith(".png"):
            (folder / PLOTS / Path(name).name).unlink(missing_ok=True)
    plots, names = {}, []
    for key in [*comparison.keys_of(results), "seed"]:
        if (figure := plot(results, key, measure)) is None:
            continue
        (folder / PLOTS).mkdir(exist_ok=True)
        path = folder / PLOTS / f"{comparison.slug(key)}.png"
        while path.exists():
            path = path.with_stem(f"{path.stem}_")
        names.append(path.name)
        run_folder.write_text(listing, "\n".join(names))
        content = png(figure)
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)
        plots[key] = pages.png_uri(content)
    return plots
