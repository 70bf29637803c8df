"""The hyperbolic network's float32 gradient beside plain autograd's. The inputs are random."""

from functools import partial

import torch

from benchmarks.speed.networks import PAPER, hyperbolic, times
from benchmarks.timing import main, print_header, print_row
from tests.core.networks.reference import error, gradients, plain_logits

DEEP = [((240, 320), 12, 24), ((20, 100, 120), 12, 24)]


def accuracy():
    def joined(tensors):
        return [torch.cat([tensor.flatten() for tensor in tensors])]

    print("\n### Relative error of the hyperbolic gradient from plain autograd's\n")
    print("Of the whole (target 1e-4), and in brackets of the worst kernel or bias.\n")
    print_header("network", "input", "channels-last autograd", "stored", "rebuilt")
    for pixels, width, layers in PAPER + DEEP:
        network, x = hyperbolic(pixels, width, layers)
        plain, weights = partial(plain_logits, network), list(network.parameters())
        expected = gradients(plain, x, weights)
        found = [gradients(partial(plain, channels_last=True), x, weights)]
        for network.rebuild in (False, True):
            found.append(gradients(network, x, weights))
        errors = (
            f"{error(joined(g), joined(expected)):.1e} ({error(g, expected):.1e})" for g in found
        )
        print_row(f"{layers} layers of {width}", times(pixels), *errors)


if __name__ == "__main__":
    main(accuracy)
