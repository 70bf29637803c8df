"""Reading a 2-D map from a 3-D network."""

from torch import Tensor, nn

from pdseg.core.errors import InputError
from pdseg.core.networks.checks import check_counts


class SpectralSlice(nn.Module):
    """One spectral slice of a 3-D network's logits, as in the paper's hyperspectral experiment.

    The input is (batch, dates × bands, rows, columns), one date after the other. `network` sees
    it as (batch, dates, bands, rows, columns), and slice int(position × bands) of its logits is
    returned: by default the 33rd of 76. Where `network` has a `halo`, only the bands within it
    are computed.
    """

    def __init__(self, network: nn.Module, dates: int, position: float = 32.5 / 76) -> None:
        super().__init__()
        check_counts(dates=dates)
        if not 0 <= position < 1:
            raise InputError(f"spectral position is {position}; give a fraction from 0 to below 1")
        self.network, self.dates, self.position = network, dates, position
        self.halo: int | None = getattr(network, "halo", None)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim != 4 or x.shape[1] % self.dates:
            raise InputError(
                f"the network's input has shape {tuple(x.shape)}; "
                f"give (batch, {self.dates} dates × bands, rows, columns)"
            )
        bands = x.shape[1] // self.dates
        band = int(self.position * bands)
        reach = bands if self.halo is None else self.halo
        first = max(band - reach, 0)
        cube = x.view(len(x), self.dates, bands, *x.shape[2:])[:, :, first : band + reach + 1]
        logits: Tensor = self.network(cube)
        return logits[:, :, band - first]
