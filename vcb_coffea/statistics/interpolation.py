"""HistFactory's interpolation between templates (pyhf's code4 and code4p), with derivatives."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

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


class ShapeInterpolation:
    """Linear beyond one sigma, and the polynomial that joins the two sides smoothly."""

    def __init__(self, up_shift: Array, down_shift: Array) -> None:
        self._odd = (up_shift - down_shift) / 2
        self._even = (up_shift + down_shift) / 16

    def __call__(self, alpha: Array) -> tuple[Array, Array]:
        """The summed shift, (points, rows), and its derivatives, (points, rows, parameters)."""
        inner = np.clip(alpha, -1, 1)
        square = inner**2
        slope = inner * (30 + square * (18 * square - 40))
        even = square * (15 + square * (3 * square - 10)) + slope * (alpha - inner)
        return alpha @ self._odd.T + even @ self._even.T, self._odd + self._even * slope[:, None]
