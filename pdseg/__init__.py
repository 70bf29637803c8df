"""Segmentation from a few clicks and what is known about the answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdseg.core import networks, sets
    from pdseg.core.errors import InputError
    from pdseg.core.training.distance import DistanceLoss
    from pdseg.experiments.models import load_model
    from pdseg.experiments.segment.arrays import segment

__version__ = "0.2.0"
__all__ = ["DistanceLoss", "InputError", "load_model", "networks", "segment", "sets"]

_MODULES = {"networks": "pdseg.core.networks", "sets": "pdseg.core.sets"}
_MEMBERS = {
    "DistanceLoss": "pdseg.core.training.distance",
    "InputError": "pdseg.core.errors",
    "load_model": "pdseg.experiments.models",
    "segment": "pdseg.experiments.segment.arrays",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    """Import the public names on first use, so that `pdseg --help` does not wait for torch."""
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name in _MEMBERS:
        return getattr(import_module(_MEMBERS[name]), name)
    raise AttributeError(f"module 'pdseg' has no attribute {name!r}")
