"""What Model I's splitting steps add to the time of its UNet, and the Chan–Vese solvers' time.

python -m benchmarks.speed.potts [--only PART] [--threads N]
"""

import os
from functools import partial
from typing import Any
from unittest import mock

import torch
from skimage.segmentation import chan_vese
from torch import Tensor, nn

from benchmarks.timing import (
    Cost,
    Table,
    duration,
    kernels,
    main,
    print_header,
    print_row,
    quickest,
)
from pdseg.core.networks import Potts1, Potts2, UNet
from pdseg.core.splitting import potts
from pdseg.core.splitting.chan_vese import DoubleWell, ThresholdDynamics
from pdseg.experiments.process import tune

USUAL, TENFOLD = (8, 3, 48, 64), (8, 3, 152, 202)
ONE_CYCLE: dict[str, Any] = {
    "time_steps": 1,
    "widths": (16, 16, 32, 32, 50),
    "substeps": (2, 2, 2, 3, 3),
}
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def train(network: nn.Module, x: Tensor) -> None:
    network.zero_grad()
    network(x).square().mean().backward()


def train_uncompiled(network: nn.Module, x: Tensor) -> None:
    with mock.patch.object(potts, "compiles", return_value=False):
        train(network, x)


def label(x: Tensor) -> str:
    return "×".join(map(str, x.shape)) + ("" if x.is_cpu else ", GPU")


def networks() -> None:
    table = Table("The networks of potts1 and potts2, forward and backward", "their convolutions")
    for shape in (USUAL, TENFOLD):
        x, one = torch.rand(shape), Potts1(3, per_image=True)
        for name, network in (
            ("UNet", UNet(3, 2, per_image=True)),
            ("Model I", one),
            ("Model II", Potts2(3, per_image=True, averaged=True, **ONE_CYCLE)),
        ):
            (step := partial(train, network, x))()
            plain = "PyTorch's operators", partial(train_uncompiled, one, x)
            table.row(name, label(x), step, kernels(step), plain if network is one else None)


def splitting() -> None:
    print("\n### What ten splitting steps add to Model I's UNet\n")
    print_header("input", "threads", "UNet", "Model I", "added")
    before = torch.get_num_threads()
    for device in DEVICES:
        for shape in (USUAL, TENFOLD):
            # Without `per_image` the UNet is at its fastest.
            model, x = Potts1(3).to(device), torch.rand(shape, device=device)
            for threads in range(1, min(2, os.cpu_count() or 1) + 1) if x.is_cpu else [1]:
                torch.set_num_threads(threads)
                calls = (partial(train, each, x) for each in (model.unet, model))
                alone, whole = quickest(*calls, patience=1.5)
                added = f"{whole / alone - 1:+.0%}"
                print_row(label(x), threads, duration(alone), duration(whole), added)
    torch.set_num_threads(before)


def solvers() -> None:
    table = Table("Chan–Vese", "none; it is all passes over the pixels")
    for rows, columns in ((96, 128), (304, 404)):
        down, across = torch.linspace(-1, 1, rows)[:, None], torch.linspace(-1, 1, columns)
        image = (down.hypot(across) < 0.6) + 0.6 * torch.randn(1, rows, columns)
        middle = torch.maximum(down.abs(), across.abs()) < 0.5
        given = image, torch.stack([~middle, middle]).float(), torch.ones_like(middle)
        [seconds] = quickest(partial(chan_vese, image[0].numpy()))
        for name, solver in (("double well", DoubleWell()), ("threshold", ThresholdDynamics())):
            peer = "scikit-image", Cost(seconds)
            table.row(name, f"{rows}×{columns}", partial(solver, *given), None, peer)


if __name__ == "__main__":
    tune()  # as `pdseg run` does
    torch.manual_seed(0)
    main(networks, splitting, solvers)
