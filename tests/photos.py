"""Simulated photos, and a DINOv2 small enough to run in no time."""

import numpy as np
import pytest
import torch

from pdseg.data_scripts.scene import Scene


def ball(shape=(48, 64), centre=(24, 30), radius=12, margin=5, seed=0):
    """An orange ball on a mottled green ground, with a loose box."""
    rows, columns = np.indices(shape)
    truth = (rows - centre[0]) ** 2 + (columns - centre[1]) ** 2 < radius**2
    colours = np.where(truth, [[[220]], [[120]], [[40]]], [[[50]], [[90]], [[60]]])
    image = colours + np.random.default_rng(seed).normal(0, 8, (3, *shape))
    reach = radius + margin
    box = centre[1] - reach, centre[0] - reach, centre[1] + reach, centre[0] + reach
    return Scene(
        image.clip(0, 255).round().astype(np.float32),
        None,
        np.ones(shape, bool),
        truth.astype(np.uint8),
        ("background", "object"),
        (0, 1, 2),
        "ball",
        box,
    )


def iou(mask, scene):
    mask, truth = np.asarray(mask), scene.truth == 1
    return (mask & truth).sum() / (mask | truth).sum()


def save_tiny_dinov2(folder, seed=0):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=56, patch_size=14
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = transformers.Dinov2Model(config).eval()
        torch.nn.init.uniform_(model.layernorm.weight, 0.5, 1.5)
    model.save_pretrained(folder)
    return model
