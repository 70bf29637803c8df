"""Bad input raises one line that names the set and the value."""

import math
import pickle
import subprocess
import sys

import pytest
import torch

from pdseg.core import sets
from pdseg.core.errors import InputError

Y = torch.zeros(4, 6)
HOLED = torch.tensor([[0, math.nan]])
BAD = {
    "TotalVariation: radius must be a number of at least 0, not -1": lambda: sets.TotalVariation(
        -1
    ),
    "L1Ball: radius .* not nan": lambda: sets.L1Ball(math.nan),
    "L2Ball: radius .* not '3'": lambda: sets.L2Ball("3"),
    r"Bounds: lower \(1\) is above upper \(0\)": lambda: sets.Bounds(1, 0),
    r"Bounds.* from 2 to 1, at \[1\]": lambda: sets.Bounds(torch.tensor([0, 2]), 1),
    r"Bounds: upper holds nan at \[0, 1\]": lambda: sets.Bounds(0, HOLED),
    "Bounds.*shapes of lower and upper": lambda: sets.Bounds(torch.zeros(2), torch.ones(3)),
    r"Bounds.*upper has shape \(6, 4\).*\(4, 6\)": lambda: sets.Bounds(0, Y.T).project(Y),
    "Cardinality: n .* not -2": lambda: sets.Cardinality(-2),
    r"Area\(2.2, 2.8\): no whole number": lambda: sets.Area(2.2, 2.8),
    "Points: ones must be a boolean mask": lambda: sets.Points(Y),
    r"Points: the pixel at \[0, 0\] is in both": lambda: sets.Points(Y == 0, Y == 0),
    r"Points.*shape, \(6, 4\)": lambda: sets.Points(Y == 0).project(Y.T),
    r"Box: x1 \(1\) must be above x0 \(3\)": lambda: sets.Box(3, 0, 1, 2),
    "Box.*y1 is 6, but the image ends at y=4": lambda: sets.Box(0, 0, 4, 6).project(Y),
    r"^Monotone\(2\).*no axis 2": lambda: (sets.Bounds() & sets.Monotone(2)).project(Y),
    "Slope: axis must be a whole number, not 0.5": lambda: sets.Slope(0.5),
    r"L1Ball\(1\).along\(3\).*no axis 3": lambda: sets.L1Ball(1).along(3).project(Y),
    "TotalVariation: spacing must be positive": lambda: sets.TotalVariation(1, spacing=(1, 0)),
    r"spacing \(1.0, 1.0, 1.0\)": lambda: sets.TotalVariation(1, spacing=(1, 1, 1)).project(Y),
    "TotalVariation.*weights must not be negative": lambda: sets.TotalVariation(1, weights=Y - 1),
    "EdgeWeightedTV.*image must have shape": lambda: sets.EdgeWeightedTV(1, Y).project(Y),
    r"Rank\(1\): it takes two axes": lambda: sets.Rank(1).project(Y[None]),
    r"Subspace.*\(count, 4, 6\)": lambda: sets.Subspace(Y).project(Y),
    "Histogram.*must rise": lambda: sets.Histogram([1, 0], [2, 2]),
    "Centroid.*from 0 to 3": lambda: sets.Centroid(0, 5, 6).project(Y),
    "wavelet 'hair'; did you mean 'haar'": lambda: sets.Wavelet("hair"),
    r"Linear.*fails on an array of shape \(4, 6\)": lambda: sets.L1Ball(1).of(Y).project(Y),
    "takes an operator such as": lambda: sets.L1Ball(1).of(sets.DCT),
    "Intersection joins sets, not int": lambda: sets.Bounds() & 3,
    r"TotalVariation\(1\): the input holds nan at \[0, 1\]": lambda: sets.TotalVariation(1).project(
        HOLED
    ),
    r"Sum.*valid must be .* \(4, 6\), not .* \(6, 4\)": lambda: sets.Sum().project(Y, Y.T == 0),
    "Sum.*tolerance": lambda: sets.Sum().project(Y, tolerance=0),
    r"Sum.*shape \(0, 3\)": lambda: sets.Sum().project(torch.zeros(0, 3)),
}


@pytest.mark.parametrize(("message", "attempt"), BAD.items(), ids=list(BAD))
def test_bad_input(message, attempt):
    with pytest.raises(InputError, match=message) as caught:
        attempt()
    assert "\n" not in str(caught.value)


def test_an_empty_set_error_crosses_processes():
    with pytest.raises(sets.EmptySetError) as caught:
        (sets.Area(30, 40) & sets.Bounds(0, 1)).project(Y)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_selection_loads_no_compiler():
    code = """
import sys, torch
from pdseg.experiments.config.constraints import build_constraints
labels = torch.full((5, 5), -1)
tree = {"points": {}, "area": {"lower": 0.2, "upper": 0.4}, "box": [0, 0, 4, 4]}
build_constraints(tree, labels=labels, study_area=labels < 0, classes=2)
assert not {"numba", "scipy", "pywt"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
