"""The features that suit one scene, by its dates and bands."""

from collections.abc import Sequence

from pdseg.core.features.changes import Changes
from pdseg.core.features.multiscale import MultiScale

COLOUR = range(3, 17)  # bands. Saved models are built by this rule, so it must not change


def suited(
    bands: int,
    dates: int,
    components: int = 30,
    diffusions: Sequence[int] = (40, 160),
    spacing: Sequence[float] | None = None,
) -> MultiScale:
    """`Changes` for two dates in colour whose bands are all kept, and else `MultiScale`."""
    if dates == 2 and bands in COLOUR and bands <= components:
        return Changes(bands, dates, spacing)
    return MultiScale(bands, dates, components, diffusions, spacing)


COMPONENT = suited
