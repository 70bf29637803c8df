"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config, in Hydra's syntax."),
]
ConfigFolders = Annotated[
    list[Path] | None,
    typer.Option("--config-dir", metavar="DIR", help="A folder with config groups of your own."),
]
Trusted = Annotated[
    list[str] | None,
    typer.Option(
        "--trust",
        metavar="CLASS",
        help="Allow the network class that a saved config names to be imported, which runs it.",
    ),
]
