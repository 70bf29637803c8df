import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pdseg.core.imaging.cut import FLOOR, Cut
from pdseg.core.networks.outlined import Outlined


def energies(masks, evidence, guide, weight):
    """Of each flat mask, from the definition."""
    pixels = list(itertools.product(*map(range, evidence.shape)))
    pairs = [
        (i, j, math.dist(p, q), float((guide[:, *p] - guide[:, *q]).square().sum()))
        for (i, p), (j, q) in itertools.combinations(enumerate(pixels), 2)
        if math.dist(p, q) < 1.5
    ]
    total = -masks @ evidence.flatten()
    for i, j, length, square in pairs:
        mean = sum(pair[3] for pair in pairs) / len(pairs)
        cost = weight * (FLOOR + math.exp(-square / (2 * mean))) / length
        total += cost * (masks[:, i] != masks[:, j])
    return total


@given(st.integers(1, 3), st.integers(1, 4), st.floats(0.1, 2), st.integers(0, 999))
def test_the_cut_is_the_best_of_all_masks(rows, columns, weight, seed):
    random = torch.randn(4, rows, columns, generator=torch.Generator().manual_seed(seed))
    evidence, guide = 2 * random[0], random[1:]
    found = (Cut(guide, weight)(evidence, 300) > 0.5).float().reshape(1, -1)
    every = torch.tensor(list(itertools.product([0.0, 1.0], repeat=rows * columns)))
    best = energies(every, evidence, guide, weight).min()
    assert energies(found, evidence, guide, weight) <= best + 0.02


@pytest.mark.parametrize("classes", [2, 3])
def test_the_potts_layer_cleans_noisy_logits_up_to_the_edges(classes):
    truth = (torch.arange(36) * classes // 36).expand(30, -1)
    guide = truth.float().expand(3, -1, -1)
    noise = torch.randn(classes, 30, 36, generator=torch.Generator().manual_seed(0))
    logits = 2 * torch.nn.functional.one_hot(truth).movedim(-1, 0) + noise
    network = Outlined(3 + classes, classes, layers=0).eval()
    weight = torch.cat([torch.zeros(classes, 3), torch.eye(classes)], 1)
    network.pixels.layers[0].load_state_dict({"weight": weight, "bias": torch.zeros(classes)})
    assert (logits.argmax(0) != truth).sum() > 50
    assert torch.equal(network(torch.cat([guide, logits])[None])[0].argmax(0), truth)
