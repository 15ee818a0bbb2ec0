"""The quarks from top and W decays, found in the generator record."""

from typing import NamedTuple

import numpy as np

from vcb_coffea.errors import InputError
from vcb_coffea.sources.delphes.leaves import Indices, Leaves
from vcb_coffea.tagging.inputs import flat_indices

CHARM, BOTTOM, TOP, W = 4, 5, 6, 24
NONE = -1
_MAX_COPIES = 1000


class Decays(NamedTuple):
    """A row for each W boson. Quarks are positions in the event's record, or `NONE`."""

    event: Indices
    quarks: Indices
    """(N, 3): the W's two quarks if it decays hadronically, and the b of the top it came from."""
    flavours: Indices
    """(N, 3): abs(PID) of those quarks, or 0."""


class _Record:
    """Particles are rows of the whole block's columns."""

    def __init__(self, leaves: Leaves) -> None:
        pid, d1, d2 = (leaves.read(f"Particle.{name}") for name in ("PID", "D1", "D2"))
        if not (np.array_equal(pid.counts, d1.counts) and np.array_equal(pid.counts, d2.counts)):
            raise InputError(f"{leaves.url}: the leaves of Particle differ in length")
        self.kind, self.starts = np.abs(pid.values), pid.starts
        self._leaves, self._counts, self._d1, self._d2 = leaves, pid.counts, d1.values, d2.values

    def event_of(self, particles: Indices) -> Indices:
        return np.searchsorted(self.starts, particles, side="right") - 1

    def _broken(self, event: int) -> InputError:
        return InputError(
            f"{self._leaves.url}: entry {self._leaves.first_entry + event}: the generator record "
            "lacks the decay of a top or W. Keep the whole Particle branch, or renumber D1 and D2."
        )

    def daughter(self, mothers: Indices, lowest: int, highest: int, nth: int = 0) -> Indices:
        """Each mother's nth daughter among those with abs(PID) in a range, or `NONE`."""
        event, first, last = self.event_of(mothers), self._d1[mothers], self._d2[mothers]
        if (outside := (first < 0) | (np.maximum(first, last) >= self._counts[event])).any():
            raise self._broken(event[outside][0])
        last = np.where(last < 0, first, last)
        # Two daughters that are not neighbours are stored with the later one first.
        counts = np.where(last < first, 2, last - first + 1)
        step = np.where(last < first, last - first, 1)
        mother = np.repeat(np.arange(len(mothers)), counts)
        place = flat_indices(np.zeros_like(counts), counts)
        daughters = (self.starts[event] + first)[mother] + step[mother] * place
        wanted = (lowest <= self.kind[daughters]) & (self.kind[daughters] <= highest)
        mother, daughters = mother[wanted], daughters[wanted]
        is_nth = np.arange(len(mother)) - np.searchsorted(mother, mother) == nth
        found = np.full(len(mothers), NONE)
        found[mother[is_nth]] = daughters[is_nth]
        return found

    def last_copies(self, particles: Indices, kind: int) -> Indices:
        last, moving = particles.copy(), np.arange(len(particles))
        for _ in range(_MAX_COPIES):
            copies = self.daughter(last[moving], kind, kind)
            moving = moving[copies != NONE]
            if len(moving) == 0:
                return last
            last[moving] = copies[copies != NONE]
        raise self._broken(self.event_of(last[moving])[0])

    def decaying(self, kind: int) -> Indices:
        """The last copy of every particle of a kind, in order."""
        copies = np.flatnonzero(self.kind == kind)
        return copies.compress(self.last_copies(copies, kind) == copies)


def trace_decays(leaves: Leaves) -> Decays:
    """Follow each top and W to its last copy through D1 and D2."""
    record = _Record(leaves)
    tops, bosons = record.decaying(TOP), record.decaying(W)
    quarks = np.full((len(bosons), 3), NONE)
    quarks[:, 1] = record.daughter(bosons, 1, BOTTOM, nth=1)
    quarks[:, 0] = np.where(quarks[:, 1] == NONE, NONE, record.daughter(bosons, 1, BOTTOM))
    from_top = record.daughter(tops, W, W)
    rows = np.searchsorted(bosons, record.last_copies(from_top[from_top != NONE], W))
    quarks[rows, 2] = record.daughter(tops[from_top != NONE], BOTTOM, BOTTOM)

    event, exists = record.event_of(bosons), quarks != NONE
    positions = np.where(exists, quarks - record.starts[event, None], NONE)
    return Decays(event, positions, np.where(exists, record.kind[quarks], 0).astype(np.int64))
