import time

import pytest
import torch

from pdseg.core.features.standardised import Standardised
from pdseg.core.model import Model
from pdseg.core.problem import UNLABELLED, Sample
from pdseg.core.training.enforcement import Distance
from pdseg.core.training.objective import Objective
from pdseg.core.training.optimizers import Momentum
from pdseg.core.training.pace import Pace
from pdseg.core.training.schedules import Constant
from pdseg.core.training.stage import Stage
from pdseg.core.training.trainer import Trainer


def trainer_of(labels, images, steps):
    valid = torch.ones(4, 5, dtype=torch.bool)
    problem = [
        Sample(str(index), torch.rand(1, 4, 5), valid, valid, torch.full((4, 5), labels), {})
        for index in range(images)
    ]
    model = Model(Standardised(1, 1), torch.nn.Conv2d(1, 2, 1), ("a", "b"))
    objective = Objective([Stage(masks=1.0)], steps, Distance(), Constant(1.0))
    return Trainer(model, problem, objective, Momentum(model.parameters(), 0.1))


def test_features_count_once_for_each_image(monkeypatch):
    trainer, clock = trainer_of(1, images=10, steps=100), [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    for module, seconds in ((trainer.model.features, 50), (trainer.model.network, 1)):
        module.register_forward_hook(lambda *_, more=seconds: clock.append(clock.pop() + more))
    pace = Pace(trainer)
    estimates = [(pace.seconds_left(), clock[0]) for _ in trainer]
    assert [left for left, _ in estimates[:2]] == [None, None]
    assert [left + now for left, now in estimates[2:]] == pytest.approx([10 * 50 + 100] * 98)


def test_an_image_whose_mask_is_all_unknown_adds_nothing():
    assert trainer_of(UNLABELLED, images=1, steps=1).step().loss == 0
