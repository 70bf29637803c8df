"""Projections beside their peers, on one thread: time, accuracy and growth with size.

python -m benchmarks.speed.projections [--only cases|others|growth|training]

Times are in yardsticks: SciPy's cosine transform of a 512×512 float32 array, timed in the same run.
All inputs are simulated.
"""

import argparse
import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pylops
import pyproximal
import torch
from pyproximal.optimization.cls_primaldual import PrimalDual
from scipy import fft, ndimage, sparse
from torch import Tensor

from pdseg import DistanceLoss, sets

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
    variation = sum(float(y.double().diff(dim=axis).abs().sum()) for axis in range(y.ndim))
    return round((case.variation or 0) * variation, 2)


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


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def yardstick() -> float:
    array = np.random.default_rng(0).random((512, 512), np.float32)
    transform = partial(fft.dctn, array, norm="ortho", workers=1)
    return statistics.median(seconds(transform, 1) for _ in range(200))


def cold(case: Case, y: Tensor) -> tuple[sets.Solution, float]:
    """A projection and its time. Each call has a new set, so its preparation is timed too."""
    priors = [prior(case, y) for _ in range(4)]
    return priors.pop().solve(y[None]), seconds(lambda: priors.pop().solve(y[None]))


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


def peer(case: Case, y: Tensor, best: Tensor) -> tuple[int, float]:
    """pyproximal's iterations and time to the accuracy. It is told the answer, to stop by."""
    assert case.step is not None
    first, terms = peer_problem(case, y)
    matrices, proxes, norms = zip(*terms, strict=True)
    operator = pylops.MatrixMult(sparse.vstack(matrices, "csr", np.float32), dtype="float32")
    others = pyproximal.VStack(list(proxes), nn=[matrix.shape[0] for matrix in matrices])
    copies = operator.shape[1] // y.numel()
    solver = PrimalDual()
    start = np.tile(y.numpy().ravel() / copies, copies)
    state = solver.setup(first, others, operator, start, case.step, 1 / (case.step * sum(norms)))
    spent = 0.0
    for count in range(1, 20_000):
        before = time.process_time()
        state = solver.step(*state)
        spent += time.process_time() - before
        if error(torch.from_numpy(state[0]).view(-1, *y.shape).sum(0), best, y) <= ACCURACY:
            return count, spent
    raise RuntimeError("pyproximal did not converge")


def logits(
    shape: tuple[int, ...], seed: int, weight: float, width: float, trend: float | np.ndarray = -1
) -> np.ndarray:
    """Blobs of `width` pixels, finer ones and white noise, on a `trend`."""
    random = np.random.default_rng(seed)

    def blobs(width: float) -> np.ndarray:
        smooth = ndimage.gaussian_filter(random.standard_normal(shape), width)
        return (smooth - smooth.mean()) / smooth.std()

    return weight * blobs(width) + 0.6 * blobs(2) + 0.35 * random.standard_normal(shape) + trend


def picture(shape: tuple[int, ...], sharpness: float = 1, seed: int = 100) -> Tensor:
    """Noisy blobs, like a network's output: flat at ½ for a low `sharpness`, a mask for a high."""
    return torch.from_numpy(sharpness * logits(shape, seed, 2.5, 24 / len(shape))).sigmoid().float()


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


def cases(unit: float) -> None:
    print("From a cold start. PARSDMM's times are recorded, not run here.")
    print(
        "case             iterations    error  time  target  pyproximal  PARSDMM  speed-up"
        "  at 1e-4: error  time"
    )
    for name, case in CASES.items():
        y = recorded_input(name)
        solution, spent = cold(case, y)
        x, ours, live, tight = solution.points[0], spent / unit, math.inf, ""
        if case.nonzero:
            miss = float((x - y).norm()) / BEST_SPARSE_DISTANCE - 1
            assert x.count_nonzero() <= case.nonzero * y.numel()
            assert x.diff(dim=0).clamp(min=0).sum(0).max() <= 2 + 1e-5
        else:
            before = time.process_time()
            best = prior(case, y).project(y, tolerance=1e-4)
            spent = time.process_time() - before
            answer = Path(os.environ.get("PDSEG_DATA", "")) / "projections" / f"{name}.npz"
            if answer.is_file():
                fine, best = best, torch.from_numpy(np.load(answer)["x_star"])
                tight = f"{error(fine, best, y):16.1e}{spent / unit:6.0f}"
            else:
                tight = "  (no exact answer in PDSEG_DATA: the error is against tolerance 1e-4)"
            miss, live = error(x, best, y), peer(case, y, best)[1] / unit
        print(
            f"{name:17}{int(solution.iterations):10}{miss:9.1e}{ours:6.1f}{case.target:8}"
            f"{'-' if case.nonzero else round(live):>12}{PARSDMM[name]:9}"
            f"{min(live, PARSDMM[name]) / ours:9.1f}×{tight}"
        )
    print("minkowski_card: the error is the distance beyond the best known; PARSDMM's is 0.23.")


