"""The solver beside its peers, from a cold start: time, accuracy and growth with size.

python -m benchmarks.speed.projections [--only cases others growth]

A yardstick is SciPy's cosine transform of a 512×512 float32 array, timed in the same run. All
inputs are simulated.
"""

import math
import os
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pylops
import pyproximal
import torch
from pyproximal.optimization.cls_primaldual import PrimalDual
from scipy import fft, sparse
from torch import Tensor

from benchmarks.maps import dimensions, logits, picture, variation
from benchmarks.timing import (
    Call,
    has_data,
    main,
    peak_megabytes,
    print_header,
    print_row,
    quickest,
)
from pdseg import sets

ACCURACY = 1e-2


@dataclass(frozen=True)
class Case:
    """One kind of set. `step` is pyproximal's best primal step on the recorded case."""

    shape: tuple[int, ...]
    target: int
    step: float | None
    variation: float | None = None  # the TV radius, as a share of TV(y)
    bounds: tuple[float, float] | None = (0, 1)
    total: tuple[float, float] | None = None  # bounds on the sum, as shares of that of y
    slopes: tuple[tuple[int, float, float], ...] = ()  # axis, lower, upper
    rise_axes: tuple[int, ...] = ()  # of a rising plus a falling component, in a box
    nonzero: float | None = None  # the cardinality, as a share of the pixels


CASES = {
    "tv_ball": Case((176, 240), 40, 0.1, variation=0.25, bounds=None),
    "tv_box": Case((176, 240), 37, 0.1, variation=0.25, total=(0.5, 0.75)),
    "tv_3d": Case((32, 64, 64), 300, 0.03, variation=0.25, bounds=(0.1, 0.8)),
    "monotone": Case((240, 320), 10, 0.01, slopes=((0, 0, math.inf),)),
    "slope": Case((176, 240), 58, 0.03, slopes=((0, -0.02, 0.02), (1, -0.02, 0.02))),
    "minkowski_1axis": Case((120, 160), 50, 1, rise_axes=(0,)),
    "minkowski_2axes": Case((120, 160), 250, 0.3, rise_axes=(0, 1)),
    "minkowski_card": Case((120, 160), 250, None, rise_axes=(0,), nonzero=0.25),
}
# SetIntersectionProjection.jl 0.2.5 in yardsticks, with the best of a dozen settings for each case
PARSDMM = dict(zip(CASES, (120, 110, 1226, 747, 188, 499, 776, 500), strict=True))
BEST_SPARSE_DISTANCE = 36.46395  # of minkowski_card, from a dynamic programme over its columns


def radius(case: Case, y: Tensor) -> float:
    return round((case.variation or 0) * variation(y), 2)


def sum_bounds(case: Case, y: Tensor) -> list[int]:
    return [round(share * float(y.double().sum())) for share in case.total or ()]


def box(y: Tensor) -> sets.Box:
    return sets.Box(10, 10, y.shape[1] - 10, y.shape[0] - 10)


def prior(case: Case, y: Tensor) -> sets.ConstraintSet:
    parts: list[sets.ConstraintSet] = [sets.Slope(*slope) for slope in case.slopes]
    if case.variation:
        parts.append(sets.TotalVariation(radius(case, y)))
    if case.bounds:
        parts.append(sets.Bounds(*case.bounds))
    if case.total:
        parts.append(sets.Sum(*sum_bounds(case, y)))
    if case.rise_axes:
        rising, falling = (
            sets.Intersection(*(sets.Monotone(axis, up) for axis in case.rise_axes))
            & sets.Bounds(-1, 1)
            for up in (True, False)
        )
        parts += [rising + falling, box(y)]
    if case.nonzero:
        parts.append(sets.Cardinality(case.nonzero * y.numel()))
    return sets.Intersection(*parts)


def yardsticks(*calls: Call) -> list[float]:
    array = np.random.default_rng(0).random((512, 512), np.float32)
    unit, *seconds = quickest(lambda: [fft.dctn(array, norm="ortho") for _ in range(10)], *calls)
    return [10 * each / unit for each in seconds]


