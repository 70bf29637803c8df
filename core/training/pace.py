"""How long training will still take."""

import time

from pdseg.core.training.trainer import Trainer

TIMED = 2  # steps that an estimate rests on, at least


class Pace:
    """The first step is not timed: it compiles and allocates.

    Reading an image and computing its features count once for each image, and not for each step.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._first: tuple[int, float] | None = None

    def seconds_left(self) -> float | None:
        """To be called after each step."""
        trainer = self._trainer
        clock = time.perf_counter() - trainer.inputs.seconds
        done, then = self._first = self._first or (trainer.done, clock)
        if (timed := trainer.done - done) < TIMED:
            return None
        left = trainer.steps - trainer.done
        return (clock - then) / timed * left + trainer.inputs.seconds_left(
            left * trainer.batch_size
        )
