"""The sum over every way that an event's jets can be tagged. Six jets have 15,625."""

from functools import cache
from threading import Lock
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.tags import TAG_CODES

Values = NDArray[Any]
# Numba sets itself up at its first call, and fails if another thread compiles meanwhile.
_COMPILING = Lock()


@numba.njit(fastmath=True, nogil=True)
def _by_tags(by_flavours: Values, table: Values, now: Values, spare: Values) -> Values:
    """A likelihood for each set of flavours becomes one for each set of tags, jet by jet."""
    n_jets, flavours, tags = table.shape
    for index in range(len(by_flavours)):
        now[index] = by_flavours[index]
    before, after = len(by_flavours), 1
    for jet in range(n_jets - 1, -1, -1):
        before //= flavours
        for outer in range(before):
            source = now[outer * flavours * after :]
            b, c, light = source[:after], source[after : 2 * after], source[2 * after : 3 * after]
            for tag in range(tags):
                target = spare[(outer * tags + tag) * after :]
                if_b, if_c, if_light = table[jet, 0, tag], table[jet, 1, tag], table[jet, 2, tag]
                for inner in range(after):
                    target[inner] = if_b * b[inner] + if_c * c[inner] + if_light * light[inner]
        after *= tags
        now, spare = spare, now
    return now


@numba.njit(fastmath=True, nogil=True)
def _products(chances: Values, start: Values, out: Values) -> int:
    """`start` times the chances of each set of tags of some jets. Gives how many sets there are."""
    n_jets, tags, variations = chances.shape
    for column in range(variations):
        out[0, column] = start[column]
    size = 1
    for jet in range(n_jets):
        for row in range(size - 1, -1, -1):
            for tag in range(tags - 1, -1, -1):
                for column in range(variations):
                    out[row * tags + tag, column] = out[row, column] * chances[jet, tag, column]
        size *= tags
    return size


@numba.njit(fastmath=True, nogil=True)
def _sum_outcomes(
    likelihoods: Values,
    table: Values,
    odds: Values,
    chances: Values,
    rest: Values,
    codes: Values,
    rest_code: Values,
    first_cell: Values,
    out: Values,
) -> None:
    n_events, n_jets, tags, variations = chances.shape
    outcomes, half = len(codes), n_jets // 2
    work, ratio = np.empty((4, outcomes)), np.empty(outcomes, np.float32)
    cell, ones = np.empty(outcomes, np.int32), np.ones(variations)
    left, right = np.empty((tags**half, variations)), np.empty((tags ** (half + 1), variations))
    for event in range(n_events):
        signal = _by_tags(likelihoods[event, 0], table[event], work[0], work[1])
        background = _by_tags(likelihoods[event, 1], table[event], work[2], work[3])
        for index in range(outcomes):
            ratio[index] = signal[index] / background[index]
        for index in range(outcomes):
            cell[index] = first_cell[codes[index] + rest_code[event]]
        for edge in odds:
            for index in range(outcomes):
                cell[index] += np.int32(ratio[index] >= edge)
        n_left = _products(chances[event, :half], rest[event], left)
        n_right = _products(chances[event, half:], ones, right)
        sums = out[event]
        for i in range(n_left):
            for k in range(n_right):
                at = np.uint32(cell[i * n_right + k])
                if variations == 1:  # the common case, which the general loop would slow down
                    sums[at, 0] += left[i, 0] * right[k, 0]
                else:
                    for column in range(variations):
                        sums[at, column] += left[i, column] * right[k, column]


@cache
def _codes(n_jets: int) -> Values:
    codes = np.zeros(1, np.int64)
    for _ in range(n_jets):
        codes = (codes[:, None] + TAG_CODES).ravel()
    return codes


def sum_outcomes(
    likelihoods: Values,
    table: Values,
    odds: Values,
    chances: Values,
    rest: Values,
    rest_code: Values,
    patterns: Values,
) -> Values:
    """The probability of each tag pattern and bin of score, as events × cells × variations.

    Args:
        likelihoods: Events × signal or background × each set of the jets' flavours.
        table: The classifier's idea of each tag's chance, as events × jets × flavours × tags.
        odds: The likelihood ratios at the inner edges of the score.
        chances: The true chance of each tag, as events × jets × tags × variations.
        rest: A factor for the event's further jets, which keep their tags; events × variations.
        rest_code: The tags of those jets, as `count_code` gives them.
        patterns: The pattern, counted from 0, for `EVERY_COUNT` of tags.
    """
    bins = len(odds) + 1
    out = np.zeros((len(chances), (patterns.max() + 1) * bins, chances.shape[-1]))
    arrays = likelihoods, table, odds.astype(np.float32), chances, rest
    indices = _codes(chances.shape[1]), rest_code, (patterns * bins).astype(np.int32)
    arguments = *map(np.ascontiguousarray, (*arrays, *indices)), out
    with _COMPILING:
        _sum_outcomes.compile(tuple(map(numba.typeof, arguments)))
    _sum_outcomes(*arguments)
    return out
