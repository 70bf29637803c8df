"""`pdseg list`: what can be chosen."""

from typing import Annotated

import typer

from pdseg.cli.options import ConfigFolders
from pdseg.core.errors import unknown


def list_options(
    group: Annotated[str | None, typer.Argument(help="Show only this group.")] = None,
    config_dir: ConfigFolders = None,
) -> None:
    """Show the experiments, presets, data sets, networks, sweeps and other choices."""
    from pdseg.experiments.config.groups import GROUPS, options, summary

    groups = (*GROUPS, "sweep")
    if group is not None and group not in groups:
        raise unknown("group", group, groups)
    for name in groups if group is None else [group]:
        found = options(name, config_dir or [])
        typer.echo(name)
        width = max(map(len, found))
        for option, path in found.items():
            typer.echo(f"  {option:{width}}  {summary(path)}")