def cold(case: Case, y: Tensor, tolerance: float = ACCURACY) -> Call:
    """A copy of a set has no plan, so its preparation is timed too."""
    made = prior(case, y)
    return lambda: copy(made).solve(y[None], tolerance=tolerance)


def error(x: Tensor, best: Tensor, y: Tensor) -> float:
    return float((x - best).norm() / (y - best).norm())


def difference(shape: tuple[int, ...], axis: int) -> sparse.csr_array:
    steps = sparse.eye_array(shape[axis] - 1, shape[axis], k=1)
    steps -= sparse.eye_array(shape[axis] - 1, shape[axis])
    before, after = (
        sparse.eye_array(math.prod(part)) for part in (shape[:axis], shape[axis + 1 :])
    )
    return sparse.kron(sparse.kron(before, steps), after, format="csr")


def peer_problem(case: Case, y: Tensor) -> tuple[pyproximal.ProxOperator, list[tuple]]:
    """The case as f(x) + Σ g(K x) for pyproximal: f, and each K with its g and its ‖K‖²."""
    shape, size, flat = tuple(y.shape), y.numel(), y.numpy().ravel()
    same, misfit = sparse.eye_array(size), pyproximal.L2(b=flat)
    if case.rise_axes:  # the unknowns are the two components
        both = sparse.hstack([same, same])
        inside = box(y).project(torch.ones(shape)).numpy().ravel()
        terms = [(both, misfit, 2), (both, pyproximal.Box(0, inside), 2)]
        for axis in case.rise_axes:
            steps = difference(shape, axis)
            terms.append((sparse.block_diag([steps, -steps]), pyproximal.Box(0, np.inf), 4))
        return pyproximal.Box(-1, 1), terms
    terms = [(difference(shape, a), pyproximal.Box(low, high), 4) for a, low, high in case.slopes]
    if case.variation:
        steps = sparse.vstack([difference(shape, axis) for axis in range(y.ndim)])
        terms.append((steps, pyproximal.L1Ball(steps.shape[0], radius(case, y)), 4 * y.ndim))
    if case.bounds:
        terms.append((same, pyproximal.Box(*case.bounds), 1))
    if case.total:
        scale = size**-0.5
        limits = (scale * end for end in sum_bounds(case, y))
        terms.append((sparse.csr_array(np.full((1, size), scale)), pyproximal.Box(*limits), 1))
    return misfit, terms


def peer(case: Case, y: Tensor, best: Tensor) -> Call:
    """pyproximal's iterations up to the accuracy. They are counted beforehand, from the answer."""
    first, terms = peer_problem(case, y)
    matrices, proxes, norms = zip(*terms, strict=True)
    operator = pylops.MatrixMult(sparse.vstack(matrices, "csr", np.float32), dtype="float32")
    others = pyproximal.VStack(list(proxes), nn=[matrix.shape[0] for matrix in matrices])
    copies = operator.shape[1] // y.numel()

    def points():
        solver, start = PrimalDual(), np.tile(y.numpy().ravel() / copies, copies)
        state = solver.setup(
            first, others, operator, start, case.step, 1 / (case.step * sum(norms))
        )
        while True:
            state = solver.step(*state)
            yield torch.from_numpy(state[0]).view(-1, *y.shape)

    needed = next(n for n, x in enumerate(points()) if error(x.sum(0), best, y) <= ACCURACY)
    return lambda: next(islice(points(), needed, None))


def recorded_input(name: str) -> Tensor:
    """The input on which PARSDMM was timed."""
    shape = CASES[name].shape
    rows, columns = np.indices(shape[:2])
    hill = 6 * np.exp(-(((rows - 60) / 36) ** 2) - ((columns - 80) / 50) ** 2) - 2.5
    recipe = {
        "tv_ball": (1, 2.5, 12),
        "tv_box": (2, 2.5, 12),
        "tv_3d": (3, 2.5, 6),
        "monotone": (4, 1.5, 16, np.linspace(-3, 3, shape[0])[:, None]),
        "slope": (5, 2.5, 12),
    }.get(name, (6, 1.5, 8, hill))
    return torch.from_numpy(logits(shape, *recipe)).sigmoid().float()


