"""Draws docs/pictures/prior_*.png: a simulated output beside its projection on each prior.

python -m benchmarks.pictures.priors
"""

from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps
from PIL import Image
from torch import Tensor

from benchmarks.maps import picture
from pdseg.core import sets

FOLDER = Path(__file__).parents[2] / "docs" / "pictures"
SHAPE = (48, 64)
ROWS, COLUMNS = torch.meshgrid(*map(torch.arange, SHAPE), indexing="ij")
SHADES, ZOOM, GAP = 31, 3, 2


def disc(row: int, column: int, radius: float) -> Tensor:
    return torch.hypot(ROWS - float(row), COLUMNS - float(column)) < radius


def examples() -> dict[str, tuple[sets.ConstraintSet, Tensor]]:
    """Each prior, with an input that shows what it does."""
    grain = 0.08 * torch.randn(SHAPE, generator=torch.Generator().manual_seed(0))

    def output(mask: Tensor, high: float = 0.8) -> Tensor:
        return (torch.where(mask, high, 0.2) + grain).clamp(0, 1)

    body = disc(24, 24, 14)
    spots = disc(8, 52, 3) | disc(38, 54, 4) | disc(24, 46, 2)
    blobs, noisy, unit = picture(SHAPE, 0.7), output(body | spots), sets.Bounds(0, 1)
    ring = output(disc(24, 32, 19) & ~disc(24, 32, 7))
    rising, falling = (sets.Monotone(0, up) & sets.Bounds(-0.5, 0.5) for up in (True, False))
    waves = torch.stack([torch.ones(SHAPE), ROWS.float(), COLUMNS.float()])
    return {
        "points": (sets.Points(disc(8, 40, 1.5) | disc(40, 6, 1.5), disc(24, 24, 1.5)), noisy),
        "box": (sets.Box(6, 6, 42, 42), noisy),
        "tight_box": (sets.TightBox(6, 6, 44, 44, fill=0.5), output(disc(20, 20, 13))),
        "area": (sets.Area(0.15 * blobs.numel(), 0.4 * blobs.numel()), blobs),
        "cardinality": (sets.Cardinality(0.2 * blobs.numel()), blobs),
        "sum": (sets.Sum(0, 0.15 * blobs.numel()) & unit, blobs),
        "bounds": (sets.Bounds(0.3, 0.6), blobs),
        "centroid": (sets.Centroid(1, 40, 50) & unit, noisy),
        "histogram": (sets.Histogram([0, 0, 0.8], [0.1, 0.2, 1]), blobs),
        "total_variation": (sets.TotalVariation(50), noisy),
        "isotropic": (sets.TotalVariation(42, isotropic=True), noisy),
        "edge_weighted_tv": (sets.EdgeWeightedTV(3, body[None].float()), noisy),
        "slope": (sets.Slope(0, -0.03, 0.03) & sets.Slope(1, -0.03, 0.03), noisy),
        "monotone": (sets.Monotone(0), output(24 + 8 * (COLUMNS / 7).sin() < ROWS) * ~spots),
        "one_run_per_line": (sets.OneRunPerLine() & unit, (ring - 0.3).clamp(min=0) * 1.8),
        "minkowski_sum": ((rising + falling) & unit, output(disc(11, 26, 9) | disc(35, 36, 11), 1)),
        "l1_ball": (sets.L1Ball(300), noisy),
        "l2_ball": (sets.L2Ball(12), noisy),
        "annulus": (sets.Annulus(30, 35), noisy),
        "rank": (sets.Rank(1), noisy),
        "nuclear_ball": (sets.NuclearBall(24), noisy),
        "subspace": (sets.Subspace(waves), blobs),
        "dct": (sets.Cardinality(20).of(sets.DCT()), noisy),
        "fourier": (sets.Cardinality(21).of(sets.Fourier()), noisy),
        "wavelet": (sets.Cardinality(60).of(sets.Wavelet("haar")), noisy),
    }


def draw(y: Tensor, x: Tensor, path: Path) -> None:
    """The two side by side, from dark at 0 to yellow at 1."""
    left, right = ((each.clamp(0, 1) * (SHADES - 1)).round() for each in (y, x))
    shades = torch.cat([left, torch.full((len(y), GAP), SHADES), right], 1)
    image = Image.fromarray(shades.byte().numpy())
    colours = colormaps["viridis"](np.linspace(0, 1, SHADES), bytes=True)[:, :3]
    image.putpalette([*colours.ravel().tolist(), 255, 255, 255])
    size = ZOOM * image.width, ZOOM * image.height
    image.resize(size, Image.Resampling.NEAREST).save(path, optimize=True)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, (prior, y) in examples().items():
        draw(y, prior.project(y), FOLDER / f"prior_{name}.png")


if __name__ == "__main__":
    main()
