"""DistanceLoss in a plain loop, beside what one would write by hand, and on a GPU if there is one.

python -m benchmarks.speed.loss [--only batches drift gpu]

A call is the softmax of two classes' logits, the loss and its backward pass. All are simulated.
"""

from functools import partial
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from pyproximal.projection import HyperPlaneBoxProj

from benchmarks.maps import dimensions, picture, variation
from benchmarks.speed.projections import CASES, box, prior
from benchmarks.speed.sets import UNIT, top
from benchmarks.timing import Table, duration, main, print_header, print_row, quickest
from pdseg import DistanceLoss, sets


def logits_of(count, shape):
    maps = [picture(shape, seed=104 + index) for index in range(min(count, 4))]
    maps = torch.stack([maps[index % 4].roll(index // 4, 0) for index in range(count)])
    return torch.stack([torch.zeros_like(maps), maps.logit(1e-6)], 1).requires_grad_()


def step(logits, loss):
    return lambda: torch.autograd.grad(loss(logits.softmax(1)), logits)


def one_by_one(project):
    def loss(y):
        nearest = torch.stack([project(each) for each in y[:, 1].detach()])
        return F.mse_loss(y[:, 1], nearest, reduction="sum") / 2 / len(y)

    return loss


def rivals(size):
    """Each set, with a loss that one would write for it."""
    simplex = HyperPlaneBoxProj(np.ones(size), size / 10, 0, 1)

    def size_penalty(y):
        return (y[:, 1].flatten(1).sum(1) - size / 10).relu().square().mean() / size

    def on_simplex(y):
        return torch.from_numpy(simplex(y.numpy().ravel())).to(y).view(y.shape)

    least, most = size // 5, 2 * size // 5
    return {
        "`Sum`": (sets.Sum(0, size / 10), "size penalty", size_penalty),
        "`Sum & Bounds`": (sets.Sum(0, size / 10) & UNIT, "pyproximal", one_by_one(on_simplex)),
        "`Area`": (sets.Area(least, most), "topk", one_by_one(lambda y: top(y, least, most))),
    }


def batches():
    table = Table("`DistanceLoss` with its gradient", "the squared distance to a fixed target")
    for count, shape in (1, (64, 64)), (32, (64, 64)), (1, (384, 512)), (32, (384, 512)):
        logits, size = logits_of(count, shape), f"{count} of {dimensions(shape)}"
        target = torch.zeros(count, *shape)
        floor = step(logits, lambda y, x=target: F.mse_loss(y[:, 1], x, reduction="sum"))
        for name, (each, rival, loss) in rivals(target[0].numel()).items():
            ours = step(logits, DistanceLoss({1: each}))
            table.row(name, size, ours, floor, (rival, step(logits, loss)))
        ball = sets.TotalVariation(variation(logits.detach()[0, 1].sigmoid()) / 4)
        warm = partial(DistanceLoss({1: ball}, tolerance=0.2), ids=range(count))
        table.row("`TotalVariation`, warm", size, step(logits, warm), floor)


def drift():
    print("\n### `DistanceLoss` with warm starts, along a drifting 240×320 output\n")
    print_header("set", "default", "`tolerance=0.2`", "`warm_iterations=6`")
    shape, size = (240, 320), 240 * 320
    start, end = picture(shape, 0.5), picture(shape, 2) * 0.8 + 0.2 * picture(shape, seed=101)
    clicks = torch.zeros(shape, dtype=torch.bool)
    clicks.view(-1)[end.flatten().topk(2000).indices[::100]] = True
    points, smooth = sets.Points(clicks), sets.TotalVariation(3000)
    area, total = (kind(0.25 * size, 0.45 * size) for kind in (sets.Area, sets.Sum))
    outputs = [start.lerp(end, place / 50)[None, None] for place in (0, 1, 2, 1)]

    def mean_seconds(loss):
        ahead = cycle(outputs)
        (seconds,) = quickest(lambda: [loss(next(ahead), ids=[0]) for _ in range(3)], patience=0.1)
        return duration(seconds / 3)

    for name, each in {
        "Points, area": points & area,
        "Points, total variation": points & smooth,
        "Points, area, total variation": points & area & smooth,
        "Box, area, a Minkowski sum along one axis": prior(CASES["minkowski_1axis"], end) & area,
        "Box, sum, one run per line": box(end) & total & sets.OneRunPerLine(),
        "Box, area, one run per line": box(end) & area & sets.OneRunPerLine(),
    }.items():
        options = {}, {"tolerance": 0.2}, {"warm_iterations": 6}
        print_row(name, *(mean_seconds(DistanceLoss({0: each}, **option)) for option in options))


def gpu(device=None, count=32, shape=(384, 512)):
    if device is None and not torch.cuda.is_available():
        print("\nThe loss on a GPU is left out: there is none.")
        return
    table, logits = (
        Table("`DistanceLoss` on a GPU, beside the CPU", "none"),
        logits_of(count, shape),
    )
    remote = logits.detach().to(device or "cuda").requires_grad_()
    priors = {name: each for name, (each, *_) in rivals(logits[0, 0].numel()).items()}
    priors["`TotalVariation`"] = sets.TotalVariation(variation(logits.detach()[0, 1].sigmoid()) / 4)
    for name, each in priors.items():
        ours, on_cpu = (
            step(x, DistanceLoss({1: sets.Intersection(each)})) for x in (remote, logits)
        )
        table.row(name, f"{count} of {dimensions(shape)}", ours, peer=("CPU", on_cpu))


if __name__ == "__main__":
    main(batches, drift, gpu)
