"""`pdseg data`: list, download and add data sets.

Each command imports the catalogue when it runs, so that `pdseg --help` need not load NumPy.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import rich.progress

    from pdseg.data_scripts.datasets.download import Progress

app = typer.Typer(help="List, download and add data sets.")


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_data_sets()


@app.command("list")
def list_data_sets() -> None:
    """Show each data set, and whether it is on this machine."""
    from pdseg.data_scripts import catalogue
    from pdseg.data_scripts.datasets import store

    width = max(map(len, catalogue.CATALOGUE))
    for name, dataset in catalogue.CATALOGUE.items():
        folder = store.locate(dataset)
        if folder is None:
            place = "missing"
        elif dataset.embedded:
            place = "embedded"
        else:
            place = "cached" if folder == store.cache_folder() / dataset.folder else "PDSEG_DATA"
        typer.echo(f"{name:{width}}  {place:10}  {dataset.title}")
    typer.echo(f"\nCache folder: {store.cache_folder()}")
    typer.echo("Get one with `pdseg data download NAME` or `pdseg data add NAME PATH`.")


@app.command()
def download(
    names: Annotated[list[str], typer.Argument(metavar="NAME", help="The data sets.")],
) -> None:
    """Download data sets into the cache folder, unless they are already here."""
    from pdseg.data_scripts import catalogue

    datasets = {name: catalogue.entry(name) for name in names}  # refuse a typo before downloading
    for name, dataset in datasets.items():
        with download_progress() as progress:
            catalogue.load(name, progress)  # files that are already here must load too
        typer.echo(f"{name} is in {catalogue.obtain(name)}\nCredit: {dataset.credit}")


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The data set.")],
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="Its zip archive, its files or their folder."),
    ],
) -> None:
    """Check a data set that you already have, and copy it into the cache folder."""
    from pdseg.data_scripts import catalogue
    from pdseg.data_scripts.datasets import store

    folder = catalogue.add(name, sources)
    dataset = catalogue.entry(name)
    typer.echo(f"{name} is in {folder}\nCredit: {dataset.credit}")
    if (first := store.locate(dataset)) != folder:
        typer.echo(f"While PDSEG_DATA is set, runs use the copy in {first}.")


@contextmanager
def download_progress() -> Iterator["Progress"]:
    """Yield a callback for `catalogue.load`. It shows a bar for each file, if any is downloaded."""
    with ExitStack() as shown:
        bars = cache(lambda: shown.enter_context(_bars()))
        task = cache(lambda name, total: bars().add_task(name, total=total))
        yield lambda name, done, total: bars().update(task(name, total), completed=done)


def _bars() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
    )
