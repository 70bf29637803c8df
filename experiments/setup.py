"""From a config to a trainer that is ready to step. Every fault of the input shows here."""

from dataclasses import dataclass

import torch
from torch import nn

from pdseg.core.errors import InputError
from pdseg.core.model import Model
from pdseg.core.problem import Sample
from pdseg.core.training.objective import Objective, Stage
from pdseg.core.training.trainer import Trainer
from pdseg.data_scripts.scene import Scene
from pdseg.experiments.components import blaming, construct, import_network
from pdseg.experiments.models import Description, build_model
from pdseg.experiments.protocol import draw_sample
from pdseg.experiments.schema import RunConfig


@dataclass(frozen=True)
class Setup:
    """The checked parts of a run. Nothing has been fitted or trained yet."""

    config: RunConfig
    sample: Sample
    description: Description
    own_network: type[nn.Module] | None
    model: Model
    objective: Objective

    def trainer(self) -> Trainer:
        config, sample = self.config, self.sample
        self.model.features.fit(sample.image, sample.valid)
        model = self.model.to(device_of(config))
        optimizer, decay = construct("optimizer", config.optimizer, parameters=model.parameters())
        torch.manual_seed(config.seed + 1)  # for dropout; `seed` itself drew the first weights
        return Trainer(model, [sample], self.objective, optimizer, decay, seed=config.seed + 2)


def device_of(config: RunConfig) -> torch.device:
    if config.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(config.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {config.device}, but PyTorch finds {torch.cuda.device_count()} GPUs here; "
            "use device=auto"
        )
    return device


def set_up(config: RunConfig, scene: Scene) -> Setup:
    """`config` is one that `components.completed` returned."""
    sample = draw_sample(scene, config)
    description = Description(
        bands=len(scene.image),
        dates=1 if scene.before is None else 2,
        dims=2,
        class_names=list(scene.class_names),
        features=config.features,
        network=config.network,
        cube=config.cube,
    )
    own = import_network(config.network["_target_"]) if "_target_" in config.network else None
    torch.manual_seed(config.seed)
    model = build_model(description, own)
    if own is not None:
        _try_network(model, sample)
    stages = []
    for name, stage in config.objective.items():
        with blaming(f"objective.{name}"):
            stages.append(Stage(**stage or {}))
    enforcement = construct("enforcement", config.enforcement)
    objective = Objective(stages, config.steps, enforcement, construct("schedule", config.schedule))
    objective.check(sample)
    construct("optimizer", config.optimizer, parameters=model.parameters())  # to check its settings
    return Setup(config, sample, description, own, model, objective)


@torch.no_grad()
def _try_network(model: Model, sample: Sample) -> None:
    """Raise unless a user's network has weights, and maps the features to logits of their size."""
    name = type(model.network).__name__
    given = (1, model.features.channels, *sample.valid.shape)
    wanted = (1, len(model.class_names), *sample.valid.shape)
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(f"network {name} has no weights to train")
    try:
        logits = model.network.eval()(torch.zeros(given))
    except (RuntimeError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"network {name} fails on an input of shape {given}: {reason}") from None
    shape = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
    if shape != wanted:
        raise InputError(f"network {name} must return logits of shape {wanted}, not {shape}")
