"""A classical opposite-side tagger: the charge of one lepton or kaon from the other b hadron."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.b_flavour.power import Floats
from vcb_coffea.b_flavour.tracks import Mesons

MIN_LEPTON_PT = 1.0
MIN_KAON_PT = 0.5
MIN_KAON_SIGNIFICANCE = 3.0
_PREDICTORS = ("is_kaon", "is_electron", "is_muon", "log_pt", "log_d0_significance", "log_delta_r")


def tagging_particles(mesons: Mesons) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The events that have one, and its row: the hardest lepton, or else displaced kaon."""
    pt = np.exp(mesons.feature("log_pt"))
    significance = np.expm1([mesons.feature(f"log_{axis}_significance") for axis in ("d0", "dz")])
    lepton = (mesons.feature("is_muon") + mesons.feature("is_electron") > 0) & (pt > MIN_LEPTON_PT)
    displaced = np.hypot(*significance) > MIN_KAON_SIGNIFICANCE
    kaon = (mesons.feature("is_kaon") > 0) & (pt > MIN_KAON_PT) & displaced
    event = np.repeat(np.arange(len(mesons)), mesons.tracks.lengths)
    rows = np.flatnonzero(lepton | kaon)
    rows = rows[np.lexsort((-pt[rows], ~lepton[rows], event[rows]))]
    events, first = np.unique(event[rows], return_index=True)
    return events, rows[first]


def _predictors(mesons: Mesons, rows: NDArray[np.int64]) -> Floats:
    return np.stack([mesons.feature(name)[rows] for name in _PREDICTORS], axis=1, dtype=float)


@dataclass(frozen=True, eq=False)
class OppositeSide:
    """Its dilution is a linear function of the particle's species, pT and displacement."""

    coefficients: Floats

    @classmethod
    def fit(cls, mesons: Mesons) -> Self:
        events, rows = tagging_particles(mesons)
        # Beside a B is a b quark, which decays to a negative lepton or, through charm, a K⁻.
        right = mesons.feature("charge")[rows] * np.where(mesons.is_anti[events], 1, -1)
        return cls(np.linalg.lstsq(_predictors(mesons, rows), right, rcond=None)[0].astype(float))

    def __call__(self, mesons: Mesons) -> Floats:
        events, rows = tagging_particles(mesons)
        dilution = np.clip(_predictors(mesons, rows) @ self.coefficients, 0, 1)
        tags = np.zeros(len(mesons))
        tags[events] = -mesons.feature("charge")[rows] * dilution
        return tags
