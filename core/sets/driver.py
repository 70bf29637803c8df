"""Runs ADMM until it has converged, has shown the set to be empty, or has used its iterations."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pdseg.core.errors import InputError
from pdseg.core.sets.admm import Iteration, WarmStart
from pdseg.core.sets.blocks import dot
from pdseg.core.sets.checks import EmptySetError

_NEGLIGIBLE = 5e-6  # of ‖y‖: 1% of this distance is lost in rounding the result to float32
_FLOAT32_ERROR = 1e-5  # of ‖y‖: the least error that an iteration in float32 can vouch for
_FLOAT32_PENALTY = 1e5
_FAR = 100  # times ‖x‖ + ‖y‖: a set with no point this near is called empty

LOOSE, SETTLED, _STIFFEST = 0.5, 1.5, 1e7  # penalties on a non-convex term


@dataclass(frozen=True)
class Outcome:
    """One projection. If it is `coarse`, it needs to go on in float64."""

    point: Tensor
    iterations: int = 0
    residual: float = 0.0
    warm_start: WarmStart | None = None
    coarse: bool = False


def converge(run: Iteration, tolerance: float, limit: int) -> Outcome:
    """Iterate on convex terms until the error is estimated to be `tolerance` of the distance.

    The squared error is at most the length of a step times that of the path still to go. The rest
    of the path is taken to be in proportion to the steps so far, and longer while the multipliers
    outrun the point. The constant leaves the true error at about a fifth of the estimate, and
    below it, on inputs from masks to flat images and for radii from tiny to huge.
    """
    size, count = math.sqrt(dot(run.y, run.y)), 0
    while True:
        steps, before = min(max(3, count // 8), limit - count), run.x[0].clone()
        for _ in range(steps):
            run.step()
        count += steps
        moves = [block.look() for block in run.blocks]
        primal = sum(move.primal for move in moves) + (shift := run.distance(before)) ** 2
        drift = math.sqrt(sum(move.dual for move in moves) / (primal + 1e-300))
        pace = max(math.sqrt(sum(move.total for move in moves)), shift) / steps
        error = 0.7 * pace * math.sqrt(count + 10) * min(max(drift, 1), 30)
        distance = max(run.distance(run.y), _NEGLIGIBLE * size, 1e-30)
        _check_finite(run, error)
        if count > 50 and drift > 3:
            _check_room(run, size)
        done = error <= tolerance * distance or count == limit
        coarse = run.y.dtype == torch.float32 and (
            tolerance * distance < _FLOAT32_ERROR * size
            or any(block.penalty > _FLOAT32_PENALTY * block.unit for block in run.blocks)
        )
        if done or (coarse and count > 20):
            return Outcome(run.point(), count, error / distance, run.state(), coarse=not done)
        for block, move in zip(run.blocks, moves, strict=True):
            block.balance(move)


def anneal(run: Iteration, tolerance: float, limit: int, stiffness: float) -> Outcome:
    """Iterate with rising penalties on non-convex terms, until the point lies in every set.

    `stiffness` is their first penalty. While it is low, the iteration moves freely between far
    parts of a set. Later their multipliers are dropped at each look, or it might wander for ever.
    """
    size, count = math.sqrt(dot(run.y, run.y)), 0
    while True:
        for block in run.blocks:
            move = block.look()
            if not block.term.convex:
                block.set_penalty(stiffness * block.unit, forget=stiffness > SETTLED)
            elif count:
                block.balance(move)
        steps, before = min(3, limit - count), run.x[0].clone()
        for _ in range(steps):
            run.step(1.0)
        count += steps
        gaps = [(block.image(run.x) - block.z) * math.sqrt(block.unit) for block in run.blocks]
        error = math.sqrt(sum(dot(gap, gap) for gap in gaps)) + run.distance(before)
        _check_finite(run, error)
        distance = max(run.distance(run.y), _NEGLIGIBLE * size, 1e-30)
        if error <= tolerance * distance or count == limit or stiffness > _STIFFEST:
            return Outcome(run.point(), count, error / distance, run.state())
        stiffness *= 1.3 if stiffness > SETTLED else 1.2


def _check_finite(run: Iteration, error: float) -> None:
    if not math.isfinite(error):
        names = " & ".join(dict.fromkeys(n for block in run.blocks for n in block.term.names))
        raise InputError(f"{names}: the projection overflowed; rescale the input or the operator")


def _check_room(run: Iteration, size: float) -> None:
    """Raise if the multipliers prove that no point of the set is anywhere near.

    Each is normal to its set at z, so together they give a half-space that holds the
    intersection. Where the sets conflict, the multipliers grow and cancel, and it recedes.
    """
    forces, depth = [], 0.0
    for block in run.blocks:
        scaled = block.s - block.z
        forces.append(torch.zeros_like(run.x))
        block.push(scaled, forces[-1])
        depth += block.penalty * dot(scaled, block.image(run.x) - block.z)
    normal = torch.stack(forces).sum(0)
    if depth > _FAR * (size + float(run.x.norm())) * float(normal.norm()):
        weights = [
            block.penalty * float((block.s - block.z).norm()) / math.sqrt(block.unit)
            for block in run.blocks
        ]
        blamed = [b for b, w in zip(run.blocks, weights, strict=True) if w > 1e-3 * max(weights)]
        names = (name for block in blamed for name in block.term.names)
        raise EmptySetError(names, "no array meets these conditions together")
