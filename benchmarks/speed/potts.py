"""What Model I's splitting adds to the time of its UNet, and the Chan–Vese solvers' time.

python -m benchmarks.speed.potts [--threads N]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import torch
from torch import Tensor, nn

from pdseg.core.networks import Potts1
from pdseg.core.splitting import potts
from pdseg.core.splitting.chan_vese import DoubleWell, ThresholdDynamics

DEFAULT, PAPER = (16, 16, 32, 32, 64), (128, 128, 128, 128, 256, 512)
SIZES = [(DEFAULT, (8, 48, 64)), (DEFAULT, (8, 152, 202)), (PAPER, (1, 96, 128))]


def quickest(*calls: Callable[[], object]) -> list[float]:
    """The least seconds of each. They take turns, so that all meet the same machine."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or sum(map(sum, rounds[1:])) < 2:
        rounds.append([])
        for call in calls:
            start = time.perf_counter()
            call()
            rounds[-1].append(time.perf_counter() - start)
    return [min(times) for times in zip(*rounds, strict=True)]


def train(network: nn.Module, x: Tensor) -> None:
    network.zero_grad()
    network(x).square().mean().backward()


def train_uncompiled(network: nn.Module, x: Tensor) -> None:
    with mock.patch.object(potts, "compiles", return_value=False):
        train(network, x)


def splitting() -> None:
    print("Forward and backward: ms, and what ten splitting steps add (target: at most 25%)")
    print(f"{'weights':>10}{'batch':>14}{'UNet':>9}{'Model I':>17}{'without compiling':>21}")
    for widths, (batch, *shape) in SIZES:
        torch.manual_seed(0)
        model, x = Potts1(3, widths=widths), torch.rand(batch, 3, *shape)
        alone, *wholes = quickest(
            partial(train, model.unet, x),
            partial(train, model, x),
            partial(train_uncompiled, model, x),
        )
        weights = sum(weight.numel() for weight in model.parameters())
        added = "".join(f"{1000 * whole:11.1f} {whole / alone - 1:+7.1%}" for whole in wholes)
        print(f"{weights:10,}{'×'.join(map(str, (batch, *shape))):>14}{1000 * alone:9.1f}{added}")


def solvers() -> None:
    print("Chan–Vese on a colour image: ms by double well, and by threshold dynamics")
    for shape in ((192, 256), (608, 808)):
        image, valid = torch.rand(3, *shape), torch.ones(shape, dtype=torch.bool)
        start = torch.stack([image[0] < 0.5, image[0] >= 0.5]).float()
        calls = (partial(kind(), image, start, valid) for kind in (DoubleWell, ThresholdDynamics))
        print(f"{shape[0]}×{shape[1]}", *(f"{1000 * each:9.1f}" for each in quickest(*calls)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    torch.set_num_threads(parser.parse_args().threads)
    splitting()
    solvers()


if __name__ == "__main__":
    main()
