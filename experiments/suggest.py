"""A run's list of places to label next."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pdseg.core.suggestions import suggest
from pdseg.data_scripts.grid import Grid
from pdseg.data_scripts.outputs.figures import write_points
from pdseg.experiments.job import Case
from pdseg.experiments.run_folder import SUGGESTIONS

COUNT = 20


def write_suggestions(folder: Path, case: Case, probabilities: NDArray[np.float32]) -> None:
    """The points lie on the user's own grid, also where the scene is a sample of it."""
    scene, path = case.scene, folder / SUGGESTIONS
    if path.exists():  # from before a resumption, and it may have been labelled since
        return
    pixels = suggest(torch.from_numpy(probabilities), case.sample, COUNT).numpy()
    if scene.places is not None:
        pixels = scene.places[*pixels.T]
    write_points(path, pixels, scene.grid or Grid(scene.valid.shape))
