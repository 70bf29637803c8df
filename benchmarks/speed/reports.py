"""The report of one run, and `pdseg report`, `reproduce --report-only` and `list`."""

import io
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import zoom

from benchmarks.speed.sweeps import IMPORTS
from benchmarks.timing import Table, main, pdseg, python
from pdseg.data_scripts.scene import CHANGE, Scene
from pdseg.experiments.config.yaml_files import to_yaml
from pdseg.experiments.job import Case, sample_of
from pdseg.experiments.reporting.maps import LONGEST, Shown, pictures
from pdseg.experiments.reporting.run import run_report
from tests.runs import metrics_of, setup_of

SMOKE = ("hyperspectral", "preset=smoke")
# Reads the runs' two files, and saves a bare plot for each of the three keys.
BARE_COMPARISON = """
import io, json, pathlib, jinja2, pydantic, typer, yaml
from matplotlib.figure import Figure
for run in pathlib.Path("runs").iterdir():
    yaml.load((run / "config.yaml").read_bytes(), yaml.CSafeLoader)
    json.loads((run / "metrics.json").read_bytes())
for _ in range(3):
    Figure((7.6, 4)).subplots().figure.savefig(io.BytesIO(), dpi=130)
"""


def simulated(side: int) -> Shown:
    """Two noisy dates of smooth fields, with a truth, and a map that nearly has it."""
    random = np.random.default_rng(0)
    fields = zoom(random.normal(size=(4, 20, 20)).astype("f4"), (1, side / 20, side / 20), order=1)
    before, after = fields[:3] + random.standard_normal((2, 3, side, side), "f4") / 10
    chance = 1 / (1 + np.exp(-8 * (fields[3] + after[0] - before[0])))
    truth = (fields[3] > 0).astype(np.uint8)
    scene = Scene(after, before, np.ones_like(truth, bool), truth, CHANGE, (0, 1, 2))
    mask = (chance > 0.5).astype(np.uint8)
    return Shown(Case(scene, sample_of(scene)), np.stack([1 - chance, chance]), mask)


def encode(maps: list) -> None:
    for picture in maps:
        picture.save(io.BytesIO(), "jpeg" if picture.mode == "RGB" else "png", compress_level=1)


def plotted(maps: list, curves: dict[str, list[float]]) -> None:
    """The same panels in one Matplotlib figure. It is handed the finished pictures."""
    figure = Figure((11, 10))
    grid = figure.subplots(3, 3).flat
    for picture in maps:
        next(grid).imshow(picture)
    for name in curves.keys() - {"step"}:
        next(grid).plot(curves["step"], curves[name])
    figure.savefig(io.BytesIO(), format="png")


def one_run() -> None:
    table = Table("The report of a run", "encoding its six pictures")
    setup, metrics = setup_of(*SMOKE), metrics_of(*SMOKE)
    steps = list(range(10, 1001, 10))
    curves = {"step": steps} | {name: [1 / n for n in steps] for name in ("loss", "area", "iou")}
    for side in (320, 1000, 3200):
        shown, thin = simulated(side), -(-side // LONGEST)
        whole = pictures(shown.case.scene, shown.mask, shown.probabilities).values()
        maps = [picture.resize((side // thin,) * 2, resample=0) for picture in whole]
        table.row(
            "`report.html`",
            f"two dates of {side:,}²",
            partial(run_report, setup.config, setup.source, "", [shown], curves, metrics),
            partial(encode, maps),
            ("Matplotlib", partial(plotted, maps, curves)),
        )


def write_runs(folder: Path, count: int) -> None:
    """Run folders that differ in two keys and the seed, with made-up scores."""
    config, metrics = setup_of(*SMOKE).config, metrics_of(*SMOKE)
    for n in range(count):
        (run := folder / str(n)).mkdir(parents=True)
        changes = {"steps": 10 + n % 2, "batch_size": 1 + n // 2 % 3, "seed": n // 6}
        (run / "config.yaml").write_text(to_yaml(config.model_copy(update=changes)), "utf-8")
        (run / "metrics.json").write_text(json.dumps(metrics | {"iou": n % 7 / 7}))


def commands() -> None:
    table = Table("Commands that compare runs", "imports, parsing the runs' files, and bare plots")
    with tempfile.TemporaryDirectory() as scratch:
        python("-c", "import matplotlib.font_manager")  # which builds its cache the first time
        table.row("`pdseg list`", "", pdseg("list"), python("-c", "import typer"))
        for count in (10, 100, 1000):
            write_runs((folder := Path(scratch, str(count))) / "runs", count)
            table.row(
                "`pdseg report`",
                f"{count:,} runs",
                pdseg("report", "runs", folder=folder),
                python("-c", BARE_COMPARISON, folder=folder),
            )
        section = ["reproduce", "aquifer", "dataset=basin", "preset=smoke", "-o", scratch]
        pdseg(*section)
        table.row(
            "`pdseg reproduce --report-only`",
            "one section of 9 runs",
            pdseg(*section, "--report-only"),
            python("-c", IMPORTS),
        )


if __name__ == "__main__":
    main(one_run, commands)
