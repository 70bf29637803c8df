"""The hyperbolic network as the paper writes it, left to autograd."""

import torch
from torch.nn import functional


def plain_logits(network, x, channels_last=False):
    """What `network`, a `Hyperbolic`, should return for `x`."""
    dims, ends = x.ndim - 2, network.ends
    conv = getattr(functional, f"conv{dims}d")
    conv_transpose = getattr(functional, f"conv_transpose{dims}d")

    def mix(linear, values):
        return conv(values, linear.weight[(..., *[None] * dims)], linear.bias)

    state = mix(ends.first, x) if ends.first else x[:, torch.arange(ends.width) % x.shape[1]]
    if channels_last:
        state = state.movedim(1, -1).contiguous().movedim(-1, 1)
    before, padding = state, network.kernels[0].shape[-1] // 2
    for kernel, bias in zip(network.kernels, network.biases, strict=True):
        active = conv(state, kernel, bias, padding=padding).relu()
        force = conv_transpose(active, kernel, padding=padding)
        before, state = state, 2 * state - before - network.step**2 * force
    return mix(ends.last, state) if ends.last else state[:, : ends.classes]


def gradients(forward, x, parameters):
    """One training step's gradients, for labels that depend on the input."""
    labels = (x[:, 0] > 0).long()
    return torch.autograd.grad(functional.cross_entropy(forward(x), labels), list(parameters))


def error(found, expected):
    """The largest relative error, in norm, among pairs of tensors."""
    pairs = zip(found, expected, strict=True)
    return max(((a - b).norm() / b.norm().clamp_min(1e-30)).item() for a, b in pairs)
