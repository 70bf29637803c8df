"""A training step of the hyperbolic network beside plain autograd: time, gradients and memory.

python -m benchmarks.speed.networks [--only speed|gradients|memory] [--threads N]
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial

import psutil
import torch
from torch import Tensor

from pdseg.core.networks import Hyperbolic
from tests.core.networks.reference import error, gradients, plain_logits

Size = tuple[tuple[int, ...], int, int]  # pixels, channels, layers

PAPER: list[Size] = [((240, 320), 9, 10), ((176, 240), 48, 14), ((76, 100, 120), 12, 2)]
OTHERS: list[Size] = [((64, 64), 16, 4), ((300, 300), 16, 3), ((1000, 1000), 16, 3)]
DEEP: list[Size] = [((240, 320), 12, 24), ((20, 100, 120), 12, 24)]


def problem(size: Size, rebuild: bool | None = None) -> tuple[Hyperbolic, Tensor]:
    pixels, width, layers = size
    torch.manual_seed(0)
    network = Hyperbolic(3, 2, len(pixels), width, layers, ends="paper", rebuild=rebuild)
    return network, torch.randn(1, 3, *pixels)


def describe(size: Size) -> str:
    pixels, width, layers = size
    return f"{'×'.join(map(str, pixels))}, {width} channels, {layers} layers".ljust(38)


def seconds(step: Callable[[], object]) -> float:
    """The quickest of at least two runs, so that warming up does not count."""
    times: list[float] = []
    while sum(times[1:]) < 0.5:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def speedup(size: Size) -> float:
    (network, x), (rebuilding, _) = problem(size), problem(size, rebuild=True)
    plain, channels_last, ours, rebuilt = (
        seconds(partial(gradients, forward, x, list(owner.parameters())))
        for forward, owner in (
            (partial(plain_logits, network), network),
            (partial(plain_logits, network, channels_last=True), network),
            (network, network),
            (rebuilding, rebuilding),
        )
    )
    times = "".join(f"{value:14.4f}" for value in (plain, channels_last, ours, rebuilt))
    print(f"{describe(size)}{times}{plain / ours:9.2f}×", flush=True)
    return plain / ours


def speed() -> None:
    columns = "".join(f"{name:>14}" for name in ("plain", "channels-last", "pdseg", "rebuilding"))
    print(f"{f'Seconds a step, {torch.get_num_threads()} thread(s)':38}{columns}  speed-up")
    mean = statistics.geometric_mean([speedup(size) for size in PAPER])
    print(f"Geometric mean of these speed-ups: {mean:.2f}× (target 2×)")
    for size in OTHERS:
        speedup(size)


def joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def accuracy() -> None:
    columns = "".join(f"{name:>20}" for name in ("channels-last", "pdseg", "rebuilding"))
    print("Relative error from plain autograd: whole gradient (worst tensor); target 1e-4")
    print(" " * 38 + columns)
    for size in PAPER + DEEP:
        network, x = problem(size)
        plain, parameters = partial(plain_logits, network), list(network.parameters())
        expected = gradients(plain, x, parameters)
        found = [gradients(partial(plain, channels_last=True), x, parameters)]
        for rebuild in (False, True):
            network.rebuild = rebuild
            found.append(gradients(network, x, parameters))
        print(describe(size), end="")
        for each in found:
            whole = error([joined(each)], [joined(expected)])
            print(f"{whole:10.1e} ({error(each, expected):.1e})", end="")
        print(flush=True)


def peak_megabytes(layers: int, rebuild: bool) -> float:
    """How far one step raises this process's resident memory. It needs a fresh process."""
    for pixels in ((64, 64), (512, 512)):  # the first loads the compiled loops
        network, x = problem((pixels, 16, layers), rebuild)
        before = psutil.Process().memory_info().rss
        gradients(network, x, network.parameters())
    unit = 1 if sys.platform == "darwin" else 1024
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit - before) / 1e6


def memory() -> None:
    print(f"{'Peak MB at 512×512, 16 channels':38}{'6 layers':>14}{'48 layers':>14}     ratio")
    for name, rebuild in (("stored", False), ("rebuilt (target 1.2×)", True)):
        with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
            few, many = (pool.apply(peak_megabytes, (layers, rebuild)) for layers in (6, 48))
        print(f"{name:38}{few:14.0f}{many:14.0f}{many / few:9.2f}×", flush=True)


def main() -> None:
    parts = {"speed": speed, "gradients": accuracy, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name in [options.only] if options.only else parts:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