def cases() -> None:
    print("\n### The solver from a cold start, in yardsticks\n")
    print("PARSDMM's times are recorded. The last error is the distance beyond the best known.")
    if not (exact := has_data()):
        print("So errors are against pdseg's own result at tolerance 1e-4.")
    print()
    titles = "iterations", "error", "time", "target", "pyproximal", "PARSDMM", "speed-up"
    print_header("case", "input", *titles, "error at 1e-4", "time at 1e-4")
    for name, case in CASES.items():
        y = recorded_input(name)
        solution = cold(case, y)()
        x, live, tight = solution.points[0], math.inf, ("", "")
        if case.nonzero:
            assert x.count_nonzero() <= case.nonzero * y.numel()
            assert x.diff(dim=0).clamp(min=0).sum(0).max() <= 2 + 1e-5
            miss = float((x - y).norm()) / BEST_SPARSE_DISTANCE - 1
        else:
            best = fine = cold(case, y, 1e-4)().points[0]
            if exact:
                answer = Path(os.environ["PDSEG_DATA"], "projections", f"{name}.npz")
                best = torch.from_numpy(np.load(answer)["x_star"])
            live, slow = yardsticks(peer(case, y, best), cold(case, y, 1e-4))
            miss = error(x, best, y)
            tight = f"{error(fine, best, y):.1e}" if exact else "", f"{slow:.0f}"
        (ours,) = yardsticks(cold(case, y))
        print_row(
            f"`{name}`",
            dimensions(case.shape),
            int(solution.iterations),
            f"{miss:.1e}",
            f"{ours:.1f}",
            case.target,
            "" if case.nonzero else f"{live:,.0f}",
            f"{PARSDMM[name]:,}",
            f"{min(live, PARSDMM[name]) / ours:.1f}×",
            *tight,
        )


def others() -> None:
    print("\n### The same sets on other inputs and radii\n")
    print("Yardsticks for as many pixels as above, and the error against tolerance 1e-4.\n")
    print_header("case", "odd size", "near-binary", "near ½", "tight", "loose")
    for name, case in CASES.items():
        odd = tuple(size * 3 // 4 | 1 for size in case.shape)
        inputs = [(case, picture(odd))]
        inputs += [(case, picture(odd, sharpness, 101)) for sharpness in (20, 0.01)]
        for factor in (0.05, 3.6) if case.variation or name == "slope" else ():
            slopes = tuple((axis, factor * low, factor * high) for axis, low, high in case.slopes)
            changed = replace(case, variation=factor * (case.variation or 0), slopes=slopes)
            inputs.append((changed, picture(odd, seed=102)))
        cells = [""] * 5
        for place, time in enumerate(yardsticks(*(cold(*each) for each in inputs))):
            variant, y = inputs[place]
            cells[place] = f"{time * math.prod(case.shape) / y.numel():.1f}"
            if not case.nonzero:
                x, best = (cold(variant, y, each)().points[0] for each in (ACCURACY, 1e-4))
                cells[place] += f" ({error(x, best, y) if (best != y).any() else 0:.0e})"
        print_row(f"`{name}`", *cells)


def growth() -> None:
    print("\n### Ten times the pixels, in yardsticks\n")
    print_header("case", "small", "large", "ratio (target: at most 20)", "peak MB, large")
    for name, case in CASES.items():
        larger = tuple(round(size * 10 ** (1 / len(case.shape))) for size in case.shape)
        calls = [cold(case, picture(shape)) for shape in (case.shape, larger)]
        (small,), (large,) = map(yardsticks, calls)
        peak = peak_megabytes(calls[1])
        print_row(
            f"`{name}`", f"{small:.1f}", f"{large:,.0f}", f"{large / small:.1f}", f"{peak:.0f}"
        )


if __name__ == "__main__":
    main(cases, others, growth)
