"""The quarks from top and W decays, found in the generator record."""

from typing import NamedTuple

import numpy as np

from vcb_coffea.errors import InputError
from vcb_coffea.events.building.objects import NONE, Objects
from vcb_coffea.events.building.raw import GeneratorRecord, Place
from vcb_coffea.events.schema import Quark
from vcb_coffea.lists import Indices, flat_indices

CHARM, BOTTOM, TOP, W, CHARGED_HIGGS = 4, 5, 6, 24, 37
BOSONS = (W, CHARGED_HIGGS)
"""A charged Higgs boson takes the part of a W in all but `is_wcb`."""
_MAX_COPIES = 1000


class Decays(NamedTuple):
    quarks: Objects
    """With `flavour`, `role` (a `Quark`), a `boson` that those of one W and its top share, and
    that boson's `boson_kind`."""
    tops: Objects
    """With `sign`, which is negative for an antitop."""


class _Record:
    """Particles are rows of the whole block's columns."""

    def __init__(self, record: GeneratorRecord, place: Place) -> None:
        pid, d1, d2 = (record.read(name) for name in ("pid", "first_daughter", "last_daughter"))
        if not (np.array_equal(pid.counts, d1.counts) and np.array_equal(pid.counts, d2.counts)):
            raise InputError(f"{place.url}: the leaves of the generator record differ in length")
        self.pid, self.kind, self.starts = pid.values, np.abs(pid.values), pid.starts
        self._record, self._place = record, place
        self._counts, self._d1, self._d2 = pid.counts, d1.values, d2.values

    def event_of(self, particles: Indices) -> Indices:
        return np.searchsorted(self.starts, particles, side="right") - 1

    def objects(self, particles: Indices) -> Objects:
        event = self.event_of(particles)
        index = particles - self.starts[event]
        pt, eta, phi = (
            self._record.read(leaf).at(event, index).astype(np.float64)
            for leaf in ("pt", "eta", "phi")
        )
        return Objects("generator", event, index, pt, eta, phi, 0 * pt)

    def _broken(self, event: int) -> InputError:
        return self._place.fault(
            event,
            "the generator record lacks the decay of a top or W. Keep the whole Particle branch, "
            "or renumber D1 and D2.",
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


def trace_decays(generated: GeneratorRecord | None, place: Place) -> Decays:
    """Follow each top and W to its last copy, and take its quarks."""
    if generated is None:
        return Decays(Objects.none("flavour", "role", "boson", "boson_kind"), Objects.none("sign"))
    record = _Record(generated, place)
    tops = record.decaying(TOP)
    bosons = np.sort(np.concatenate([record.decaying(kind) for kind in BOSONS]))
    # For each W: its two quarks if it decays hadronically, and the b of the top it came from.
    quarks = np.full((len(bosons), 3), NONE)
    quarks[:, 1] = record.daughter(bosons, 1, BOTTOM, nth=1)
    hadronic = quarks[:, 1] != NONE
    quarks[:, 0] = np.where(hadronic, record.daughter(bosons, 1, BOTTOM), NONE)
    for kind in BOSONS:
        from_top = record.daughter(tops, kind, kind)
        rows = np.searchsorted(bosons, record.last_copies(from_top[from_top != NONE], kind))
        quarks[rows, 2] = record.daughter(tops[from_top != NONE], BOTTOM, BOTTOM)

    role = np.where(record.kind[quarks] % 2, Quark.W_DOWN, Quark.W_UP).astype(np.int8)
    role[:, 2] = np.where(hadronic, Quark.HADRONIC_TOP_B, Quark.LEPTONIC_TOP_B)
    exists = quarks != NONE
    boson = np.nonzero(exists)[0]
    return Decays(
        record.objects(quarks[exists]).with_columns(
            flavour=record.kind[quarks[exists]],
            role=role[exists],
            boson=boson,
            boson_kind=record.kind[bosons[boson]],
        ),
        record.objects(tops).with_columns(sign=np.sign(record.pid[tops])),
    )
