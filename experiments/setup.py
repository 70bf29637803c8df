"""From a config to a trainer that is ready to step. Every fault of the input shows here."""

from dataclasses import dataclass

import torch
from torch import nn

from pdseg.core.errors import InputError
from pdseg.core.memory import default_device
from pdseg.core.model import Model
from pdseg.core.problem import Sample, some
from pdseg.core.training.objective import Objective
from pdseg.core.training.stage import Stage
from pdseg.core.training.trainer import Trainer
from pdseg.experiments import likeness
from pdseg.experiments.baselines import Baseline
from pdseg.experiments.config.components import blaming, construct, import_network
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Job
from pdseg.experiments.models import Description, build_model
from pdseg.experiments.sources import Source


@dataclass(frozen=True)
class Setup:
    """The checked parts of a run. Nothing has been fitted or trained yet."""

    config: RunConfig
    source: Source
    job: Job
    description: Description
    own_network: type[nn.Module] | None
    model: Model
    objective: Objective
    baseline: Baseline | None

    def trainer(self) -> Trainer:
        config, problem = self.config, self.job.problem
        self.model.features.fit_to(self.job.fitted)
        model = self.model.to(device_of(config))
        optimizer = construct("optimizer", config.optimizer, parameters=model.parameters())
        torch.manual_seed(config.seed + 1)  # for dropout; `seed` itself drew the first weights
        return Trainer(
            model,
            problem,
            self.objective,
            optimizer,
            batch_size=config.batch_size,
            seed=config.seed + 2,
        )


def device_of(config: RunConfig) -> torch.device:
    if config.device == "auto":
        return default_device()
    device = torch.device(config.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {config.device}, but PyTorch finds {torch.cuda.device_count()} GPUs here; "
            "use device=auto"
        )
    return device


def set_up(config: RunConfig, source: Source) -> Setup:
    """`config` is one that `components.completed` returned."""
    job: Job = construct("simulate", config.simulate)(source, config)
    description = _describe(job, config)
    own = import_network(config.network["_target_"]) if "_target_" in config.network else None
    torch.manual_seed(config.seed)
    model = build_model(description, own)
    if own is not None:
        _try_network(model, job.problem[0])
    objective = _objective(config, model)
    baseline = None
    if config.baseline is None:
        objective.check(job.problem)
    else:
        baseline = construct("baseline", config.baseline, guess=objective.guess)
        with blaming("baseline"):
            baseline.check(job.problem, model)
    construct("optimizer", config.optimizer, parameters=model.parameters())  # to check its settings
    return Setup(config, source, job, description, own, model, objective, baseline)


def _describe(job: Job, config: RunConfig) -> Description:
    scene = job.tests[0].scene
    return Description(
        bands=len(scene.image),
        dates=2 if scene.before is not None else 1,
        dims=3 if scene.valid.ndim == 3 else 2,
        categories={band: list(codes) for band, codes in scene.categories.items()},
        spacing=None if scene.spacing is None else list(scene.spacing),
        class_names=list(scene.class_names),
        codes=list(scene.codes),
        band_names=list(scene.band_names),
        ranges=likeness.ranges(some(job.problem, 4)),
        features=config.features,
        network=config.network,
        cube=config.cube,
        shrink=config.shrink,
    )


def _objective(config: RunConfig, model: Model) -> Objective:
    stages = []
    for name, stage in config.objective.items():
        with blaming(f"objective.{name}"):
            stages.append(Stage(**stage or {}))
    return Objective(
        stages,
        config.steps,
        construct("enforcement", config.enforcement),
        construct("schedule", config.schedule),
        construct("guess", config.guess, seed=config.seed, features=model.features)
        if config.guess
        else None,
    )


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
