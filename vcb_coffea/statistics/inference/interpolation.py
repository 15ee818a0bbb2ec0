"""HistFactory's interpolation between templates (pyhf's code4 and code4p), with derivatives."""

import numpy as np

from vcb_coffea.histograms.layout import Array

_POWERS = np.arange(1, 7)


class NormInterpolation:
    """Exponential beyond one sigma, and the polynomial that joins the two sides smoothly."""

    def __init__(self, up: Array, down: Array) -> None:
        self._log_up, self._log_down = np.log(up), np.log(down)
        derivatives = (np.ones(6), _POWERS, _POWERS * (_POWERS - 1))
        conditions = [
            factor * side ** (_POWERS - order)
            for order, factor in enumerate(derivatives)
            for side in (1.0, -1.0)
        ]
        values = [up - 1, down - 1, up * self._log_up, -down * self._log_down]
        values += [up * self._log_up**2, down * self._log_down**2]
        self._coefficients = np.tensordot(np.linalg.inv(conditions), np.array(values), axes=1)

    def __call__(self, alpha: Array) -> tuple[Array, Array]:
        """The factors and their logarithmic derivatives, (points, rows, parameters) each."""
        alpha = alpha[:, None, :]
        inner = np.clip(alpha, -1, 1)
        value, slope = self._coefficients[5], np.zeros(1)
        for coefficient in (*self._coefficients[4::-1], 1.0):
            slope = slope * inner + value
            value = value * inner + coefficient
        rate = np.where(alpha > 0, self._log_up, -self._log_down)
        return value * np.exp(rate * (alpha - inner)), slope / value


def even_part(alpha: Array) -> tuple[Array, Array]:
    """A shape's shift is α (up − down) / 2 + this × (up + down) / 2. Also gives its derivative.

    It is |α| beyond one sigma, and within it the polynomial that joins the two sides smoothly.
    """
    inner = np.clip(alpha, -1, 1)
    square = inner**2
    slope = inner * (30 + square * (18 * square - 40)) / 8
    return square * (15 + square * (3 * square - 10)) / 8 + slope * (alpha - inner), slope
