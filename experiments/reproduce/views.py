"""What a figure needs of a finished run: its scenes, maps and curves."""

from dataclasses import dataclass
from functools import cached_property

import h5py
import numpy as np
import torch
from numpy.typing import NDArray

from pdseg.core.model import Model
from pdseg.core.problem import Sample, some
from pdseg.experiments import run_folder, scoring
from pdseg.experiments.config.components import construct
from pdseg.experiments.config.schema import RunConfig
from pdseg.experiments.job import Case, Job
from pdseg.experiments.loading import load_source
from pdseg.experiments.models import load_model
from pdseg.experiments.reporting.maps import Picture, pictures
from pdseg.experiments.reproduce.study import Study
from pdseg.experiments.results import SHOWN
from pdseg.experiments.sweeps.comparison import Result, Value


@dataclass(frozen=True)
class Map:
    case: Case
    probabilities: NDArray[np.float32]

    @property
    def sample(self) -> Sample:
        return self.case.sample

    @cached_property
    def mask(self) -> Picture:
        return scoring.mask_of(torch.from_numpy(self.probabilities), self.sample).numpy()

    @cached_property
    def pictures(self) -> dict[str, Picture]:
        """As in the run's own report. "Input" is the later date, if there are two."""
        drawn = pictures(self.case.scene, self.mask, self.probabilities)
        maps = {title: np.asarray(picture.convert("RGB")) for title, picture in drawn.items()}
        return {"Input": maps["After"]} | maps if "After" in maps else maps


@dataclass(frozen=True)
class View:
    result: Result
    config: RunConfig

    @cached_property
    def job(self) -> Job:
        """The run's inputs, made again from its config and seed."""
        config = self.config
        job: Job = construct("simulate", config.simulate)(load_source(config.dataset), config)
        return job

    @cached_property
    def maps(self) -> list[Map]:
        """Those that the run kept: of some tests, and then one of each further group."""
        further = (case for cases in self.job.more_tests.values() for case in some(cases, 1))
        cases = {case.scene.name: case for case in (*some(self.job.tests, SHOWN), *further)}
        with h5py.File(self.result.folder / run_folder.RESULTS) as file:
            groups = [file, *(file[f"more/{n + 1}"] for n in range(len(file.get("more", ()))))]
            return [Map(cases[each.attrs["scene"]], each["probabilities"][:]) for each in groups]

    @cached_property
    def curves(self) -> dict[str, NDArray[np.float64]]:
        with h5py.File(self.result.folder / run_folder.RESULTS) as file:
            return {name: curve[:] for name, curve in file.get("curves", {}).items()}

    @cached_property
    def model(self) -> Model:
        return load_model(self.result.folder)


def views(study: Study, values: dict[str, Value]) -> list[View]:
    """The finished runs with these values, in the sweep's order: no score picks among them."""
    done = (run for run in study.select(values) if run.status == "done")
    return [View(run, study.runs[run.folder].config) for run in done]
