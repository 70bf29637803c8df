"""The one trainer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from pdseg.core.errors import PdsegError
from pdseg.core.imaging.resizing import resized
from pdseg.core.model import Model
from pdseg.core.problem import Problem, Sample
from pdseg.core.training.inputs import Inputs
from pdseg.core.training.noise import Noise
from pdseg.core.training.objective import Objective
from pdseg.core.training.optimizers import Optimizer
from pdseg.core.training.stage import Stage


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

    The model is on its device already. Whoever iterates logs, saves and shows progress.
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        objective: Objective,
        optimizer: Optimizer,
        *,
        batch_size: int = 1,
        seed: int = 0,
    ) -> None:
        self.model, self.objective, self.optimizer = model, objective, optimizer
        self.device = next(model.parameters()).device
        self.problem, self.inputs = problem, Inputs(model, problem, self.device)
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
        lr = self.optimizer.rate(self.done, self.steps)
        self.model.zero_grad()
        loss = alpha = 0.0
        batch = self._next_batch()
        for sample in batch:
            self.objective.prepare(self.done, sample, self.probabilities)
        self.model.train()
        pairs = [(sample, self.inputs.of(sample)) for sample in batch]
        for _, alike in groupby(pairs, lambda pair: pair[1].shape):
            samples, inputs = zip(*alike, strict=True)
            logits = self._training_logits(samples, inputs)
            total, alphas = self.objective(self.done, logits, samples, self.model.network)
            (total / self.batch_size).backward()
            loss += total.item() / self.batch_size
            alpha += alphas / self.batch_size
        if not math.isfinite(loss):
            raise DivergedError(self.done + 1)
        self.optimizer.step(lr)
        self.done += 1
        return Record(self.done, loss, alpha, lr)

    @torch.no_grad()
    def probabilities(self, sample: Sample) -> Tensor:
        """What the model now predicts for a sample, of the problem or not."""
        self.model.eval()
        return self._logits(self.inputs.of(sample)[None], sample.valid.shape)[0].softmax(0)

    def _training_logits(
        self, samples: Sequence[Sample], inputs: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """The logits of samples whose inputs have one shape, with the stage's noise and flips."""
        stage, shape = self.objective.stage(self.done), samples[0].valid.shape
        if len(samples) == 1 and (excerpt := self.inputs.excerpt(samples[0])) is not None:
            where, x = excerpt
            logits = self._logits(self._noisy(x, stage)[None], x.shape[1:])[0].flatten(1)
            whole = logits.new_zeros(len(logits), shape.numel()).index_copy(1, where, logits)
            return [whole.view(-1, *shape)]
        shares = [
            x[0].numel() / each.valid.numel() for each, x in zip(samples, inputs, strict=True)
        ]
        if len(samples) == 1 and not stage.flips:
            x = self._noisy(inputs[0], stage, shares[0])
            return [self._logits(x[None], shape).squeeze(0)]
        # The logits are flipped back, so that labels, sets and warm starts stay as they are.
        flips = [
            [
                axis - len(shape)
                for axis in stage.flips
                if torch.rand((), generator=self.generator) < 0.5
            ]
            for _ in samples
        ]
        mirrored = [
            self._noisy(x, stage, share).flip(axes)
            for x, share, axes in zip(inputs, shares, flips, strict=True)
        ]
        batch = self._logits(torch.stack(mirrored), inputs[0].shape[1:])
        return [
            resized(logits.flip(axes), sample.valid.shape, antialias=False)
            for logits, axes, sample in zip(batch, flips, samples, strict=True)
        ]

    def _noisy(self, x: Tensor, stage: Stage, share: float = 1.0) -> Tensor:
        """`x` has a `share` of the image's pixels, and averaging leaves as much of a variance."""
        deviation = stage.noise_up_to * math.sqrt(min(share, 1.0))
        return self._noise.up_to(self._noise(x, stage.noise), deviation)

    def _logits(self, inputs: Tensor, shape: Sequence[int]) -> Tensor:
        logits = self.model.logits(inputs, shape)
        if not logits.detach().sum().isfinite():
            raise DivergedError(min(self.done + 1, self.steps))
        return logits

    def _next_batch(self) -> list[Sample]:
        if len(self._queue) < self.batch_size:
            self._queue += torch.randperm(len(self.problem), generator=self.generator).tolist()
        batch, self._queue = self._queue[: self.batch_size], self._queue[self.batch_size :]
        return [self.inputs.sample(index) for index in batch]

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
