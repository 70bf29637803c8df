"""Constraint sets, linear operators and projections. docs/python/sets.md is the manual."""

from pdseg.core.sets.base import ConstraintSet, Intersection, MinkowskiSum, Pixels, Solution
from pdseg.core.sets.bounds import Bounds, Box, Points
from pdseg.core.sets.checks import ConvergenceWarning, EmptySetError
from pdseg.core.sets.histogram import Histogram
from pdseg.core.sets.matrices import NuclearBall, Rank, Subspace
from pdseg.core.sets.norms import Annulus, L1Ball, L2Ball
from pdseg.core.sets.operators import Difference, Gradient, Linear, Operator
from pdseg.core.sets.shapes import Centroid, OneRunPerLine, TightBox
from pdseg.core.sets.simple import SimpleSet
from pdseg.core.sets.sizes import Area, Cardinality, Sum
from pdseg.core.sets.transforms import DCT, Fourier, Wavelet
from pdseg.core.sets.variation import EdgeWeightedTV, Monotone, Slope, TotalVariation

__all__ = [
    "DCT",
    "Annulus",
    "Area",
    "Bounds",
    "Box",
    "Cardinality",
    "Centroid",
    "ConstraintSet",
    "ConvergenceWarning",
    "Difference",
    "EdgeWeightedTV",
    "EmptySetError",
    "Fourier",
    "Gradient",
    "Histogram",
    "Intersection",
    "L1Ball",
    "L2Ball",
    "Linear",
    "MinkowskiSum",
    "Monotone",
    "NuclearBall",
    "OneRunPerLine",
    "Operator",
    "Pixels",
    "Points",
    "Rank",
    "SimpleSet",
    "Slope",
    "Solution",
    "Subspace",
    "Sum",
    "TightBox",
    "TotalVariation",
    "Wavelet",
]