def others(unit: float) -> None:
    print("Other inputs: time for the case's number of pixels (error against tolerance 1e-4).")
    print(f"{'case':17}{'odd size':>15}{'near-binary':>15}{'near ½':>15}{'tight':>15}{'loose':>15}")
    for name, case in CASES.items():
        odd = tuple(size * 3 // 4 | 1 for size in case.shape)
        inputs = [(case, picture(odd))]
        inputs += [(case, picture(odd, sharpness, 101)) for sharpness in (20, 0.01)]
        for factor in (0.05, 3.6) if case.variation or name == "slope" else ():
            slopes = tuple((axis, factor * low, factor * high) for axis, low, high in case.slopes)
            changed = replace(case, variation=factor * (case.variation or 0), slopes=slopes)
            inputs.append((changed, picture(odd, seed=102)))
        row = f"{name:17}"
        for variant, y in inputs:
            solution, spent = cold(variant, y)
            miss = "-"
            if not case.nonzero:
                best = prior(variant, y).project(y, tolerance=1e-4)
                miss = f"{error(solution.points[0], best, y):.0e}" if (best != y).any() else "0"
            row += f"{spent / unit * math.prod(case.shape) / y.numel():7.1f} ({miss:>5})"
        print(row, flush=True)


def growth(unit: float) -> None:
    print("Ten times the pixels.\ncase               small   large  ratio")
    for name, case in CASES.items():
        larger = tuple(round(size * 10 ** (1 / len(case.shape))) for size in case.shape)
        small = cold(case, picture(case.shape))[1] / unit
        y = picture(larger)
        large = seconds(partial(prior(case, y).project, y), 1) / unit
        print(f"{name:17}{small:7.1f}{large:8.0f}{large / small:7.1f}", flush=True)


def training(_: float) -> None:
    print("DistanceLoss along a drifting 240×320 output, with warm starts: a step's median ms.")
    print(f"{'set':32}{'default':>10}{'tolerance=0.2':>15}{'warm_iterations=6':>19}")
    shape, size = (240, 320), 240 * 320
    start, end = picture(shape, 0.5), picture(shape, 2) * 0.8 + 0.2 * picture(shape, seed=101)
    clicks = torch.zeros(shape, dtype=torch.bool)
    clicks.view(-1)[end.flatten().topk(2000).indices[::100]] = True
    points, smooth = sets.Points(clicks), sets.TotalVariation(3000)
    area, total = (kind(0.25 * size, 0.45 * size) for kind in (sets.Area, sets.Sum))
    for name, each in {
        "points, area": points & area,
        "points, total variation": points & smooth,
        "points, area, total variation": points & area & smooth,
        "minkowski_1axis, area": prior(CASES["minkowski_1axis"], end) & area,
        "box, sum, one run per line": box(end) & total & sets.OneRunPerLine(),
        "box, area, one run per line": box(end) & area & sets.OneRunPerLine(),
    }.items():
        times = []
        for options in ({}, {"tolerance": 0.2}, {"warm_iterations": 6}):
            loss = partial(DistanceLoss({0: each}, **options), ids=[0])
            outputs = (start.lerp(end, step / 50)[None, None] for step in range(8))
            times.append(1e3 * statistics.median(seconds(partial(loss, y), 1) for y in outputs))
        print(f"{name:32}{times[0]:10.1f}{times[1]:15.1f}{times[2]:19.1f}", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (cases, others, growth, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    torch.set_num_threads(1)
    for name in [only] if only else parts:
        unit = yardstick()
        print(f"\nOne yardstick is {unit * 1e3:.2f} ms.")
        parts[name](unit)


if __name__ == "__main__":
    main()
