"""The `pdseg` command. Each command imports what it needs when it runs, so help is quick."""

import re
import sys
from typing import Annotated

import typer

import pdseg
from pdseg.cli import assess, data, listing, reproduce, run, segment, sweep
from pdseg.core.errors import PdsegError
from pdseg.experiments.process import tune

_NO_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=segment.Command)(segment.segment)
app.command(cls=segment.Command)(segment.predict)
app.command()(assess.assess)
app.command()(run.run)
app.command()(run.resume)
app.command()(sweep.sweep)
app.command()(sweep.report)
app.command()(reproduce.reproduce)
app.command("list")(listing.list_options)
app.add_typer(data.app, name="data")


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"pdseg {pdseg.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    """Segmentation from a few clicks and what is known about the answer.

    Start with `pdseg run hyperspectral`.
    """


def main() -> None:
    tune()
    try:
        app(prog_name="pdseg")
    except (PdsegError, OSError) as error:
        typer.echo(f"pdseg: {error}", err=True)
        sys.exit(error.status if isinstance(error, PdsegError) else 1)
    except (MemoryError, RuntimeError) as error:
        # PyTorch has no class of its own for this on a CPU.
        if isinstance(error, RuntimeError) and not _NO_MEMORY.search(str(error)):
            raise
        typer.echo("pdseg: out of memory; try a smaller image, batch or network", err=True)
        sys.exit(1)
