"""A run's curves as the coordinates of small SVG plots."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

TITLES = {
    "distance": "Distance to the sets",
    "loss": "Loss",
    "validation_loss": "Validation loss",
    "alpha": "α",
    "area": "Area of class 1",
    "iou": "IoU",
}
ACROSS, UP = (46, 200), (164, 24)  # where the axes begin and end, in the template's view box


@dataclass(frozen=True)
class Axis:
    """Maps `low` and `high` to its `ends`."""

    low: float
    high: float
    ends: tuple[int, int]
    least_step: float = 0

    def __call__(self, values: ArrayLike) -> NDArray[np.float64]:
        places = np.interp(np.asarray(values, float), (self.low, self.high), self.ends)
        return np.asarray(places.round(1))

    def ticks(self) -> dict[str, float]:
        """Up to five round numbers, and their places."""
        least = max((self.high - self.low) / 4.9, self.least_step)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {f"{n * step:.5g}": float(self(n * step)) for n in multiples}


def panels(curves: dict[str, list[float]], bounds: tuple[float, float]) -> list[dict[str, Any]]:
    """One for each title. `distance/area` is a further line in the panel of `distance`."""
    steps = np.array(curves["step"], float)
    across = Axis(0, steps[-1], ACROSS, least_step=1)
    found = []
    for key, title in TITLES.items():
        lines = {
            name.partition("/")[2] or "all": np.array(values)
            for name, values in curves.items()
            if name.partition("/")[0] == key and np.isfinite(values).any()
        }
        if not lines:
            continue
        band = bounds if key == "area" and tuple(bounds) != (0, 1) else ()
        values = np.concatenate([*lines.values(), band])
        values = values[np.isfinite(values)]
        margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
        up = Axis(values.min() - margin, values.max() + margin, UP)
        paths = {
            name: _points(across(steps), up(line), np.isfinite(line))
            for name, line in lines.items()
        }
        found.append(
            {"title": title, "lines": paths, "band": up(band).tolist(), "x": across, "y": up}
        )
    return found


def _points(x: NDArray[np.float64], y: NDArray[np.float64], kept: NDArray[np.bool_]) -> str:
    return " ".join(map(str, np.stack([x, y], 1)[kept].ravel().tolist()))
