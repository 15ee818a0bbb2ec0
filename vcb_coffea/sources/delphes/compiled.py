"""Loops over events, compiled by numba."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    try:
        return cast(Callable[P, R], numba.njit(function, cache=True, nogil=True))
    except RuntimeError:
        # Batch nodes may have nowhere to write the cache.
        return cast(Callable[P, R], numba.njit(function, nogil=True))
