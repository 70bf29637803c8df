"""What every constraint set can do, and the two ways to combine sets."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.admm import WarmStart
from pdseg.core.sets.checks import ConvergenceWarning
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.operators import Linear, Operator, chain
from pdseg.core.sets.planner import Plan
from pdseg.core.sets.spectra import on_moduli
from pdseg.core.sets.terms import Condition, Split, Term
from pdseg.core.sets.transforms import Fourier

Pixels = Annotated[float, "pixels"]
"""A parameter that counts pixels. Configs give it as a fraction of the study area."""

TOLERANCE = 1e-2
MAX_ITERATIONS = 5000

# So many pixels of a batch are solved together: on the CPU, about what its cache holds.
_TOGETHER_ON_CPU, _TOGETHER = 2**16, 2**24


@dataclass(frozen=True)
class Solution:
    """What `solve` returns. Each field has one entry for each array of the batch.

    `residual` estimates ‖point − projection‖ / ‖y − projection‖. An exact projection has residual
    0, takes 0 iterations and needs no warm start.
    """

    points: Tensor
    iterations: Tensor
    residual: Tensor
    converged: Tensor
    warm_start: list[WarmStart | None]


class ConstraintSet(ABC):
    """A set of images or volumes. To add one, subclass `SimpleSet`."""

    @property
    def convex(self) -> bool:
        """Whether the set is convex. If not, an iterative projection finds a nearby point only."""
        return True

    @property
    def exact(self) -> bool:
        """Whether projection is known to be exact, with no iterations, on every device."""
        return self.family is not None

    family: ClassVar[str | None] = None
    """Sets of one family have an exact projection together, and with the family "bounds"."""

    @abstractmethod
    def terms(self, grid: Grid) -> list[Condition]:
        """The set's conditions on an array laid out as `grid`."""

    def project(
        self, y: Tensor, valid: Tensor | None = None, *, tolerance: float = TOLERANCE
    ) -> Tensor:
        """The point of the set that is nearest to `y`, one image or volume.

        Pixels outside the boolean mask `valid` count in nothing and are returned unchanged. The
        error is at most `tolerance` times the distance, or else a ConvergenceWarning says so.
        """
        y = torch.as_tensor(y)
        valid = None if valid is None else torch.as_tensor(valid)[None]
        solution = self.solve(y[None], valid, tolerance=tolerance)
        if not solution.converged:
            warnings.warn(
                f"the projection on {self} stopped after {int(solution.iterations)} iterations "
                f"with residual {float(solution.residual):.2g}, short of its tolerance, "
                f"{tolerance:g}; the set may be empty, or nearly so",
                ConvergenceWarning,
                stacklevel=2,
            )
        return solution.points[0]

    def violation(
        self, x: Tensor, valid: Tensor | None = None, *, tolerance: float = TOLERANCE
    ) -> float:
        """The Euclidean distance from `x` to the set."""
        x = x.detach().to(torch.promote_types(x.dtype, torch.float32))
        step = x - self.project(x, valid, tolerance=tolerance)
        return float(torch.linalg.vector_norm(step if valid is None else step[valid]))

    def solve(
        self,
        batch: Tensor,
        valid: Tensor | None = None,
        warm_start: Sequence[WarmStart | None] | None = None,
        *,
        tolerance: float = TOLERANCE,
        max_iterations: int = MAX_ITERATIONS,
    ) -> Solution:
        """Project each array of `batch`, which has shape (batch, *spatial), as does `valid`.

        `warm_start` is that of an earlier Solution. It is never changed, and an entry that does
        not fit the set or the shape is ignored.
        """
        self._check(batch, valid, warm_start)
        if not 0 < tolerance < math.inf or max_iterations < 1:
            raise InputError(
                f"{self}: tolerance and max_iterations must be positive, "
                f"not {tolerance} and {max_iterations}"
            )
        working = batch.detach().to(torch.promote_types(batch.dtype, torch.float32))
        warm = [None] * len(batch) if warm_start is None else warm_start
        valid, pieces, outcomes = where_needed(valid, batch.device), [], []
        with torch.no_grad(), torch.autocast(batch.device.type, enabled=False):
            for span, mask in _groups(working, valid):
                plan = self._plan(working, mask)
                y = plan.grid.masked(working[span], 0.0).contiguous()
                self._check_finite(y)
                piece, reports = plan.project(y, warm[span], tolerance, max_iterations)
                pieces.append(piece)
                outcomes += reports
            points = pieces[0] if len(pieces) == 1 else torch.cat(pieces)
            if valid is not None:
                torch.where(valid, points, working, out=points)
        residuals = np.array([outcome.residual for outcome in outcomes])
        return Solution(
            points.to(torch.result_type(batch, 1.0)),
            torch.from_numpy(np.array([outcome.iterations for outcome in outcomes])),
            torch.from_numpy(residuals.astype(np.float32)),
            torch.from_numpy(residuals <= tolerance),
            [outcome.warm_start for outcome in outcomes],
        )

    def _check_finite(self, y: Tensor) -> None:
        if not math.isfinite(y.sum()) and len(wrong := (~y.isfinite()).nonzero()):
            at = wrong[0].tolist()
            raise InputError(
                f"{self}: the input holds {float(y[tuple(at)])} at {at[1:]}; "
                "if that pixel has no data, leave it out of valid"
            )

    def _check(self, batch: Tensor, valid: Tensor | None, warm: Sequence[object] | None) -> None:
        shape = tuple(batch.shape[1:])
        if not shape or 0 in batch.shape or batch.is_complex():
            raise InputError(f"{self}: cannot project a {batch.dtype} array of shape {shape}")
        if valid is not None and (valid.dtype != torch.bool or valid.shape != batch.shape):
            raise InputError(
                f"{self}: valid must be a boolean mask of the input's shape, {shape}, "
                f"not {valid.dtype} of shape {tuple(valid.shape[1:])}"
            )
        if warm is not None and len(warm) != len(batch):
            raise InputError(f"{self}: {len(warm)} warm starts for a batch of {len(batch)}")

    def _plan(self, batch: Tensor, valid: Tensor | None) -> Plan:
        """Everything that does not depend on the values in `batch`, kept from the last call."""
        plan: Plan | None = vars(self).get("_last_plan")
        if plan is None or not plan.grid.fits(batch, valid):
            shape, valid = tuple(batch.shape[1:]), None if valid is None else valid.clone()
            grid = Grid(shape, valid, batch.dtype, batch.device, tuple(range(len(shape))))
            plan = vars(self)["_last_plan"] = Plan(partial(named_terms, self), grid)
        return plan

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("_last_plan", "_kept")
        }

    def of(self, operator: Operator | Callable[[Tensor], Tensor] | Tensor) -> "ConstraintSet":
        """The arrays x for which A x lies in this set. A function or a matrix is made `Linear`."""
        if isinstance(operator, type) or not (
            isinstance(operator, Operator | Tensor) or callable(operator)
        ):
            raise InputError(f"{self}.of takes an operator such as DCT(), not {operator!r}")
        return _Composed(self, operator if isinstance(operator, Operator) else Linear(operator))

    def along(self, *axes: int) -> "ConstraintSet":
        """This set, applied on its own to each line along one axis, or each slice along two."""
        if not axes or not all(type(axis) is int for axis in axes):
            raise InputError(f"{self}.along takes one or more axes, not {axes}")
        return _Along(self, axes)

    def __and__(self, other: "ConstraintSet") -> "Intersection":
        return Intersection(self, other)

    def __add__(self, other: "ConstraintSet") -> "MinkowskiSum":
        return MinkowskiSum(self, other)

    def __str__(self) -> str:
        shown = []
        known: tuple[Field[Any], ...] = fields(self) if is_dataclass(self) else ()
        for field in known:
            value = getattr(self, field.name)
            if field.default is MISSING or field.name in ("lower", "upper"):
                shown.append(_brief(value))
            elif isinstance(value, Tensor) or value != field.default:
                shown.append(f"{field.name}={_brief(value)}")
        return f"{type(self).__name__}({', '.join(shown)})"


