"""A measure against one key."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdseg.experiments.reporting.pages import COLOURS
from pdseg.experiments.sweeps.comparison import (
    MEASURES,
    Result,
    Value,
    grouped,
    spread,
    telling_keys,
)

MARKERS = "osD^vPX*"
MOST_TICKS = 12


def plot(results: Sequence[Result], key: str, measure: str) -> Figure | None:
    """One line for each setting of the other keys, or None if there is nothing to compare."""
    done = [run for run in results if measure in run.measures]
    values = [value for (value,) in grouped(done, [key])]
    if len(values) < 2:
        return None
    by, pooled = _line_keys(done, key)
    lines = grouped(done, by)
    figure = Figure((7.6, 4), layout="constrained")
    axes = figure.subplots()
    numeric = not any(isinstance(value, str) for value in values)
    places = _numbers(axes, values) if numeric else _categories(axes, values)
    for index, (name, runs) in enumerate(lines.items()):
        points = sorted(
            (places[value], *(spread(each, measure) or ()))
            for (value,), each in grouped(runs, [key]).items()
        )
        x, mean, deviation = np.array(points, float).T  # NaN where one run has no deviation
        label = _short(", ".join(map(str, name)))
        style: dict[str, Any] = {"color": COLOURS[index], "marker": MARKERS[index]}
        style["label"] = f" {label}"  # a legend leaves out labels that start with an underscore
        if numeric and key != "seed":
            axes.plot(x, mean, markersize=4, **style)
            band = np.nan_to_num(deviation)
            axes.fill_between(x, mean - band, mean + band, color=COLOURS[index], alpha=0.13, lw=0)
        else:
            x += (index - (len(lines) - 1) / 2) * min(0.12, 0.6 / len(lines))
            axes.errorbar(x, mean, deviation, linestyle="none", markersize=5, capsize=2, **style)
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.01), min(high, 1.01))
    axes.set_xlabel(_short(key))
    axes.set_ylabel(MEASURES[measure][0])
    axes.grid(axis="y", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    over = ", ".join(pooled if key == "seed" else ["seeds", *pooled])
    title = f"Mean ± standard deviation over {_short(over, 50)}" if over else "Each point is a run"
    if "dataset" not in (key, *by) and any(run.simulated for run in done):
        title += "; simulated data" if all(run.simulated for run in done) else "; some simulated"
    axes.set_title(title, loc="left", fontsize=9, color="0.35")
    if by:
        figure.legend(loc="outside right upper", title=_short(", ".join(by)), frameon=False)
    return figure


def _line_keys(results: Sequence[Result], key: str) -> tuple[list[str], list[str]]:
    """The keys that get lines of their own, the data set first, and those too many for that."""
    by: list[str] = []
    pooled = []
    for other in sorted(telling_keys(results), key=lambda other: other != "dataset"):
        if len(grouped(results, [key, *by, other])) == len(grouped(results, [key, *by])):
            continue  # it moves together with those
        if len(grouped(results, [*by, other])) <= len(COLOURS):
            by.append(other)
        else:
            pooled.append(other)
    return by, pooled


def _numbers(axes: Axes, values: Sequence[Value]) -> dict[Value, float]:
    places: dict[Value, float] = {value: float(value) for value in values}
    x = np.sort(list(places.values()))
    if x[0] > 0 and len(x) > 2 and np.diff(x).max() > 3 * np.diff(x).min():
        axes.set_xscale("log")
    if len(x) <= MOST_TICKS:
        axes.set_xticks(x, [f"{value:g}" for value in x])
        axes.minorticks_off()
    return places


def _categories(axes: Axes, values: Sequence[Value]) -> dict[Value, float]:
    labels = [_short(str(value)) for value in values]
    axes.set_xticks(range(len(values)), labels)
    axes.set_xlim(-0.5, len(values) - 0.5)
    if len(values) * max(map(len, labels)) > 60:
        for label in axes.get_xticklabels():
            label.set(rotation=25, horizontalalignment="right")
    return {value: index for index, value in enumerate(values)}


def _short(text: str, most: int = 36) -> str:
    return plain(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return content.getvalue()


def plain(text: str) -> str:
    """`text` as a label that Matplotlib does not read as mathematics."""
    return text.replace("$", r"\$")
