"""What the tests of sweeps share."""

import csv
import os
import signal
import time
from concurrent.futures import Future
from pathlib import Path

import numpy as np
from PIL import Image
from torch import nn

TINY = ("steps=2", "features=standardised", "objective=penalty", "device=cpu")
FAULTY = "network._target_=tests.cli.sweeping.Faulty"


class Faulty(nn.Conv2d):
    """A user's network. While FAULTS is set, its training steps raise, kill or dawdle."""

    def __init__(self, in_channels, classes, fault="none"):
        super().__init__(in_channels, classes, 1)
        self.fault = fault if os.environ.get("FAULTS") else "none"

    def forward(self, x):
        if self.training and self.fault == "raise":
            raise ZeroDivisionError("a bug of the user's")
        if self.training and self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.training and self.fault == "dawdle":
            time.sleep(0.5)
        return super().forward(x)


class InlineEngine:
    """Does each task in this process, which spares a test the start of a worker."""

    shares_disk = True

    def __init__(self, *_):
        pass

    def idle(self):
        return [None]

    def submit(self, worker, task):
        future = Future()
        future.set_result(task(lambda: False))
        return future

    stop = close = __init__


def write_pairs(folder):
    """Five small images and their masks."""
    for part in ("images", "masks"):
        Path(folder, part).mkdir(parents=True)
    for n, image in enumerate(np.random.default_rng(0).integers(0, 256, (5, 8, 12, 3), np.uint8)):
        Image.fromarray(image).save(Path(folder, f"images/{n}.png"))
        Image.fromarray(image[..., 0] > 127).save(Path(folder, f"masks/{n}.png"))


def summary_of(folder):
    with Path(folder, "summary.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def finished(folder):
    """When each finished run below `folder` ended."""
    return {path.parent: path.stat().st_mtime_ns for path in Path(folder).rglob("metrics.json")}