def _brief(value: object) -> str:
    if isinstance(value, Tensor):
        return f"<{'×'.join(map(str, value.shape))} tensor>"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def where_needed(valid: Tensor | None, device: torch.device) -> Tensor | None:
    """The mask `valid` on `device`, or None if it leaves nothing out."""
    return None if valid is None or valid.view(torch.uint8).min() else valid.to(device)


def _groups(batch: Tensor, valid: Tensor | None) -> Iterator[tuple[slice, Tensor | None]]:
    """The runs of arrays to solve together, each with the mask that they share."""
    size, starts = len(batch), [0]
    most = max(1, (_TOGETHER_ON_CPU if batch.is_cpu else _TOGETHER) * size // batch.numel())
    if valid is not None and size > 1:
        changes = (valid[1:] != valid[:-1]).flatten(1).view(torch.uint8).amax(1).tolist()
        starts += [index + 1 for index, changed in enumerate(changes) if changed]
    for start, stop in pairwise([*starts, size]):
        mask = None if valid is None else where_needed(valid[start], batch.device)
        for first in range(start, stop, most):
            yield slice(first, min(first + most, stop)), mask


class _NamedError(InputError):
    """An error that already names the set at fault."""


def named_terms(member: ConstraintSet, grid: Grid) -> list[Condition]:
    """`member.terms(grid)`, with the set's name in any error."""
    try:
        return member.terms(grid)
    except _NamedError:
        raise
    except InputError as error:
        raise _NamedError(f"{member}: {error}") from None


def _wrapped(member: ConstraintSet) -> str:
    return f"({member})" if isinstance(member, _Combination) else str(member)


class _Combination(ConstraintSet):
    """Sets joined by one operation. `parts` is flat: no part is joined by the same one."""

    parts: tuple[ConstraintSet, ...]
    _sign: str

    def __init__(self, *parts: ConstraintSet) -> None:
        name = type(self).__name__
        if not parts:
            raise InputError(f"{name} needs at least one set")
        for part in parts:
            if not isinstance(part, ConstraintSet):
                raise InputError(f"{name} joins sets, not {type(part).__name__}")
        self.parts = tuple(
            member
            for part in parts
            for member in (part.parts if isinstance(part, type(self)) else (part,))
        )

    @property
    def convex(self) -> bool:
        return all(part.convex for part in self.parts)

    def __repr__(self) -> str:
        return self._sign.join(map(_wrapped, self.parts))

    __str__ = __repr__


class Intersection(_Combination):
    """The arrays that lie in every part: `a & b`."""

    _sign = " & "

    @property
    def exact(self) -> bool:
        families = {part.family for part in self.parts} - {"bounds"}
        return len(families) <= 1 and None not in families

    def terms(self, grid: Grid) -> list[Condition]:
        return [term for part in self.parts for term in named_terms(part, grid)]


class MinkowskiSum(_Combination):
    """The sums of one array from each part: `a + b`."""

    _sign = " + "

    def terms(self, grid: Grid) -> list[Condition]:
        parts = tuple(named_terms(part, grid) for part in self.parts)
        return parts[0] if len(parts) == 1 else [Split((f"({self})",), parts)]


@dataclass(frozen=True, eq=False)
class _Derived(ConstraintSet):
    inner: ConstraintSet

    @property
    def convex(self) -> bool:
        return self.inner.convex


@dataclass(frozen=True, eq=False)
class _Along(_Derived):
    axes: tuple[int, ...]

    @property
    def exact(self) -> bool:
        return self.inner.exact

    def terms(self, grid: Grid) -> list[Condition]:
        grid = replace(grid, axes=tuple(sorted(set(map(grid.axis, self.axes)))))
        return [replace(term, names=(str(self),)) for term in self.inner.terms(grid)]

    def __str__(self) -> str:
        return f"{_wrapped(self.inner)}.along({', '.join(map(str, self.axes))})"


@dataclass(frozen=True, eq=False)
class _Composed(_Derived):
    operator: Operator

    def terms(self, grid: Grid) -> list[Condition]:
        fourier = isinstance(self.operator, Fourier)
        output = replace(grid, valid=None) if fourier else self.operator.output(grid)
        terms: list[Condition] = []
        for term in self.inner.terms(output):
            if isinstance(term, Split):
                raise InputError("an operator cannot act on a Minkowski sum; apply it to the parts")
            term = on_moduli(term, output) if fourier else term
            operator = chain(term.operator, self.operator, output)
            terms.append(Term((str(self),), term.project, operator, term.convex, term.fills))
        return terms

    def __str__(self) -> str:
        return f"{_wrapped(self.inner)}.of({self.operator})"
