"""Everything that prediction needs."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pdseg.core.features import Features
from pdseg.core.imaging.resizing import resized
from pdseg.core.problem import Sample


class Model(nn.Module):
    """Fixed features, normalisation included, in front of a trained network.

    With `shrink` above 1, the network works on a grid that is so many times coarser.
    """

    def __init__(
        self, features: Features, network: nn.Module, class_names: tuple[str, ...], shrink: int = 1
    ) -> None:
        super().__init__()
        self.features, self.network, self.class_names = features, network, class_names
        self.shrink = shrink

    @property
    def halo(self) -> int | None:
        """How many pixels the model looks to each side, if that is finite and known."""
        reach: int | None = getattr(self.network, "halo", None)
        if reach is None or self.features.halo is None or self.shrink > 1:
            return None
        return self.features.halo + reach

    def inputs(self, image: Tensor, valid: Tensor | None = None) -> Tensor:
        """What the network sees of one `image` (channel, *spatial)."""
        x: Tensor = self.features(image, valid)
        if self.shrink == 1:
            return x
        coarse = [-(-size // self.shrink) for size in x.shape[1:]]
        return F.interpolate(x[None], coarse, mode="area")[0]

    def inputs_of(self, sample: Sample, device: torch.device) -> Tensor:
        if sample.drawn is not None:
            return sample.drawn(self).to(device)
        return self.inputs(sample.image.to(device), sample.valid.to(device))

    def logits(self, inputs: Tensor, shape: Sequence[int]) -> Tensor:
        """(batch, class, *shape) from a batch of `inputs`."""
        return resized(self.network(inputs), shape, antialias=False)

    def forward(self, image: Tensor, valid: Tensor | None = None) -> Tensor:
        """Logits (class, *spatial) of one `image` (channel, *spatial), in the file's own units."""
        return self.logits(self.inputs(image, valid)[None], image.shape[1:])[0]

    @torch.no_grad()
    def predict(
        self, image: Tensor | NDArray[Any], valid: Tensor | NDArray[Any] | None = None
    ) -> Tensor:
        """Probabilities (class, *spatial). They are NaN where there is no data."""
        self.eval()
        device = next(self.parameters()).device
        values = _tensor(image).to(device, torch.float32)
        held = values.isfinite().all(0)
        if valid is not None:
            held &= _tensor(valid).to(device)
        probabilities: Tensor = self(values, held).softmax(0)
        return probabilities.masked_fill(~held, torch.nan)


def _tensor(values: Tensor | NDArray[Any]) -> Tensor:
    return values if isinstance(values, Tensor) else torch.from_numpy(values.copy())
