"""Merges conditions that have an exact projection together, so that the solver has less to do."""

from dataclasses import replace

from pdseg.core.sets.checks import EmptySetError
from pdseg.core.sets.grid import Grid
from pdseg.core.sets.lines import Isotonic, MonotoneSum, direction
from pdseg.core.sets.operators import Operator
from pdseg.core.sets.selection import Selection
from pdseg.core.sets.slab import Shrink, Slab
from pdseg.core.sets.terms import Clip, Clipped, Condition, Split, Term

_LONG = 200  # pixels in a line


def simplify(conditions: list[Condition], grid: Grid) -> list[Condition]:
    """Conditions with the same intersection. Raises EmptySetError where a merge shows that."""
    if grid.device.type == "cpu":
        conditions = [_by_lines(condition, grid) for condition in conditions]
    return _merge_all(conditions)


def _merge_all(conditions: list[Condition]) -> list[Condition]:
    by_operator: dict[Operator, list[Term]] = {}
    splits = []
    for condition in conditions:
        if isinstance(condition, Split):
            parts = tuple(map(_merge_all, condition.parts))
            splits.append(replace(condition, parts=parts))
        else:
            by_operator.setdefault(condition.operator, []).append(condition)
    return [*(term for terms in by_operator.values() for term in _merge(terms)), *splits]


def _by_lines(condition: Condition, grid: Grid, longer_than: int = 0) -> Condition:
    """`condition`, with exact projections on lines in place of differences.

    Within a sum, differences make a step cheaper, but need steps in proportion to a line's length.
    So there only long lines are changed.
    """
    if isinstance(condition, Split):
        pair = MonotoneSum.of(condition, grid)
        if project := pair and pair.by_lines():
            return Term(condition.names, project)
        parts = ([_by_lines(each, grid, _LONG) for each in part] for part in condition.parts)
        return replace(condition, parts=tuple(parts))
    if (found := direction(condition, grid)) and grid.shape[found[0]] > longer_than:
        axis, sign = found
        return Term(condition.names, Isotonic(replace(grid, axes=(axis,)), Clip.on(grid), sign))
    return condition


def _merge(terms: list[Term]) -> list[Term]:
    """Merge terms that share an operator. Bounds go into every projection that can take them."""
    bounds = _join([term for term in terms if isinstance(term.project, Clip)])
    rest = [term for term in terms if not isinstance(term.project, Clip)]
    if not bounds:
        return [_checked(term) for term in _join(rest)]
    clip = _checked(bounds[0]).project
    assert isinstance(clip, Clip)
    rest = [_within(term, clip, bounds[0].names) for term in rest]
    absorbed = any(isinstance(term.project, Clipped) for term in rest)
    return [_checked(term) for term in _join(rest)] + ([] if absorbed else bounds)


def _within(term: Term, clip: Clip, names: tuple[str, ...]) -> Term:
    project = term.project
    if isinstance(project, Shrink) and (project.grid.masked(clip.lower, 0.0) >= 0).all():
        project = project.as_slab()
    if not isinstance(project, Clipped):
        return term
    project = replace(project, clip=project.clip & clip)
    return replace(term, names=(*term.names, *names), project=project)


def _join(terms: list[Term]) -> list[Term]:
    """Make one term of any that bound the same quantity."""
    joined: list[Term] = []
    for term in terms:
        for index, other in enumerate(joined):
            if project := _both(other.project, term.project):
                joined[index] = replace(other, names=(*other.names, *term.names), project=project)
                break
        else:
            joined.append(term)
    return joined


def _both(one: object, other: object) -> Clip | Clipped | None:
    if isinstance(one, Clip) and isinstance(other, Clip):
        return one & other
    if not (isinstance(one, Clipped) and isinstance(other, Clipped)):
        return None
    if one.grid.axes != other.grid.axes:
        return None
    if isinstance(one, Selection) and isinstance(other, Selection):
        least, most = max(one.least, other.least), min(one.most, other.most)
        return replace(one, clip=one.clip & other.clip, least=least, most=most)
    if isinstance(one, Slab) and isinstance(other, Slab) and one.weights.equal(other.weights):
        lower, upper = max(one.lower, other.lower), min(one.upper, other.upper)
        return replace(one, clip=one.clip & other.clip, lower=lower, upper=upper)
    return None


def _checked(term: Term) -> Term:
    if isinstance(term.project, Clipped):
        term.project.check(term.names)
    elif isinstance(term.project, Clip):
        lower, upper = term.project.lower, term.project.upper
        if (crossed := lower > upper).any():
            lower, upper = lower.expand_as(crossed), upper.expand_as(crossed)
            at = tuple(crossed.nonzero()[0].tolist())
            subject = "the value at {pixel}" if at else "every value"
            reason = f"{subject} must be at least {lower[at]:g} and at most {upper[at]:g}"
            raise EmptySetError(term.names, reason, pixel=at)
    return term
