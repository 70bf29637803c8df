"""Every set and operator on a small image, a large one and a volume, and on a GPU if there is one.

python -m benchmarks.speed.sets [--only exact iterative operators gpu]

All inputs are simulated. A set keeps its plan from call to call, as it does in training.
"""

import math
from functools import cache, partial

import numpy as np
import pylops
import torch
from pyproximal import projection
from scipy import fft, optimize

from benchmarks.maps import dimensions, picture, variation
from benchmarks.timing import (
    Table,
    duration,
    main,
    peak_megabytes,
    print_header,
    print_row,
    quickest,
)
from pdseg import sets

SHAPES = (150, 200), (470, 640), (40, 84, 90)  # the last two have ten times the pixels
UNIT = sets.Bounds(0, 1)


@cache
def inputs():
    return [picture(shape, seed=103) for shape in SHAPES]


def tabulate(title, floor_text, rows_of):
    """`rows_of(y)` maps names to pdseg's call, the floor's, and a peer's name and call if any."""
    print(f"\n### {title}\n\nAfter each time stands the speed-up over the peer.", end=" ")
    print(f"Floor: {floor_text}.\n")
    print_header("what", *map(dimensions, SHAPES), "peak MB", "× floor", "peer")
    tables = [rows_of(y) for y in inputs()]
    for name, (large, _, *peer) in tables[1].items():
        cells, floors = [], []
        for ours, least, *rival in (table[name] for table in tables):
            own, floor, *theirs = quickest(ours, least, *rival[1:], patience=0.03)
            cells.append(duration(own) + "".join(f", {each / own:.1f}×" for each in theirs))
            floors.append(own / floor)
        peak = f"{peak_megabytes(large):.0f}"
        print_row(name, *cells, peak, f"{floors[1]:.1f}", peer[0] if peer else "")


def box_of(y, kind=sets.Box, **options):
    return kind(10, 10, y.shape[-1] - 10, y.shape[-2] - 10, **options)


def top(y, least, most):
    """An area's projection, as one would write it for probabilities."""
    x = y.flatten().clone()
    x[y.flatten().topk(len(x) - most, largest=False, sorted=False).indices] = 0
    x[y.flatten().topk(least, sorted=False).indices] = 1
    return x.view(y.shape)


