"""A feature map, a source of starting labels and a baseline are each one file."""

from importlib import import_module

from tests.runs import metrics_of

FILES = {
    "core.features.signs": """
import torch
from pdseg.core.features import Features

class Signs(Features):
    def __init__(self, bands: int, dates: int, size: float = 1.0) -> None:
        super().__init__(bands, dates)
        self.channels, self.size = bands * dates, size
        self.register_buffer("middle", torch.zeros(self.channels))

    def fit(self, image, valid):
        self.middle = image[:, valid].median(1).values

    def transform(self, image, valid):
        return self.size * (image - self.middle[:, None, None]).sign() * valid
""",
    "core.guesses.left": """
import torch

class Left:
    def __init__(self, features: object, seed: int) -> None: ...

    def __call__(self, sample):
        width = sample.valid.shape[1]
        left = (torch.arange(width) < width / 4).expand(sample.valid.shape)
        return torch.stack([~left, left]).float()
""",
    "experiments.baselines.nothing": """
import torch
from pdseg.experiments.baselines import Baseline

class Nothing(Baseline):
    def __init__(self) -> None: ...

    def fit(self, problem, model, seed):
        return lambda sample: torch.stack([sample.valid, ~sample.valid]).float()
""",
}


def test_each_is_found_by_its_files_name(tmp_path, monkeypatch):
    for module, code in FILES.items():
        parent, _, name = module.rpartition(".")
        (folder := tmp_path / name).mkdir()
        (folder / f"{name}.py").write_text(f"{code}\nCOMPONENT = {name.title()}\n")
        package = import_module(f"pdseg.{parent}")
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    signs = ("features=standardised", "features.name=signs", "+features.size=2", "steps=2")
    assert metrics_of("hyperspectral", *signs)["parameters"] > 0
    left = ("guess=figure", "guess.name=left", "baseline=guess")
    assert 0.2 < metrics_of("hyperspectral", *left)["area"] < 0.3
    assert metrics_of("hyperspectral", "baseline=otsu", "baseline.name=nothing")["area"] == 0
