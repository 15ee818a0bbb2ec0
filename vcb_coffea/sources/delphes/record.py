"""The quarks from top and W decays, found in the generator record."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.sources.delphes.compiled import compiled
from vcb_coffea.sources.delphes.leaves import Indices, Leaves

CHARM, BOTTOM, TOP, W = 4, 5, 6, 24
NONE = -1
_BROKEN = -2

Column = NDArray[np.int32]


class Decays(NamedTuple):
    """A row for each W boson. Quarks are positions in the event's record, or `NONE`."""

    event: Indices
    quarks: Indices
    """(N, 3): the W's two quarks if it decays hadronically, and the b of the top it came from."""
    flavours: Indices
    """(N, 3): abs(PID) of those quarks, or 0."""


@compiled
def _daughter(
    pid: Column, d1: Column, d2: Column, mother: int, lowest: int, highest: int, skip: int
) -> int:
    """The first daughter, other than `skip`, with abs(PID) in a range."""
    first, last = int(d1[mother]), int(d2[mother])
    if last < 0:
        last = first
    # Two daughters that are not neighbours are stored with the later one first.
    step = 1 if last >= first else last - first
    for daughter in range(first, last + step, step):
        if daughter != skip and lowest <= abs(pid[daughter]) <= highest:
            return daughter
    return NONE


@compiled
def _last_copy(pid: Column, d1: Column, d2: Column, particle: int) -> int:
    kind = abs(pid[particle])
    for _ in range(len(pid)):
        if not (0 <= d1[particle] < len(pid) and d2[particle] < len(pid)):
            break
        copy = _daughter(pid, d1, d2, particle, kind, kind, NONE)
        if copy == NONE:
            return particle
        particle = copy
    return _BROKEN


@compiled
def _trace(
    starts: Indices, counts: Indices, all_pid: Column, all_d1: Column, all_d2: Column
) -> tuple[Indices, int]:
    """Rows of (event, W, quark, quark, top's b), and the first broken event or `NONE`."""
    capacity = 0
    for value in all_pid:
        capacity += abs(value) == W
    rows = np.empty((capacity, 5), np.int64)
    filled = 0
    for event in range(len(starts)):
        start, stop = starts[event], starts[event] + counts[event]
        pid, d1, d2 = all_pid[start:stop], all_d1[start:stop], all_d2[start:stop]
        first_row = filled
        for particle in range(len(pid)):
            kind = abs(pid[particle])
            if kind != TOP and kind != W:
                continue
            boson, top_b = _last_copy(pid, d1, d2, particle), NONE
            if kind == TOP and boson != _BROKEN:
                top_b = _daughter(pid, d1, d2, boson, BOTTOM, BOTTOM, NONE)
                boson = _daughter(pid, d1, d2, boson, W, W, NONE)
                if boson == NONE:
                    continue
                boson = _last_copy(pid, d1, d2, boson)
            if boson == _BROKEN:
                return rows[:0], event
            row = first_row
            while row < filled and rows[row, 1] != boson:
                row += 1
            if row == filled:
                filled += 1
                one = _daughter(pid, d1, d2, boson, 1, BOTTOM, NONE)
                other = _daughter(pid, d1, d2, boson, 1, BOTTOM, one)
                rows[row, 0], rows[row, 1], rows[row, 4] = event, boson, NONE
                rows[row, 2], rows[row, 3] = (one if other != NONE else NONE), other
            if kind == TOP:
                rows[row, 4] = top_b
    return rows[:filled], NONE


def trace_decays(leaves: Leaves) -> Decays:
    """Follow each top and W to its last copy through D1 and D2."""
    pid, d1, d2 = (leaves.read(f"Particle.{name}") for name in ("PID", "D1", "D2"))
    if not (np.array_equal(pid.counts, d1.counts) and np.array_equal(pid.counts, d2.counts)):
        raise InputError(f"{leaves.url}: the leaves of Particle differ in length")
    rows, broken = _trace(*pid, d1.values, d2.values)
    if broken != NONE:
        raise InputError(
            f"{leaves.url}: entry {leaves.first_entry + broken}: the generator record lacks the "
            "decay of a top or W. Keep the whole Particle branch, or renumber D1 and D2."
        )
    event, quarks = rows[:, 0], rows[:, 2:]
    flavours = np.abs(pid.at(event[:, None], np.maximum(quarks, 0))) * (quarks != NONE)
    return Decays(event, quarks, flavours.astype(np.int64))
