"""What the user asks of `pdseg segment`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pdseg.core.errors import InputError, unknown
from pdseg.data_scripts.reading import split_part
from pdseg.experiments.config.schema import Component
from pdseg.experiments.segment.images import parse_spacing

FEATURES = ("auto", "none", "dinov2")


@dataclass(frozen=True)
class Request:
    """The flags of `pdseg segment` that say what to compute. The manual describes them."""

    inputs: Sequence[str]
    before: Sequence[str] = ()
    points: Sequence[str] = ()
    label_fields: Sequence[str] = ()
    boxes: Sequence[str] = ()
    within: str | None = None
    categorical: Sequence[str] = ()
    grid: str | None = None
    axes: str | None = None
    nodata: float | None = None
    spacing: str | None = None
    areas: Sequence[str] = ()
    smooth: Sequence[str] = ()
    simple_shape: bool = False
    priors: Path | None = None
    features: str = "auto"
    seed: int = 0
    overrides: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.features not in FEATURES:
            raise unknown("--features", self.features, FEATURES)
        if not (self.points or self.boxes):
            raise InputError("nothing says what to map; give --points FILE or --box X0,Y0,X1,Y1")

    def dataset(self) -> Component:
        """The settings of `dataset=files`, with the paths as they were typed."""
        names = ("inputs", "before", "points", "label_fields", "boxes", "categorical")
        spacing, unit = parse_spacing(self.spacing)
        return {
            "name": "files",
            **{name: list(getattr(self, name)) for name in names},
            **{name: getattr(self, name) for name in ("within", "grid", "axes", "nodata")},
            "spacing": spacing,
            "unit": unit,
        }


def sources_of(dataset: Component) -> list[str | Path]:
    """Every file and folder that the settings of `dataset=files` read."""
    listed = (source for key in ("inputs", "before", "points") for source in dataset[key])
    return [*listed, *filter(None, (dataset["within"], dataset["grid"]))]


def absolute(dataset: Component) -> Component:
    """The settings of `dataset=files`, with paths that hold from any folder."""

    def source(text: str) -> str:
        path, part = split_part(text)
        return str(path.absolute()) + (f":{part}" if part else "")

    lists = {
        key: [*map(source, dataset[key])] for key in ("inputs", "before", "points", "categorical")
    }
    return (
        dataset | lists | {key: source(dataset[key]) for key in ("within", "grid") if dataset[key]}
    )
