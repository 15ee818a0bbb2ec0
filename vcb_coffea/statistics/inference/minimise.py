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


def minimise(
    likelihood: Likelihood,
    start: Array,
    fixed: Mask | None = None,
    data: Array | None = None,
    centres: Array | None = None,
) -> Minima:
    """One fit per row of `start`, by Fisher scoring. The defaults are the workspace's own."""
    points = np.array(start, dtype=float, ndmin=2)
    count, size = points.shape
    held = np.broadcast_to(likelihood.fixed if fixed is None else fixed, points.shape)
    data = np.broadcast_to(likelihood.data if data is None else data, (count, len(likelihood.data)))
    centres = np.broadcast_to(likelihood.centres if centres is None else centres, points.shape)

    deviance, gradient, fisher = likelihood.evaluate(points, data, centres)
    distance, stride = np.full(count, np.inf), np.ones(count)
    active = np.flatnonzero(np.isfinite(deviance))
    for _ in range(MAX_STEPS):
        here, slope = points[active], gradient[active]
        blocked = np.where(slope > 0, here <= likelihood.lower, here >= likelihood.upper)
        free = ~(held[active] | blocked)
        matrix = fisher[active] * (free[:, :, None] & free[:, None, :])
        # The small ridge keeps a direction that the data do not constrain solvable.
        ridge = 1e-12 * (1 + np.diagonal(matrix, axis1=1, axis2=2)) + ~free
        matrix += ridge[:, None] * np.eye(size)
        step = -np.linalg.solve(matrix, (slope * free)[..., None])[..., 0]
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
        for kept, new in zip((points, deviance, gradient, fisher), (trial, *found), strict=True):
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


def profile(likelihood: Likelihood, best: Minima, parameter: int, values: Array) -> Minima:
    """Fits with one parameter held at each of `values`."""
    start = np.repeat(best.points, len(values), axis=0)
    return converged(fit_at(likelihood, values, start, parameter=parameter))


def covariance(fisher: Array, free: Mask) -> Array:
    """The inverse over the free parameters, with zeros for the others."""
    block = fisher[np.ix_(free, free)]
    scale = np.sqrt(np.diag(block))
    if not (scale > 0).all() or np.linalg.cond(block / np.outer(scale, scale)) > 1e10:
        raise FitError("the regions cannot tell the free parameters apart")
    result = np.zeros_like(fisher)
    result[np.ix_(free, free)] = np.linalg.inv(block)
    return result


def best_covariance(likelihood: Likelihood, best: Minima) -> Array:
    fisher = likelihood.evaluate(best.points, likelihood.data, likelihood.centres)[2][0]
    return covariance(fisher, ~likelihood.fixed)


def interval(likelihood: Likelihood, best: Minima) -> tuple[float | None, float | None]:
    """Where the profiled -2 ln L of mu has risen by 1; None for an end past mu's bounds."""
    poi = likelihood.poi
    centre = best.points[0, poi]
    error = np.sqrt(best_covariance(likelihood, best)[poi, poi])

    def end(bound: float) -> float | None:
        side, reach = np.sign(bound - centre), abs(bound - centre)
        inside, outside, distance = 0.0, np.inf, min(error, reach)
        for _ in range(60):
            value = np.array([centre + side * distance])
            rise = profile(likelihood, best, poi, value).deviance[0] - best.deviance[0]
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