def exact_rows(y):
    a, size, total, norm = y.numpy(), y.numel(), float(y.sum()), float(y.norm())
    flat, fifth, ones = a.ravel(), size // 5, y > 0.99
    inside = box_of(y).project(torch.ones_like(y)).numpy()
    ends = torch.tensor([[0, 0, 0.8], [0.1, 0.2, 1]])
    limits = ends[:, torch.arange(size) * 3 // size]
    basis = torch.randn(8, *y.shape, generator=torch.Generator().manual_seed(0))
    span = torch.linalg.qr(basis.flatten(1).T).Q.T.contiguous()
    slices = a.reshape(-1, *a.shape[-2:])
    nuclear = float(np.linalg.svdvals(slices).sum(1).min()) / 2
    copy, select = y.clone, partial(np.partition, flat, fifth)
    svd = partial(torch.linalg.svd, y, full_matrices=False)

    def sorted_clip():
        values, order = y.flatten().sort()
        return torch.empty_like(values).scatter_(0, order, values.clamp(*limits))

    def pooled():
        return np.apply_along_axis(lambda line: optimize.isotonic_regression(line).x, 0, a)

    def truncated():
        left, values, right = svd()
        return (left[..., :5] * values[..., None, :5]) @ right[..., :5, :]

    def shrunk():
        return [*map(projection.NuclearBallProj(min(a.shape[-2:]), nuclear), slices)]

    def pyproximal(project, x=flat):
        return "pyproximal", partial(project, x)

    simplex = projection.HyperPlaneBoxProj(np.ones(size), total / 2, 0, 1)
    rows = {
        "`Bounds`": (sets.Bounds(0.2, 0.8), copy, *pyproximal(projection.BoxProj(0.2, 0.8))),
        "`Points`": (sets.Points(ones), copy, "torch", partial(y.masked_fill, ones, 1)),
        "`Box`": (box_of(y), copy, *pyproximal(projection.BoxProj(0, inside), a)),
        "`Sum`": (
            sets.Sum(0, total / 2),
            copy,
            "torch",
            lambda: y - (y.sum() - total / 2).relu() / size,
        ),
        "`Sum & Bounds`": (sets.Sum(0, total / 2) & UNIT, copy, *pyproximal(simplex)),
        "`L1Ball`": (
            sets.L1Ball(total / 2),
            copy,
            *pyproximal(projection.L1BallProj(size, total / 2)),
        ),
        "`L2Ball`": (
            sets.L2Ball(norm / 2),
            copy,
            *pyproximal(projection.EuclideanBallProj(0, norm / 2)),
        ),
        "`Annulus`": (
            sets.Annulus(2 * norm, 3 * norm),
            copy,
            "torch",
            lambda: y * ((length := y.norm()).clamp(2 * norm, 3 * norm) / length),
        ),
        "`Cardinality`": (
            sets.Cardinality(fifth),
            select,
            *pyproximal(projection.L0BallProj(fifth)),
        ),
        "`Area`": (sets.Area(fifth, 2 * fifth), select, "torch", partial(top, y, fifth, 2 * fifth)),
        "`Histogram`": (sets.Histogram(*ends), flat.argsort, "torch", sorted_clip),
        "`Monotone`": (sets.Monotone(0), copy, "SciPy", pooled),
        "`Rank`": (sets.Rank(5).along(-2, -1), svd, "torch", truncated),
        "`NuclearBall`": (sets.NuclearBall(nuclear).along(-2, -1), svd, "pyproximal", shrunk),
        "`Subspace`": (sets.Subspace(basis), basis.sum, "torch", lambda: span @ y.flatten() @ span),
    }
    return {name: (partial(prior.project, y), *rest) for name, (prior, *rest) in rows.items()}


def exact():
    floor = "a copy of the large image, or its one selection, sort or SVD, or reading the basis"
    tabulate("Sets with an exact projection", floor, exact_rows)


def iterative_rows(y):
    radius, last = variation(y) / 4, y.shape[-1]
    priors = {
        "`TotalVariation`": sets.TotalVariation(radius),
        "the same, isotropic": sets.TotalVariation(0.75 * radius, isotropic=True),
        "`EdgeWeightedTV`": sets.EdgeWeightedTV(radius / 4, y[None]),
        "`Slope`": sets.Slope(-1, -0.02, 0.02),
        "`OneRunPerLine`": sets.OneRunPerLine(),
        "`TightBox`": box_of(y, sets.TightBox, fill=0.6),
        "`Centroid & Bounds`": sets.Centroid(-1, 0.7 * last, 0.8 * last) & UNIT,
    }

    def transforms(count):
        for _ in range(max(count, 1)):
            fft.idctn(fft.dctn(y.numpy(), axes=range(1, y.ndim)), axes=range(1, y.ndim))

    return {
        name: (partial(prior.project, y), partial(transforms, int(prior.solve(y[None]).iterations)))
        for name, prior in priors.items()
    }


def iterative():
    floor = "a cosine transform and its inverse for each iteration"
    tabulate("Sets that iterate, from a cold start", floor, iterative_rows)


def operator_rows(y):
    shape, axes, flat = tuple(y.shape), tuple(range(y.ndim)), y.numpy().ravel()
    matrix = torch.randn(16, y.numel(), generator=torch.Generator().manual_seed(0))
    signal, single = pylops.signalprocessing, {"dtype": "float32"}
    pairs = {
        "Difference": (
            sets.Difference(0),
            pylops.FirstDerivative(shape, 0, kind="forward", **single),
        ),
        "Gradient": (sets.Gradient(), pylops.Gradient(shape, kind="forward", **single)),
        "DCT": (sets.DCT(), signal.DCT(shape, **single)),
        "Fourier": (sets.Fourier(), signal.FFTND(shape, axes, engine="scipy", dtype="complex64")),
        "Wavelet": (sets.Wavelet(), signal.DWTND(shape, axes, "db2", 3, **single)),
        "Linear": (sets.Linear(matrix), pylops.MatrixMult(matrix.numpy(), **single)),
    }
    floors = {
        "DCT": lambda: fft.idctn(fft.dctn(y.numpy())),
        "Fourier": lambda: fft.ifftn(fft.fftn(y.numpy())),
        "Linear": lambda: matrix @ y.flatten() @ matrix,
    }

    def there_and_back(ours, theirs):
        return lambda: ours.adjoint(ours.forward(y), shape), lambda: theirs.rmatvec(
            theirs.matvec(flat)
        )

    rows = {name: there_and_back(*pair) for name, pair in pairs.items()}
    return {
        f"`{name}`": (ours, floors.get(name, lambda: y.clone().clone()), "PyLops", theirs)
        for name, (ours, theirs) in rows.items()
    }


def operators():
    floor = "the library's transforms or products, or else two copies"
    tabulate("Operators: forward and adjoint", floor, operator_rows)


def gpu(device=None, shapes=((32, 240, 320), (1, 128, 192, 192))):
    if device is None and not torch.cuda.is_available():
        print("\nProjections on a GPU are left out: there is none.")
        return
    table = Table("Projections on a GPU, beside the CPU (target: 10×)", "none")
    for count, *shape in shapes:
        batch = torch.stack([picture(tuple(shape), seed=seed) for seed in range(count)])
        size, remote = math.prod(shape), batch.to(device or "cuda")
        total = sets.Sum(0, 0.2 * size) & UNIT
        for name, prior in {
            "`Area`": sets.Area(0.2 * size, 0.4 * size),
            "`Sum & Bounds`": total,
            "`TotalVariation`": sets.TotalVariation(variation(batch[0]) / 4),
            "all but `Area`": sets.TotalVariation(variation(batch[0]) / 4) & total,
        }.items():
            on_cpu = partial(sets.Intersection(prior).solve, batch)  # with a plan of its own
            size_text = f"{count} of {dimensions(shape)}"
            table.row(name, size_text, partial(prior.solve, remote), peer=("CPU", on_cpu))


if __name__ == "__main__":
    main(exact, iterative, operators, gpu)
