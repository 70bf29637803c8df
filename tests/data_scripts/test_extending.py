"""A new format or source is one file, and a job loads only the libraries that it needs."""

import subprocess
import sys

import numpy as np
import pytest

from pdseg.data_scripts import annotations, rasters
from pdseg.data_scripts.layers import open_stack
from pdseg.data_scripts.masks import read_mask, write_mask
from pdseg.experiments import sources
from pdseg.experiments.loading import load_source
from tests.data_scripts.files import refused, text

RASTER = """
from functools import partial
import numpy as np
from pdseg.data_scripts.rasters.arrays import ArrayRaster
from pdseg.data_scripts.rasters.base import Format, whole

FORMAT = Format(
    "grid",
    (".grid",),
    lambda layer: ArrayRaster(layer, "grid", np.loadtxt(layer.path), "yx"),
    partial(whole, lambda path, layout, values: np.savetxt(path, values[0])),
)
"""

CLICKS = """
from pdseg.data_scripts.annotations.base import Format, Points, Sheet, from_xy

def read(document):
    positions = from_xy(document.text.split())
    wheres = [f"click {at + 1}" for at in range(len(positions))]
    return [Sheet(lambda stack: [Points(positions, [None] * len(wheres), wheres)])]

FORMAT = Format("clicks", (".clicks",), read)
"""

SOURCE = """
from pdseg.data_scripts.datasets.basin import simulate
from pdseg.experiments.sources import Source

def another(seed: int = 0) -> Source:
    return Source(simulate(seed), f"Basin {seed}", simulated=True)

COMPONENT = another
"""

PNG_JOB = """
import sys
import numpy as np
from pdseg.cli.data import download_progress
from pdseg.data_scripts import annotations, catalogue, layers, masks
with download_progress() as progress:
    catalogue.load("farmland", progress)
masks.write_mask("a.png", np.eye(8))
annotations.read_annotations("a.csv", layers.open_stack(["a.png"]))
heavy = "torch scipy h5py rasterio pyogrio shapely nibabel tifffile yaml rich.progress"
print(*(name for name in heavy.split() if name in sys.modules))
"""


@pytest.fixture
def new_formats(tmp_path, monkeypatch):
    from pdseg.data_scripts.annotations import formats as marks
    from pdseg.data_scripts.rasters import formats as images

    for package, source in ((images, RASTER), (marks, CLICKS)):
        (folder := tmp_path / package.__name__).mkdir()
        text(folder / "new.py", source)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    caches = rasters.by_suffix, annotations._formats
    annotations._formats()  # so that no module is first imported while the new ones are there
    for cached in caches:
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


def test_a_new_format_is_one_file(new_formats, tmp_path):
    write_mask(path := tmp_path / "a.grid", np.eye(3, 5))
    np.testing.assert_array_equal(read_mask(path)[0], np.eye(3, 5))
    clicks, stack = tmp_path / "a.clicks", open_stack([path])
    assert annotations.read_annotations(text(clicks, "4 1"), stack).pixels.tolist() == [[1, 4]]
    with refused("a.clicks: click 2: .*swapped"):
        annotations.read_annotations(text(clicks, "1 1 1 4"), stack)


def test_a_new_source_of_data_is_one_file(tmp_path, monkeypatch):
    text(tmp_path / "another.py", SOURCE)
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(tmp_path)])
    assert load_source({"name": "another", "seed": 3}).title == "Basin 3"


def test_a_job_on_a_picture_loads_no_library_of_another_format(tmp_path):
    text(tmp_path / "a.csv", "x,y\n1,1")
    command = [sys.executable, "-c", PNG_JOB]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == []
