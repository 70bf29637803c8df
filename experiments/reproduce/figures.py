"""The papers' figures, redrawn from finished runs. Each function yields captions and figures."""

from collections.abc import Iterator
from typing import cast

import torch
from matplotlib.figure import Figure

from pdseg.core.networks.two_phase import TwoPhase
from pdseg.core.problem import some
from pdseg.experiments.reproduce import drawing
from pdseg.experiments.reproduce.drawing import panels, show
from pdseg.experiments.reproduce.study import MISSING_ROWS, Study, data_label
from pdseg.experiments.reproduce.views import Map, View, views
from pdseg.experiments.sweeps.comparison import Value

Figures = Iterator[tuple[str, Figure]]

PHOTOS = 3  # how many of a set are shown


def change_maps(study: Study) -> Figures:
    scenes = {name: _firsts(study, {"dataset": name}) for name in study.values_of("dataset")}
    scenes = {name: runs for name, runs in scenes.items() if runs}
    (first, runs), *others = scenes.items()
    if trained := [run for run in runs.values() if run.config.baseline is None]:
        figure, grid = panels(len(trained), 4, trained[0].maps[0].mask.shape)
        for (given, predicted, wrong, curve), run in zip(grid, trained, strict=True):
            found = run.maps[0]
            show(given, found.pictures["Input"], "clicks", _method(run))
            drawing.annotate(given, found.sample)
            show(predicted, found.pictures["Prediction"], "prediction")
            show(wrong, found.pictures["Errors"], _scored("errors", run))
            if "validation_loss" in run.curves:
                losses = {"training": ([run], "loss"), "validation": ([run], "validation_loss")}
                drawing.curves(curve, losses, "loss")
            else:
                drawing.curves(curve, {"": ([run], "distance")}, "distance to the sets")
        drawing.error_legend(figure)
        yield f"Figure 2, on {data_label(first)}. Clicks on class 1 are red.", figure
    if others:
        methods = study.values_of("method")
        figure, grid = panels(len(others), 1 + len(methods), (1, 1))
        for (given, *rest), (name, runs) in zip(grid, others, strict=True):
            found = next(iter(runs.values())).maps[0]
            show(given, found.pictures["Input"], "clicks", data_label(name))
            drawing.annotate(given, found.sample)
            for axes, method in zip(rest, methods, strict=True):
                if each := runs.get(method):
                    show(axes, each.maps[0].pictures["Errors"], _scored(str(method), each, "\n"))
        drawing.error_legend(figure)
        yield "Each method's errors on the other scenes, which the paper does not use.", figure


def aquifer_map(study: Study) -> Figures:
    method, run = next(iter(_firsts(study, {}).items()))
    found = run.maps[0]
    figure, ((truth, predicted, wrong),) = panels(1, 3, found.mask.shape)
    show(truth, found.pictures["Truth"], "aquifer map and clicks")
    drawing.annotate(truth, found.sample)
    show(predicted, found.pictures["Prediction"], f"prediction: {method}")
    show(wrong, found.pictures["Errors"], _scored("errors", run))
    drawing.error_legend(figure)
    yield f"Figure 4, on {_data(run)}.", figure


def frames(study: Study) -> Figures:
    firsts = _firsts(study, {})
    for pretrained in (False, True):
        runs = [run for run in firsts.values() if study.is_pretrained(run.result) == pretrained]
        if not runs:
            continue
        tests = runs[0].maps[: 2 + pretrained]
        figure, grid = panels(len(runs) + 2, 3, tests[0].mask.shape)
        inputs, *outputs, charts = grid
        if not pretrained:  # a pretrained model would have to be fetched to be run
            sample = runs[0].job.problem[0]
            picture = sample.image.movedim(0, -1) / sample.image.max()
            show(inputs[0], picture.numpy(), "a training frame and its points")
            drawing.annotate(inputs[0], sample)
            for row, run in zip(outputs, runs, strict=True):
                show(row[0], run.model.predict(sample.image, sample.valid)[1].numpy())
        for place, test in enumerate(tests):
            column = place + (not pretrained)
            frame, truth = test.pictures["Input"], test.case.scene.truth
            drawing.overlay(inputs[column], frame, truth, "a validation frame and its truth")
            for row, run in zip(outputs, runs, strict=True):
                show(row[column], run.maps[place].probabilities[1])
        for row, run in zip(outputs, runs, strict=True):
            row[0].set_ylabel(_method(run), fontsize=9)
        seeds = {_method(run): views(study, {"method": _method(run)}) for run in runs}
        titles = {
            "validation_loss": "validation loss",
            "iou": "validation IoU",
            "distance": "distance to the sets",
        }
        for axes, (name, title) in zip(charts, titles.items(), strict=True):
            drawing.curves(axes, {label: (each, name) for label, each in seeds.items()}, title)
        yield (
            f"Figures 6 and 7{' with pretrained features' if pretrained else ''}, on "
            f"{_data(runs[0])}: the probability of a car, and a curve for each seed.",
            figure,
        )


