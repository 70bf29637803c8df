"""Small simulated problems, and trainers for them."""

import torch

from pdseg import networks, sets
from pdseg.core.features import Standardised
from pdseg.core.metrics import agreement
from pdseg.core.model import Model
from pdseg.core.problem import UNLABELLED, Sample
from pdseg.core.training.enforcement import Distance
from pdseg.core.training.objective import Objective
from pdseg.core.training.optimizers import Adam
from pdseg.core.training.schedules import Constant
from pdseg.core.training.trainer import Trainer


def disc(seed=0, shape=(19, 23), name="disc", study_area=None, **more_sets):
    """A noisy bright disc with four clicks on it, and its truth."""
    generator = torch.Generator().manual_seed(seed)
    rows, columns = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    truth = (rows - 9) ** 2 + (columns - 11) ** 2 < 36
    image = truth + 0.2 * torch.randn(2, *shape, generator=generator)
    labels = torch.full(shape, UNLABELLED)
    labels[[7, 9, 9, 12], [11, 8, 14, 11]] = 1
    valid = torch.ones(shape, dtype=torch.bool)
    named = {"points": sets.Points(labels == 1), "area": sets.Area(90, 130), **more_sets}
    study_area = valid if study_area is None else study_area
    return Sample(name, image, valid, study_area, labels, {1: named}), truth


def trainer_for(
    samples,
    stages,
    steps,
    network=None,
    schedule=None,
    enforcement=None,
    lr=0.03,
    device="cpu",
    **options,
):
    torch.manual_seed(0)
    features = Standardised(len(samples[0].image), 1)
    features.fit(samples[0].image, samples[0].valid)
    network = (network or networks.PixelNet)(features.channels, 2)
    model = Model(features, network, ("background", "object")).to(device)
    objective = Objective(stages, steps, enforcement or Distance(), schedule or Constant(0.1))
    optimizer = Adam(model.parameters(), lr, "cosine")
    return Trainer(model, samples, objective, optimizer, **options)


def overlap(predicted, true):
    """IoU and Dice of two boolean masks."""
    return agreement(int((predicted & true).sum()), int((predicted | true).sum()))
