"""The one trainer."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pdseg.core.errors import PdsegError
from pdseg.core.model import Model
from pdseg.core.problem import UNLABELLED, Problem, Sample
from pdseg.core.training.noise import Noise
from pdseg.core.training.objective import Objective


class DivergedError(PdsegError):
    """The network's output or the loss is no longer finite."""

    def __init__(self, step: int) -> None:
        super().__init__(
            f"the loss turned non-finite at step {step}, so the run was stopped; "
            "try a lower optimizer.lr or a smaller α"
        )


@dataclass(frozen=True)
class Record:
    """What one step met, averaged over its batch."""

    step: int
    """How many steps are now done."""
    loss: float
    alpha: float
    lr: float


class Trainer:
    """Algorithm 1: gradient steps on an objective. Iterating takes the steps that are left.

    The model is on its device already. `decay(step, steps)` scales the optimiser's learning rate.
    Logging, checkpoints and progress belong to whoever iterates.
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        objective: Objective,
        optimizer: torch.optim.Optimizer,
        decay: Callable[[int, int], float],
        *,
        batch_size: int = 1,
        seed: int = 0,
    ) -> None:
        self.model, self.objective, self.optimizer, self.decay = model, objective, optimizer, decay
        self.device = next(model.parameters()).device
        self.samples = [sample.to(self.device) for sample in problem]
        self.inputs = {
            sample.id: model.features(sample.image, sample.valid) for sample in self.samples
        }
        # A network that sees one pixel at a time need not be run outside the study area.
        self._excerpts = {
            sample.id: self._excerpt(sample)
            for sample in self.samples
            if getattr(model.network, "halo", None) == 0 and not sample.study_area.all()
        }
        self.batch_size = min(batch_size, len(problem))
        self.generator = torch.Generator().manual_seed(seed)
        self.done = 0
        self._noise = Noise(self.generator)
        self._queue: list[int] = []

    @property
    def steps(self) -> int:
        return self.objective.steps

    def __iter__(self) -> Iterator[Record]:
        while self.done < self.steps:
            yield self.step()

    def step(self) -> Record:
        lr = self.optimizer.defaults["lr"] * self.decay(self.done, self.steps)
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.zero_grad()
        loss = alpha = 0.0
        for sample in self._next_batch():  # one at a time, as they may differ in size
            self.objective.prepare(self.done, sample, self.probabilities)
            self.model.train()
            logits = self._training_logits(sample)
            term, weight = self.objective(self.done, logits, sample, self.model.network)
            (term / self.batch_size).backward()
            loss += term.item() / self.batch_size
            alpha += weight / self.batch_size
        if not math.isfinite(loss):
            raise DivergedError(self.done + 1)
        self.optimizer.step()
        self.done += 1
        return Record(self.done, loss, alpha, lr)

    @torch.no_grad()
    def probabilities(self, sample: Sample) -> Tensor:
        """What the model now predicts for one of `samples`."""
        self.model.eval()
        return self._logits(self.inputs[sample.id]).softmax(0)

    def _training_logits(self, sample: Sample) -> Tensor:
        deviation = self.objective.stage(self.done).noise
        if sample.id not in self._excerpts:
            return self._logits(self._noise(self.inputs[sample.id], deviation))
        where, features = self._excerpts[sample.id]
        logits = self._logits(self._noise(features, deviation)).flatten(1)
        whole = logits.new_zeros(len(logits), sample.valid.numel()).index_copy(1, where, logits)
        return whole.view(len(logits), *sample.valid.shape)

    def _excerpt(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """The flat indices and the features of the pixels that the objective looks at."""
        where = (sample.study_area | (sample.labels != UNLABELLED)).flatten().nonzero()[:, 0]
        features = self.inputs[sample.id].flatten(1)[:, where]
        return where, features.view(*features.shape, *[1] * (sample.valid.ndim - 1))

    def _logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.model.network(features[None])[0]
        if not logits.detach().sum().isfinite():
            raise DivergedError(min(self.done + 1, self.steps))
        return logits

    def _next_batch(self) -> list[Sample]:
        if len(self._queue) < self.batch_size:
            self._queue += torch.randperm(len(self.samples), generator=self.generator).tolist()
        batch, self._queue = self._queue[: self.batch_size], self._queue[self.batch_size :]
        return [self.samples[index] for index in batch]

    def state_dict(self) -> dict[str, Any]:
        """All that the next steps depend on. As in torch, it shares tensors with the trainer."""
        on_gpu = self.device.type == "cuda"
        return {
            "done": self.done,
            "queue": list(self._queue),
            "model": self.model.state_dict(),
            "objective": self.objective.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "generator": self.generator.get_state(),
            # A network's dropout draws from torch's own generators.
            "random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state(self.device) if on_gpu else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.done, self._queue = state["done"], list(state["queue"])
        self.model.load_state_dict(state["model"])
        self.objective.load_state_dict(state["objective"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.generator.set_state(state["generator"])
        torch.set_rng_state(state["random"])
        if self.device.type == "cuda" and state["gpu_random"] is not None:
            torch.cuda.set_rng_state(state["gpu_random"], self.device)
