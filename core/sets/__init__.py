"""Constraint sets and their projections."""

from pdseg.core.sets.base import ConstraintSet, Intersection, MinkowskiSum, Pixels, Solution
from pdseg.core.sets.bounds import Bounds, Box, Points
from pdseg.core.sets.checks import ConvergenceWarning, EmptySetError
from pdseg.core.sets.sizes import Area, Cardinality, L1Ball, Sum

__all__ = [
    "Area",
    "Bounds",
    "Box",
    "Cardinality",
    "ConstraintSet",
    "ConvergenceWarning",
    "EmptySetError",
    "Intersection",
    "L1Ball",
    "MinkowskiSum",
    "Pixels",
    "Points",
    "Solution",
    "Sum",
]
