"""Maximum-likelihood fits and profile-likelihood intervals, many at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import VcbError
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.inference.likelihood import Likelihood

Mask = NDArray[np.bool_]

#: The distance to the minimum, in -2 ln L, at which a fit ends: 3e-5 standard deviations.
TOLERANCE = 1e-9
#: Rounding can stall a fit of large yields short of that. This is still 1/20 of MINUIT's.
STALLED_TOLERANCE = 1e-5
MAX_STEPS = 300


class FitError(VcbError):
    """A fit has no valid result."""


@dataclass(frozen=True)
class Minima:
    points: Array
    deviance: Array
    converged: Mask


def _newton_step(slopes: Array, prior: Array, gradient: Array, free: Mask) -> Array:
    """For each fit, minus the gradient over the Fisher matrix, slopesᵀ slopes + diag(prior).

    With more parameters than bins, the same step is solved for among the bins. A fit's time then
    grows only in proportion to its systematics.
    """
    slopes, gradient = slopes * free[:, None], gradient * free
    is_solved = prior == 0 if len(prior) > 1.5 * slopes.shape[1] else np.ones(len(prior), bool)
    inner = slopes[..., is_solved]
    whitened, pull = inner, gradient[:, is_solved]
    if not is_solved.all():
        # Woodbury's identity folds the constrained parameters into the bins' covariance.
        outer, widths = slopes[..., ~is_solved], 1 / prior[~is_solved]
        bins = (outer * widths) @ outer.swapaxes(1, 2) + np.eye(slopes.shape[1])
        drift = outer @ (gradient[:, ~is_solved] * widths)[..., None]
        solved = np.linalg.solve(bins, np.concatenate([inner, drift], axis=2))
        whitened, drift = solved[..., :-1], solved[..., -1:]
        pull = pull - (inner.swapaxes(1, 2) @ drift)[..., 0]
    matrix, diagonal = inner.swapaxes(1, 2) @ whitened, np.arange(is_solved.sum())
    # The small ridge keeps a direction that the data do not constrain solvable.
    ridge = 1e-12 * (1 + matrix[:, diagonal, diagonal])
    matrix[:, diagonal, diagonal] += ridge + prior[is_solved] + ~free[:, is_solved]
    step, found = np.zeros_like(gradient), np.linalg.solve(matrix, pull[..., None])
    step[:, is_solved] = -found[..., 0]
    if not is_solved.all():
        back = (outer.swapaxes(1, 2) @ (drift + whitened @ found))[..., 0]
        step[:, ~is_solved] = (back - gradient[:, ~is_solved]) * widths
    return step


def minimise(
    likelihood: Likelihood,
    start: Array,
    fixed: Mask | None = None,
    data: Array | None = None,
    centres: Array | None = None,
) -> Minima:
    """One fit per row of `start`, by Fisher scoring. The defaults are the workspace's own."""
    points = np.array(start, dtype=float, ndmin=2)
    count = len(points)
    held = np.broadcast_to(likelihood.fixed if fixed is None else fixed, points.shape)
    data = np.broadcast_to(likelihood.data if data is None else data, (count, len(likelihood.data)))
    centres = np.broadcast_to(likelihood.centres if centres is None else centres, points.shape)

    deviance, gradient, slopes = likelihood.evaluate(points, data, centres)
    distance, stride = np.full(count, np.inf), np.ones(count)
    active = np.flatnonzero(np.isfinite(deviance))
    for _ in range(MAX_STEPS):
        here, slope = points[active], gradient[active]
        blocked = np.where(slope > 0, here <= likelihood.lower, here >= likelihood.upper)
        free = ~(held[active] | blocked)
        step = _newton_step(slopes[active], likelihood.prior, slope, free)
        distance[active] = -(step * slope).sum(axis=1)
        going = (distance[active] > TOLERANCE) & (stride[active] > 1e-9)
        active, step = active[going], step[going]
        if not active.size:
            break
        trial = points[active] + stride[active, None] * step
        trial = np.where(free[going], trial.clip(likelihood.lower, likelihood.upper), here[going])
        found = likelihood.evaluate(trial, data[active], centres[active])
        # Asking for a fair share of the predicted gain stops steps that overshoot to and fro.
        predicted = 2 * (gradient[active] * (points[active] - trial)).sum(axis=1)
        better = deviance[active] - found[0] > 0.25 * np.maximum(predicted, 0)
        for kept, new in zip((points, deviance, gradient, slopes), (trial, *found), strict=True):
            kept[active[better]] = new[better]
        stride[active] = np.where(better, np.minimum(1, 2 * stride[active]), stride[active] / 2)
    return Minima(points, deviance, distance < STALLED_TOLERANCE)


def best_fit(likelihood: Likelihood, fixed: Mask | None = None) -> Minima:
    """The fit of the workspace's data."""
    return converged(minimise(likelihood, likelihood.initial, fixed))


def fit_at(
    likelihood: Likelihood,
    value: float | Array,
    start: Array,
    data: Array | None = None,
    centres: Array | None = None,
    parameter: int | None = None,
) -> Minima:
    """One fit for each row of `start`, with a parameter held at `value`. By default, the POI."""
    start, held = start.copy(), likelihood.fixed.copy()
    column = likelihood.poi if parameter is None else parameter
    start[:, column], held[column] = value, True
    return minimise(likelihood, start, held, data, centres)


def covariance(fisher: Array, free: Mask) -> Array:
    """The inverse over the free parameters, with zeros for the others."""
    block = fisher[np.ix_(free, free)]
    scale = np.sqrt(np.diag(block))
    if not (scale > 0).all() or np.linalg.cond(block / np.outer(scale, scale)) > 1e10:
        raise FitError("the regions cannot tell the free parameters apart")
    result = np.zeros_like(fisher)
    result[np.ix_(free, free)] = np.linalg.inv(block)
    return result


def at_bounds(likelihood: Likelihood, best: Minima) -> Mask:
    point = best.points[0]
    is_at_end = (point <= likelihood.lower) | (point >= likelihood.upper)
    return np.asarray(is_at_end & ~likelihood.fixed)


def best_covariance(likelihood: Likelihood, best: Minima) -> Array:
    return covariance(likelihood.fisher(best.points[0]), ~likelihood.fixed)


def interval(likelihood: Likelihood, best: Minima) -> tuple[float | None, float | None]:
    """Where the profiled -2 ln L of mu has risen by 1; None for an end past mu's bounds."""
    poi = likelihood.poi
    centre = best.points[0, poi]
    error = np.sqrt(best_covariance(likelihood, best)[poi, poi])

    def end(bound: float) -> float | None:
        side, reach = np.sign(bound - centre), abs(bound - centre)
        inside, outside, distance, start = 0.0, np.inf, min(error, reach), best.points
        for _ in range(60):
            value = np.array([centre + side * distance])
            held = fit_at(likelihood, value, start)
            if not held.converged[0]:  # so long a step can leave a yield negative
                distance = (inside + distance) / 2
                continue
            rise, start = held.deviance[0] - best.deviance[0], held.points
            if abs(rise - 1) < 1e-4:
                return float(value[0])
            if rise < 1 and distance >= reach:
                return None
            inside, outside = (distance, outside) if rise < 1 else (inside, distance)
            guess = min(distance / np.sqrt(max(rise, 1e-4)), reach)  # exact for a parabola
            distance = guess if inside < guess < outside else (inside + outside) / 2
        raise FitError("the interval's end was not found")

    return end(likelihood.lower[poi]), end(likelihood.upper[poi])


def converged(minima: Minima) -> Minima:
    if not minima.converged.all():
        raise FitError("the minimiser did not converge")
    return minima
