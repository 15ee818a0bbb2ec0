"""The generator particles that label a jet, and their matching to jets."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.building.objects import matches

TOP, ELECTRON, MUON, TAU, GLUON = 6, 11, 13, 15, 21
RESONANCES = (TOP, 23, 24, 25, 32, 33, 34, 35, 36, 37)
_PARTONS = (1, 2, 3, 4, 5, GLUON)
_HARD = 23
_MOST_TAU_COPIES = 20


class Directions(NamedTuple):
    """Flat columns of objects, event after event."""

    event: NDArray[Any]
    eta: NDArray[Any]
    phi: NDArray[Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    """Pythia's record, flat over events. `mother` and `daughter` are rows, or -1."""

    event: NDArray[Any]
    pid: NDArray[Any]
    status: NDArray[Any]
    mother: NDArray[Any]
    daughter: NDArray[Any]
    pt: NDArray[Any]
    eta: NDArray[Any]
    phi: NDArray[Any]

    def near(
        self, jets: Directions, rows: NDArray[Any], radius: float
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """As `matches`, between jets and some rows of the record."""
        rows = np.sort(rows)
        jet, other = matches(
            jets, Directions(self.event[rows], self.eta[rows], self.phi[rows]), radius
        )
        return jet, rows[other]

    def mother_pid(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Without its sign, and 0 where there is no mother."""
        mothers = self.mother[rows]
        return np.where(mothers >= 0, np.abs(self.pid[mothers]), 0)

    def _of_kind(self, *pids: int) -> NDArray[np.int64]:
        return np.flatnonzero(np.isin(np.abs(self.pid), pids))

    def decay_products(self) -> NDArray[np.int64]:
        """Partons and charged leptons straight from a resonance's decay."""
        rows = self._of_kind(*_PARTONS, ELECTRON, MUON, TAU)
        # The status leaves out what a top radiates before it decays.
        decayed = np.isin(self.status[rows], (1, 2, _HARD))
        return np.extract(decayed & np.isin(self.mother_pid(rows), RESONANCES), rows)

    def visible_pid(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Their PID, but for a τ that decays to an electron or a muon, that lepton's."""
        leptons = self._of_kind(ELECTRON, MUON)
        leptons = leptons[self.mother_pid(leptons) == TAU]
        taus = self.mother[leptons]
        for _ in range(_MOST_TAU_COPIES):
            taus = np.where(self.mother_pid(taus) == TAU, self.mother[taus], taus)
        pid = self.pid.copy()
        pid[taus] = self.pid[leptons]
        return np.take(pid, rows)

    def hard_partons(self) -> NDArray[np.int64]:
        """Partons out of the hard process or a resonance's decay."""
        rows = self._of_kind(*_PARTONS)
        return np.extract(self.status[rows] == _HARD, rows)

    def showered_quarks(self, pid: int, min_pt: float) -> NDArray[np.int64]:
        """Quarks of one flavour as the shower leaves them."""
        rows = self._of_kind(pid)
        in_shower = (self.status > 40) & (self.status < 70)
        last = (self.daughter[rows] < 0) | ~in_shower[self.daughter[rows]]
        return np.extract(in_shower[rows] & last & (self.pt[rows] > min_pt), rows)

    def hadron_neutrinos(self) -> NDArray[np.int64]:
        """Neutrinos that are not from a resonance or a τ."""
        rows = self._of_kind(12, 14, 16)
        prompt = np.isin(self.mother_pid(rows), (*RESONANCES, TAU, 12, 14, 16))
        return np.extract((self.status[rows] == 1) & ~prompt, rows)

    def contains(self, events: NDArray[Any], *pids: int) -> NDArray[np.bool_]:
        return np.isin(events, self.event[self._of_kind(*pids)])