def overlays(study: Study) -> Figures:
    items = [{"dataset.item": each} for each in some(study.values_of("dataset.item"), PHOTOS)]
    rows = [
        runs
        for item in items or [{}]
        for share in study.values_of(MISSING_ROWS)
        if (runs := _firsts(study, {**item, MISSING_ROWS: share}))
    ]
    if not rows:
        return
    methods, first = study.values_of("method"), next(iter(rows[0].values()))
    figure, grid = panels(len(rows), 1 + len(methods), (3, 4))
    for (given, *rest), runs in zip(grid, rows, strict=True):
        run = next(iter(runs.values()))
        share = run.result.values[MISSING_ROWS]
        show(given, run.maps[0].pictures["Input"], f"{share:.0%} of the rows missing")
        drawing.annotate(given, run.maps[0].sample)
        for axes, method in zip(rest, methods, strict=True):
            if each := runs.get(method):
                found, title = each.maps[0], _scored(str(method), each, "\n")
                drawing.overlay(axes, found.pictures["Input"], found.mask, title)
    which = "As figure 8, on photos evenly spaced in" if items else "Figure 8, on"
    yield f"{which} {_data(first)}. What is not the object is faded.", figure


def salient_objects(study: Study) -> Figures:
    """Each method on the test images that the runs kept: some clean ones, or one at each noise."""
    runs = list(_firsts(study, {}).values())
    noisy = list(runs[0].job.more_tests)
    kept = slice(-len(noisy), None)
    tests = runs[0].maps[kept]
    figure, grid = panels(len(tests), 2 + len(runs), tests[0].mask.shape)
    for place, ((given, truth, *rest), test) in enumerate(zip(grid, tests, strict=True)):
        show(given, test.pictures["Input"], "" if place else "input", noisy[place] if noisy else "")
        show(truth, (test.case.scene.truth == 1).astype(float), "" if place else "truth")
        for axes, run in zip(rest, runs, strict=True):
            show(axes, run.maps[kept][place].probabilities[1], "" if place else _method(run))
    yield f"The probability of the object in test images of {_data(runs[0])}.", figure
    if potts := [run for run in runs if run.config.network.get("name") in ("potts1", "potts2")]:
        yield _evolution(potts[0], [tests[0], tests[-1]])


@torch.no_grad()
def _evolution(run: View, tests: list[Map]) -> tuple[str, Figure]:
    inputs = (run.model.inputs(test.sample.image, test.sample.valid)[None] for test in tests)
    states = [cast(TwoPhase, run.model.network).evolution(x)[0].numpy() for x in inputs]
    last = len(states[0]) - 1
    times = [*some(range(last), 5), last]
    figure, grid = panels(len(tests), 1 + len(times), tests[0].mask.shape)
    for (given, *rest), test, u in zip(grid, tests, states, strict=True):
        show(given, test.pictures["Input"], "input")
        for axes, time in zip(rest, times, strict=True):
            show(axes, u[time], f"u after step {time}" if time else "u at the start")
    return f"u evolving over the time steps of {_method(run)}, from 0 (black) to 1.", figure


def _firsts(study: Study, values: dict[str, Value]) -> dict[Value, View]:
    """Of each method, the first finished run with these values."""
    firsts: dict[Value, View] = {}
    for method in study.values_of("method"):
        if found := views(study, {**values, "method": method}):
            firsts[method] = found[0]
    return firsts


def _method(run: View) -> str:
    return str(run.result.values["method"])


def _data(run: View) -> str:
    return data_label(run.result.values["dataset"])


def _scored(title: str, run: View, gap: str = ": ") -> str:
    iou = run.result.measures.get("iou")
    return title if iou is None else f"{title}{gap}IoU {iou:.2f}"
