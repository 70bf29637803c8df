"""Everything that prediction needs."""

import torch
from torch import Tensor, nn

from pdseg.core.features import Features


class Model(nn.Module):
    """Fixed features, normalisation included, in front of a trained network."""

    def __init__(
        self, features: Features, network: nn.Module, class_names: tuple[str, ...]
    ) -> None:
        super().__init__()
        self.features, self.network, self.class_names = features, network, class_names

    @property
    def halo(self) -> int | None:
        """How many pixels the model looks to each side, if its network says."""
        reach: int | None = getattr(self.network, "halo", None)
        return None if reach is None else self.features.halo + reach

    def forward(self, image: Tensor, valid: Tensor | None = None) -> Tensor:
        """Logits (class, *spatial) of one `image` (channel, *spatial), in the file's own units."""
        logits: Tensor = self.network(self.features(image, valid)[None])[0]
        return logits

    @torch.no_grad()
    def predict(self, image: Tensor, valid: Tensor | None = None) -> Tensor:
        """Probabilities (class, *spatial). They are NaN where there is no data."""
        self.eval()
        valid = image.isfinite().all(0) if valid is None else valid & image.isfinite().all(0)
        probabilities: Tensor = self(image, valid).softmax(0)
        return probabilities.masked_fill(~valid, torch.nan)
