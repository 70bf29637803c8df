"""Model II of Liu, Tai and Chan: threshold dynamics with entropy, split over a multigrid cycle."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pdseg.core.checks import check_at_least
from pdseg.core.networks.checks import check_counts, check_kernel, check_levels
from pdseg.core.networks.image_norm import ImageNorm
from pdseg.core.networks.normalisation import BatchNorm
from pdseg.core.networks.two_phase import TwoPhase
from pdseg.core.networks.unet import channels_last, cropped, kernels_last
from pdseg.core.splitting import parallel_kernel
from pdseg.core.splitting.potts import threshold_logit

SIGMA, REACH = 0.5, 2  # of the Gaussian G, in pixels
# How a sigmoid's argument is spread at the start. In its lower tail it acts as a rectifier, and
# learns much faster than in its nearly linear middle.
MEAN, DEVIATION = -4.0, 3.0
MIXTURE = 2.0  # the first weight of each part of a skip connection, at which z starts near ½


class Potts2(TwoPhase):
    """u_t = A(t)u + g(t, f) − λ G∗(1 − 2u) − ε ln(u / (1 − u)), with zeros beyond the borders.

    Each of `time_steps` steps of length `step` is a V-cycle with its own weights. Level l takes
    `substeps[l]` substeps in sequence, each split in `widths[l]` parallel pieces with kernels of
    `kernel_sizes[l]`. Only the last substep has the term of λ, `smoothness`. ε is `entropy`.

    With `per_image`, a level of several substeps starts with `ImageNorm`, as in `UNet`. With
    `averaged`, coarse levels see the image's means, in which noise cancels, and not its maxima.
    """

    gaussian: Tensor

    def __init__(
        self,
        in_channels: int,
        classes: int = 2,
        dims: int = 2,
        widths: Sequence[int] = (16, 16, 24, 32, 32),
        substeps: Sequence[int] = (1, 1, 2, 2, 2),
        kernel_sizes: Sequence[int] = (3, 3, 3, 3, 3),
        time_steps: int = 2,
        step: float = 0.5,
        smoothness: float = 4.0,
        entropy: float = 2.0,
        per_image: bool = False,
        averaged: bool = False,
    ) -> None:
        super().__init__(in_channels, classes, dims, step, smoothness=smoothness)
        check_at_least(1e-6, entropy=entropy)
        check_counts(time_steps=time_steps)
        check_levels(widths=widths, substeps=substeps, kernel_sizes=kernel_sizes)
        for size in kernel_sizes:
            check_kernel(dims, size)
        self.smoothness, self.entropy, self.levels = smoothness, entropy, len(widths)
        self.averaged = averaged
        self.first = nn.Sequential(
            nn.Conv2d(in_channels, 1, 3, padding=1, bias=False), BatchNorm(1)
        )
        levels = list(zip(widths, substeps, kernel_sizes, strict=True))
        self.cycles = nn.ModuleList(
            _Cycle(in_channels, levels, step, entropy, per_image) for _ in range(time_steps)
        )
        self.apply(kernels_last)
        line = torch.exp(-0.5 * (torch.arange(-REACH, REACH + 1).double() / SIGMA) ** 2)
        gaussian = (line.outer(line) / line.sum() ** 2).float()[None, None]
        self.register_buffer("gaussian", gaussian, persistent=False)

    def flow(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        images, pool = [channels_last(x)], F.avg_pool2d if self.averaged else F.max_pool2d
        for _ in range(self.levels - 1):
            images.append(pool(images[-1], 2, ceil_mode=True))
        states = [self.first(images[0]).sigmoid()]
        for cycle in self.cycles:
            z = cycle(states[-1], images)
            logit = threshold_logit(z, self.step, self._blur, self.smoothness, self.entropy, 2)
            states.append(logit.sigmoid())
        return states, logit

    def _blur(self, u: Tensor) -> Tensor:
        return F.conv2d(channels_last(u), self.gaussian, padding=REACH)


class _Cycle(nn.Module):
    """One time step, but for the resolvent of its last substep."""

    def __init__(
        self,
        sources: int,
        levels: list[tuple[int, int, int]],
        step: float,
        entropy: float,
        per_image: bool,
    ) -> None:
        super().__init__()
        self.step = step
        stages, branches = [], 1
        for width, substeps, size in (*levels, *levels[-2::-1]):
            norm = ImageNorm if per_image and substeps > 1 else BatchNorm
            first = _Substep(branches, sources, width, size, step, entropy, norm)
            rest = (_Substep(width, 0, width, size, step, entropy) for _ in range(substeps - 1))
            stages.append(nn.Sequential(first, *rest))
            branches = width
        self.down = nn.ModuleList(stages[: len(levels)])
        self.up = nn.ModuleList(stages[len(levels) :])
        self.mixtures = nn.Parameter(torch.full((len(self.up), 2), MIXTURE))
        # From random weights here, u starts saturated and can stay all background.
        self.kernel = nn.Parameter(torch.zeros(1, branches, 3, 3))
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, u: Tensor, images: list[Tensor]) -> Tensor:
        x = channels_last(u)
        skips: list[Tensor] = []
        for stage, image in zip(self.down, images, strict=True):
            x = F.max_pool2d(x, 2, ceil_mode=True) if skips else x
            x = stage(torch.cat([x, image], 1))
            skips.append(x)
        rising = zip(self.up, self.mixtures, skips[-2::-1], images[-2::-1], strict=True)
        for stage, (new, old), skip, image in rising:
            x = stage(torch.cat([cropped(F.interpolate(x, scale_factor=2.0), skip), image], 1))
            x = (old * skip).addcmul_(new, x)
        kernel = parallel_kernel(self.kernel, x.shape[1], self.step)
        return F.conv2d(x, kernel, self.step * self.bias, padding=1)


class _Substep(nn.Conv2d):
    """`width` parallel pieces. The entropy's resolvent is one iteration from ½, a sigmoid."""

    def __init__(
        self,
        branches: int,
        sources: int,
        width: int,
        size: int,
        step: float,
        entropy: float,
        norm: type[BatchNorm | ImageNorm] = BatchNorm,
    ) -> None:
        super().__init__(branches + sources, width, size, padding=size // 2, bias=False)
        self.branches, self.step, self.softness = branches, step, step * entropy
        self.norm = norm(width, DEVIATION * self.softness, 0.5 + MEAN * self.softness)

    def forward(self, x: Tensor) -> Tensor:
        kernel = parallel_kernel(self.weight, self.branches, self.step)
        z: Tensor = self.norm(F.conv2d(x, kernel, padding=self.padding))
        return torch.tensor(-0.5 / self.softness).add(z, alpha=1 / self.softness).sigmoid_()


COMPONENT = Potts2
