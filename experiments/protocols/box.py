"""A box around the object in one photo, and an area that is a fixed share of the box."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import torch

from pdseg.core.checks import check_order
from pdseg.core.errors import InputError
from pdseg.core.problem import UNLABELLED, box_of
from pdseg.data_scripts.scene import Scene
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Case, Job, sample_of
from pdseg.experiments.protocols import SIMULATED, filled
from pdseg.experiments.sources import Source


@dataclass(frozen=True)
class Boxed:
    """The box is the data set's, unless `constraints.box` gives one. The truth is not looked at."""

    lower: float = 0.15
    """The lower bound on the object's area, as a share of the box."""
    upper: float = 0.85
    missing_rows: float = 0.0
    """The share of the rows that is set to black. The method is not told which."""
    label_outside: bool = False
    """Whether the pixels outside the box are also points of class 0."""

    def __post_init__(self) -> None:
        for name in ("lower", "upper", "missing_rows"):
            if not 0 <= (value := getattr(self, name)) <= 1:
                raise InputError(f"{name} is {value!r}; give a share from 0 to 1")
        check_order(self.lower, self.upper)

    def __call__(self, source: Source, config: RunConfig) -> Job:
        scene, tree = self._corrupted(source.scene(), config.seed), dict(config.constraints)
        if tree.get("box") == SIMULATED and scene.box is not None:
            tree["box"] = list(scene.box)
        boxed = sample_of(scene, None, {"box": tree["box"]}) if _given(tree.get("box")) else None
        if boxed is None or (box := box_of(boxed)) is None:
            raise InputError(
                f"there is no box around the object in {scene.name}; "
                "give one, as 'constraints.box=[X0,Y0,X1,Y1]'"
            )
        share = int(boxed.study_area[box].sum()) / boxed.pixels
        if not share:
            raise InputError("constraints.box holds no pixel with data")
        labels = torch.full(scene.valid.shape, 0 if self.label_outside else UNLABELLED)
        labels[box] = UNLABELLED
        bounds = {"lower": self.lower * share, "upper": self.upper * share}
        sample = sample_of(scene, labels, filled(tree, bounds))
        story = f"A map of “{scene.class_names[1]}” from a box around it."
        if self.missing_rows:
            story += f" The damage is simulated: {self.missing_rows:.0%} of the rows are black."
        return Job([sample], [Case(scene, sample)], story)

    def _corrupted(self, scene: Scene, seed: int) -> Scene:
        rows = scene.valid.shape[0]
        order = np.random.default_rng([seed, zlib.crc32(scene.name.encode())]).permutation(rows)
        image = scene.image.copy()
        image[:, order[: round(self.missing_rows * rows)]] = 0
        return replace(scene, image=image)


def _given(entry: object) -> bool:
    return entry is not None and entry != SIMULATED


COMPONENT = Boxed
