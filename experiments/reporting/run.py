"""report.html of one run: input, clicks, prediction, errors and curves."""

from typing import Any

from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.config.yaml_files import to_yaml
from pdseg.experiments.reporting.curves import panels
from pdseg.experiments.reporting.maps import ERRORS, Shown, view
from pdseg.experiments.reporting.pages import COLOURS, render
from pdseg.experiments.sources import Source


def run_report(
    config: RunConfig,
    source: Source,
    story: str,
    shown: list[Shown],
    curves: dict[str, list[float]],
    metrics: dict[str, Any],
) -> str:
    return render(
        "run.html",
        config=config,
        config_text=to_yaml(config),
        dataset=source,
        story=story,
        metrics=metrics,
        views=[view(each) for each in shown],
        errors=ERRORS,
        panels=panels(curves, metrics["area_bounds"]) if curves else [],
        colours=COLOURS,
    )
