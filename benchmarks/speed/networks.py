"""Every network's training step and prediction, and the hyperbolic one at the paper's sizes."""

import copy
import statistics
from functools import partial
from importlib.resources import files
from importlib.util import find_spec

import torch
import yaml
from torch import nn

from benchmarks.timing import (
    Cost,
    Table,
    kernels,
    main,
    peak_megabytes,
    print_header,
    print_row,
    quickest,
)
from pdseg.core.errors import InputError
from pdseg.core.networks import Hyperbolic
from pdseg.core.networks.hyperbolic.grid import Grid
from pdseg.experiments.config.components import construct
from tests.core.networks.reference import plain_logits

CHANNELS = 8
# The large ones have about ten times the pixels.
SHAPES = [(4, 64, 80), (1, 400, 512), (1, 16, 16, 32), (1, 32, 48, 48)]
PAPER = [((240, 320), 9, 10), ((176, 240), 48, 14), ((76, 100, 120), 12, 2)]  # and width, layers
FLOOR = "the time in PyTorch's convolutions and products"


def times(numbers):
    return "×".join(map(str, numbers))


def step(forward, x, network=None):
    """Forward and backward, with no loss between them."""
    logits = forward(x)
    logits = logits[0] if isinstance(logits, list) else logits
    weights = list((network or forward).parameters())
    torch.autograd.grad(logits, weights, logits.detach(), allow_unused=True)


@torch.no_grad()
def predict(forward, x, network=None):
    (network or forward).eval()
    forward(x)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def peer_of(name, network, dims):
    """What a user would write or install in its place: (its name, a function, its module)."""
    conv = partial(nn.Conv2d if dims == 2 else nn.Conv3d, padding="same")
    if name == "hyperbolic":
        return "autograd", partial(plain_logits, network), network
    if name in ("attention_unet", "unet_plus_plus"):
        plain = copy.deepcopy(network.network).to(memory_format=torch.contiguous_format)
        return "MONAI", plain, plain
    if name in ("unet", "potts1", "potts2") and find_spec("monai"):
        from monai.networks.nets import BasicUNet

        plain = BasicUNet(dims, CHANNELS, 2, (16, 16, 32, 32, 64, 16), "relu", "batch", False)
        return "MONAI's UNet", plain, plain
    if name == "pixel":
        plain = nn.Sequential(conv(CHANNELS, 32, 1), nn.ReLU(), conv(32, 2, 1))
    elif name == "outlined":
        plain, first = copy.deepcopy(network), conv(CHANNELS, 32, 1)
        plain.pixels = nn.Sequential(first, nn.ReLU(), conv(32, 32, 1), nn.ReLU(), conv(32, 2, 1))
    elif name == "resnet":
        layers = (Residual(conv(16, 16, 3), nn.ReLU()) for _ in network.layers)
        plain = nn.Sequential(conv(CHANNELS, 16, 1), *layers, conv(16, 2, 1))
    elif name == "dilated":
        layers = (Residual(nn.ReLU(), conv(16, 16, 3, dilation=gap)) for gap in (1, 2, 4))
        plain = nn.Sequential(conv(CHANNELS, 16, 1), *layers, nn.ReLU(), conv(16, 2, 1))
    else:
        return None
    return "autograd", plain, plain


def floor_of(job, network, x):
    """The profiler does not see compiled loops, so the hyperbolic network runs without them."""
    if not x.is_cpu:
        return None
    if isinstance(network, Hyperbolic):
        network = copy.deepcopy(network)
        network._grid = partial(Grid, kernel_size=3)
    return kernels(partial(job, network, x))


def configured(dims):
    """The networks of conf/network that take so many dimensions."""
    for file in sorted(files("pdseg.conf").joinpath("network").iterdir(), key=str):
        config = yaml.safe_load(file.read_text())
        if "name" not in config:
            continue
        torch.manual_seed(0)
        try:
            yield (
                config["name"],
                construct("network", config, in_channels=CHANNELS, classes=2, dims=dims),
            )
        except InputError as refusal:
            if dims == 2:
                print(f"{config['name']} is left out: {refusal}")


def devices():
    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def every_network(title, job, shapes):
    cases = [(*pair, shape) for shape in shapes for pair in configured(len(shape) - 1)]
    for device in devices():
        table = Table(f"{title}, on the {'CPU' if device == 'cpu' else 'GPU'}", FLOOR)
        for name, network, (batch, *pixels) in sorted(cases, key=lambda case: case[0]):
            network, x = network.to(device), torch.randn(batch, CHANNELS, *pixels, device=device)
            ours, peer = partial(job, network, x), peer_of(name, network, len(pixels))
            if peer:
                peer = peer[0], partial(job, peer[1], x, peer[2].to(device))
            ours()  # so that the floor leaves out oneDNN's set-up
            size = f"{batch} of " * (batch > 1) + times(pixels)
            table.row(name, size, ours, floor_of(job, network, x), peer)


def training():
    every_network("Networks, forward and backward", step, SHAPES)


def prediction():
    every_network("Networks, prediction", predict, SHAPES[1:2])


def hyperbolic(pixels, width, layers, rebuild=False, device="cpu"):
    torch.manual_seed(0)
    network = Hyperbolic(3, 2, len(pixels), width, layers, ends="paper", rebuild=rebuild)
    return network.to(device), torch.randn(1, 3, *pixels, device=device)


def paper():
    for device in devices():
        where = "CPU" if device == "cpu" else "GPU"
        table = Table(f"The hyperbolic step at the paper's sizes, on the {where}", FLOOR)
        ratios = []
        for pixels, width, layers in PAPER:
            network, x = hyperbolic(pixels, width, layers, device=device)
            rebuilding, _ = hyperbolic(pixels, width, layers, True, device)
            calls = {"stored": partial(step, network, x), "rebuilt": partial(step, rebuilding, x)}
            # Not in turns: a virtual machine gives back memory that lies unused for seconds.
            (plain,) = quickest(partial(step, partial(plain_logits, network), x, network))
            seconds = quickest(*calls.values())
            floor = floor_of(step, network, x)
            for (kind, call), own in zip(calls.items(), seconds, strict=True):
                what, ours = f"{layers} layers of {width}, {kind}", Cost(own, peak_megabytes(call))
                table.row(what, times(pixels), ours, floor, ("autograd", Cost(plain)))
            ratios.append(plain / seconds[0])
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of the speed-ups with stored states: {mean:.1f}× (target 2×).")


def memory():
    print("\n### Peak MB of a hyperbolic step at 512×512, 16 channels\n")
    print_header("states", "6 layers", "48 layers", "ratio")
    for kind, rebuild in (("stored", False), ("rebuilt (target 1.2×)", True)):
        calls = [partial(step, *hyperbolic((512, 512), 16, n, rebuild)) for n in (6, 48)]
        calls[0]()  # loads the compiled loops
        few, many = map(peak_megabytes, calls)
        print_row(kind, f"{few:,.0f}", f"{many:,.0f}", f"{many / few:.2f}×")


if __name__ == "__main__":
    main(training, prediction, paper, memory)
