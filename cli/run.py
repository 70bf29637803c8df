"""`pdseg run` and `pdseg resume`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pdseg.cli.data import download_progress
from pdseg.cli.options import ConfigFolders, Overrides, Trusted
from pdseg.cli.segment import write_what_is_left
from pdseg.core.errors import InputError

if TYPE_CHECKING:
    from pdseg.experiments.config.schema import RunConfig


def run(
    experiment: Annotated[
        str,
        typer.Argument(metavar="EXPERIMENT", help="A name from `pdseg list`, or a config.yaml."),
    ],
    overrides: Overrides = None,
    config_dir: ConfigFolders = None,
    trust: Trusted = None,
    show_config: Annotated[
        bool, typer.Option("--show-config", help="Print the resolved config instead of training.")
    ] = False,
) -> None:
    """Train on a scene, and write the mask, the model and a report to a run folder.

    For example: pdseg run hyperspectral dataset=ottawa network=resnet seed=1
    """
    from pdseg.experiments.config.compose import compose
    from pdseg.experiments.config.yaml_files import to_yaml

    config = compose(experiment, overrides or [], config_dir or [], trust or [])
    if show_config:
        from pdseg.experiments.config.components import completed

        typer.echo(to_yaml(completed(config)), nl=False)
    else:
        _train(config, Path(config.output_dir).expanduser() if config.output_dir else None)


def resume(
    folder: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The run's folder.")],
    trust: Trusted = None,
) -> None:
    """Continue a run that was stopped or killed, from its last checkpoint."""
    from pdseg.experiments import run_folder
    from pdseg.experiments.config.schema import check_trusted

    config = run_folder.read_config(folder)
    if run_folder.is_finished(folder):
        typer.echo("This run is already finished.")
        metrics = run_folder.read_metrics(folder)
        try:
            _summarise(metrics, folder)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{folder / run_folder.METRICS} is damaged") from None
    else:
        check_trusted(config.network, trust or [])
        _train(config, folder)
    if config.dataset.get("name") == "files":
        write_what_is_left(folder, config, trust or [])


def _train(config: "RunConfig", folder: Path | None) -> None:
    from pdseg.cli.progress import training_progress
    from pdseg.experiments import run_folder
    from pdseg.experiments.config.components import completed
    from pdseg.experiments.loading import load_source
    from pdseg.experiments.run import execute
    from pdseg.experiments.setup import device_of, set_up

    config = completed(config)
    device_of(config)
    if folder is not None:
        run_folder.check_free(folder, config)
    with download_progress() as progress:
        source = load_source(config.dataset, progress)
    setup = set_up(config, source)
    folder = folder or run_folder.new_folder(Path("runs"), config.dataset["name"])
    typer.echo(f"{source.title}\nTraining in {folder}")
    with training_progress(config.steps) as watch:
        metrics = execute(setup, folder, watch)
    _summarise(metrics, folder)


def _summarise(metrics: dict[str, Any], folder: Path) -> None:
    lower, upper = metrics["area_bounds"]
    simulated = " on simulated data" if metrics["simulated_data"] else ""
    scores = "Done"
    if "iou" in metrics:
        scores = f"IoU {metrics['iou']:.3f} and Dice {metrics['dice']:.3f}"
    bounds = f" (bounds {lower:.1%} to {upper:.1%})" if (lower, upper) != (0, 1) else ""
    typer.echo(
        f"{scores}{simulated}, in {metrics['seconds']:.1f} s\n"
        f"Area {metrics['area']:.1%}{bounds}; "
        f"distance to the constraint set {metrics['distance']:.3g}"
    )
    for caution in metrics["cautions"]:
        typer.secho(f"Caution: {caution}", fg="yellow")
    typer.echo(f"Report: {folder / 'report.html'}")
