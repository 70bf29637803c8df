"""Runs ADMM until it has converged, has shown the set to be empty, or has used its iterations."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.admm import Iteration, Reading, WarmStart
from pdseg.core.sets.batches import dots
from pdseg.core.sets.checks import EmptySetError

_NEGLIGIBLE = 5e-6  # of ‖y‖: 1% of this distance is lost in rounding the result to float32
_FLOAT32_ERROR = 1e-5  # of ‖y‖: the least error that an iteration in float32 can vouch for
_FLOAT32_PENALTY = 1e5
_FAR = 100  # times ‖x‖ + ‖y‖: a set with no point this near is called empty

LOOSE, SETTLED, _STIFFEST = 0.5, 1.5, 1e7  # penalties on a non-convex term


class Outcome(NamedTuple):
    """One projection. If it is `coarse`, it needs to go on in float64."""

    point: Tensor
    iterations: int = 0
    residual: float = 0.0
    warm_start: WarmStart | None = None
    coarse: bool = False


def converge(run: Iteration, tolerance: float, limit: int) -> list[Outcome]:
    """Iterate on convex terms until each error is estimated to be `tolerance` of the distance.

    An array that is done leaves the batch, so each ends as it would have alone.
    """
    outcomes: dict[int, Outcome] = {}
    places, count = list(range(len(run.y))), 0
    while True:
        steps = min(max(3, count // 8), limit - count)
        for _ in range(steps):
            run.step()
        count += steps
        readings, stopped, suspects = run.look(), {}, []
        for index, seen in enumerate(readings):
            error, drift = _error(run, index, seen, steps, count)
            _check_finite(run, error)
            if count > 50 and drift > 3:
                suspects.append(index)
            allowed = tolerance * _distance(seen)
            done = error <= allowed or count == limit
            if done or (count > 20 and _is_coarse(run, index, allowed, seen.size)):
                stopped[index] = error / _distance(seen), not done
        if suspects:
            _check_room(run, readings, suspects)
        if stopped:
            points = run.result()
        for index, (residual, coarse) in stopped.items():
            state = run.state(index, copy=len(places) > 1)
            state["distance"] = _distance(readings[index])
            outcomes[places[index]] = Outcome(points[index], count, residual, state, coarse)
        if len(stopped) == len(places):
            return [outcomes[place] for place in sorted(outcomes)]
        run.balance(readings)
        if stopped:
            going = [index for index in range(len(places)) if index not in stopped]
            run, places = run.narrowed(going), [places[index] for index in going]


def _error(
    run: Iteration, index: int, seen: Reading, steps: int, count: int
) -> tuple[float, float]:
    """An estimate of one array's error, and by how much its multipliers outrun its point.

    The squared error is at most the length of a step times that of the path still to go. The rest
    of the path is taken to be in proportion to the steps so far, and longer while the multipliers
    outrun the point. The constant leaves the true error at about a fifth of the estimate, and
    below it, on inputs from masks to flat images and for radii from tiny to huge.
    """
    primal, dual, total = seen.shift**2, 0.0, 0.0
    for block, move in zip(run.blocks, seen.moves, strict=True):
        penalty = block.penalties[index]  # weighted so, the iteration contracts
        primal, dual = primal + penalty * move.primal, dual + penalty * move.dual
        total += penalty * move.total
    drift = math.sqrt(dual / (primal + 1e-300))
    pace = max(math.sqrt(total), seen.shift) / steps
    return 0.7 * pace * math.sqrt(count + 10) * min(max(drift, 1), 30), drift


def _distance(seen: Reading) -> float:
    return max(seen.distance, _NEGLIGIBLE * seen.size, 1e-30)


def _is_coarse(run: Iteration, index: int, allowed: float, size: float) -> bool:
    return run.y.dtype == torch.float32 and (
        allowed < _FLOAT32_ERROR * size
        or any(block.penalties[index] > _FLOAT32_PENALTY * block.unit for block in run.blocks)
    )


def anneal(run: Iteration, tolerance: float, limit: int, stiffness: float) -> Outcome:
    """Iterate on one array, with rising penalties on non-convex terms, until it lies in every set.

    `stiffness` is their first penalty. While it is low, the iteration moves freely between far
    parts of a set. Later their multipliers are dropped at each look, or it might wander for ever.
    """
    count = 0
    while True:
        for block in run.blocks:
            if not block.term.convex:
                block.set_penalties([stiffness * block.unit], forget=stiffness > SETTLED)
        steps = min(3, limit - count)
        for _ in range(steps):
            run.step(1.0)
        count += steps
        (seen,) = run.look(gaps=True)
        error = seen.gap + seen.shift
        _check_finite(run, error)
        if error <= tolerance * _distance(seen) or count == limit or stiffness > _STIFFEST:
            return Outcome(run.result()[0].clone(), count, error / _distance(seen), run.state(0))
        run.balance([seen])
        stiffness *= 1.3 if stiffness > SETTLED else 1.2


def _check_finite(run: Iteration, error: float) -> None:
    if not math.isfinite(error):
        names = " & ".join(dict.fromkeys(n for block in run.blocks for n in block.term.names))
        raise InputError(f"{names}: the projection overflowed; rescale the input or the operator")


def _check_room(run: Iteration, readings: list[Reading], suspects: list[int]) -> None:
    """Raise if the multipliers of a suspect prove that no point of the set is anywhere near.

    Each is normal to its set at z, so together they give a half-space that holds the
    intersection. Where the sets conflict, the multipliers grow and cancel, and it recedes.
    """
    normal, depths = torch.zeros_like(run.x), []
    for block in run.blocks:
        block.push(block.seen_u, normal)
        depths.append(dots(block.seen_u, block.image(run.x) - block.z))
    lengths = [dots(each, each).sqrt() for each in (run.x.transpose(0, 1), normal.transpose(0, 1))]
    measures = torch.stack([*lengths, *depths], 1).tolist()
    for index in suspects:
        (reach, length, *parts), seen = measures[index], readings[index]
        penalties = [block.penalties[index] for block in run.blocks]
        if np.dot(penalties, parts) <= _FAR * (seen.size + reach) * length:
            continue
        weights = [
            penalty * math.sqrt(move.size / block.unit)
            for penalty, move, block in zip(penalties, seen.moves, run.blocks, strict=True)
        ]
        blamed = [b for b, w in zip(run.blocks, weights, strict=True) if w > 1e-3 * max(weights)]
        names = (name for block in blamed for name in block.term.names)
        raise EmptySetError(names, "no array meets these conditions together")
