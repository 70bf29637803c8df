"""The optional libraries, and the one line that names the extra of a missing one."""

import importlib
from typing import Any

from pdseg.core.errors import InputError

EXTRAS = {
    "cv2": "baselines",
    "distributed": "cluster",
    "huggingface_hub": "photo",
    "monai": "baselines",
    "nibabel": "bio",
    "pyogrio": "geo",
    "rasterio": "geo",
    "shapely": "geo",
    "sklearn": "baselines",
    "tifffile": "bio",
}


class MissingExtraError(InputError):
    """A library that is not installed."""

    @classmethod
    def of(cls, package: str, purpose: object) -> "MissingExtraError":
        extra = EXTRAS[package]
        return cls(f"{purpose} needs the {extra} extra: pip install 'pdseg[{extra}]'")


def library(module: str, purpose: object) -> Any:
    """A module from one of the extras. `purpose` is what needs it, for the message."""
    package = module.partition(".")[0]
    try:
        importlib.import_module(package)
        return importlib.import_module(module)
    except ImportError:
        raise MissingExtraError.of(package, purpose) from None
