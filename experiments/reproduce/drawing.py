"""The panels that the figures are made of."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from numpy.typing import NDArray

from pdseg.core.problem import Sample
from pdseg.core.sets import Box
from pdseg.experiments.reporting.maps import ERRORS, MOST_CLICKS, Picture
from pdseg.experiments.reporting.pages import COLOURS
from pdseg.experiments.reproduce.views import View
from pdseg.experiments.sweeps.plots import plain

WIDTH = 10.5  # inches


def panels(rows: int, columns: int, shape: Sequence[int]) -> tuple[Figure, Any]:
    """A figure, and its rows of axes for pictures of about this shape. They start out blank."""
    side = min(WIDTH / columns, 3.0)
    height = side * min(shape[0] / shape[1], 1.3) + 0.3
    figure = Figure((side * columns, height * rows + 0.6), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    return figure, grid


def show(axes: Axes, picture: NDArray[Any], title: str = "", row: str = "") -> None:
    """Floats are from 0 to 1. `row` stands on the left."""
    most = 255 if picture.dtype == np.uint8 else 1
    axes.imshow(picture, cmap="gray", vmin=0, vmax=most)
    axes.set_axis_on()
    axes.set(xticks=[], yticks=[])
    letters = int(14 * axes.bbox.width / axes.figure.dpi) + 6
    axes.set_title(
        plain("\n".join(textwrap.fill(line, letters) for line in title.splitlines())), fontsize=9
    )
    axes.set_ylabel(plain(row), fontsize=9)


def annotate(axes: Axes, sample: Sample) -> None:
    """Clicks of class 1 in red and others in white, and any box."""
    where, classes = (each.numpy() for each in sample.clicks)
    if 0 < len(where) <= MOST_CLICKS:
        y, x = np.unravel_index(where, sample.valid.shape)
        colours = ["red" if each == 1 else "white" for each in classes]
        axes.scatter(x, y, 16, colours, edgecolors="black", linewidths=0.5)
    for box in (part for part in sample.parts if isinstance(part, Box)):
        corner, size = (box.x0 - 0.5, box.y0 - 0.5), (box.x1 - box.x0, box.y1 - box.y0)
        axes.add_patch(Rectangle(corner, *size, fill=False, edgecolor="red"))


def overlay(axes: Axes, picture: Picture, mask: Picture, title: str) -> None:
    """The picture, faded outside class 1."""
    inside = mask == 1
    show(axes, np.where(inside[..., None], picture, 170 + picture // 4), title)
    if inside.any() and not inside.all():
        axes.contour(inside, [0.5], colors=[COLOURS[1]], linewidths=1)


def curves(axes: Axes, lines: Mapping[str, tuple[Sequence[View], str]], title: str) -> None:
    """For each label, one curve of some runs, in one colour."""
    for colour, (label, (runs, name)) in zip(COLOURS, lines.items(), strict=False):
        for place, run in enumerate(each for each in runs if name in each.curves):
            steps, values = run.curves["step"], run.curves[name]
            axes.plot(steps, values, color=colour, lw=1.2, label=None if place else plain(label))
    if axes.lines:
        axes.set_axis_on()
        axes.set_title(title, fontsize=9)
        axes.set_xlabel("step", fontsize=8)
        axes.locator_params("x", integer=True, nbins=5)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        if len(lines) > 1:
            axes.legend(fontsize=8, frameon=False)


def error_legend(figure: Figure) -> None:
    patches = [
        Patch(color=f"#{bytes(colour).hex()}", label=name)
        for name, colour in ERRORS.items()
        if name != "right"
    ]
    figure.legend(handles=patches, loc="outside lower center", ncols=4, fontsize=9, frameon=False)
