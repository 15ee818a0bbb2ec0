"""What the networks take: each jet's particles, kept ragged until a batch is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.lists import flat_indices, offsets_of

INPUT_NAMES = ("pf_features", "pf_vectors", "pf_mask")
FEATURES = (
    "log_pt",
    "log_energy",
    "log_pt_fraction",
    "log_energy_fraction",
    "delta_r",
    "charge",
    "is_charged_hadron",
    "is_neutral_hadron",
    "is_photon",
    "is_electron",
    "is_muon",
    "tanh_d0",
    "d0_error",
    "tanh_dz",
    "dz_error",
    "delta_eta",
    "delta_phi",
)
MAX_PARTICLES = 128
LARGE_R_SCALE_PT = 500.0
"""Large-R jets are scaled to this pT in GeV before they enter a network."""

Tensors = dict[str, NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Particles:
    """The particles of N jets, or the objects of N events, P in all."""

    features: NDArray[np.float32]
    """(P, features)"""
    vectors: NDArray[np.float32]
    """(P, 4): px, py, pz, energy"""
    offsets: NDArray[np.int64]
    """(N + 1,): jet i has the rows from offsets[i] up to offsets[i + 1]"""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, indices: ArrayLike | slice, max_length: int | None = None) -> "Particles":
        """Some jets, by positions, a mask or a slice, cut to their first `max_length` particles."""
        chosen: Any = indices if isinstance(indices, slice) else np.asarray(indices)
        if not isinstance(chosen, slice) and chosen.size == 0:
            chosen = slice(0)
        starts = self.offsets[:-1][chosen]
        counts = self.offsets[1:][chosen] - starts
        if max_length is not None:
            counts = np.minimum(counts, max_length)
        rows = flat_indices(starts, counts)
        return Particles(self.features[rows], self.vectors[rows], offsets_of(counts))

    def padded(self, length: int | None = None, jets: NDArray[Any] | None = None) -> Tensors:
        """The three (N, channels, length) tensors of all jets or some, by default of the longest.

        Longer jets are cut. Padding has zero features and mask, and repeats the first
        four-vector, as a zero one turns a Particle Transformer's output into NaN.
        """
        chosen = slice(None) if jets is None else jets
        starts = self.offsets[:-1][chosen]
        lengths = self.offsets[1:][chosen] - starts
        if (lengths == 0).any():
            raise InputError("a jet with no constituents cannot be given to a network")
        slots = np.arange(lengths.max(initial=1) if length is None else length)
        real = slots < lengths[:, None]
        rows = starts[:, None] + slots * real
        features = self.features[rows]
        features[~real] = 0
        tensors = (features, self.vectors[rows], real[..., None])
        return {
            name: np.ascontiguousarray(tensor.transpose(0, 2, 1), dtype=np.float32)
            for name, tensor in zip(INPUT_NAMES, tensors, strict=True)
        }

    @classmethod
    def concatenate(cls, parts: Sequence["Particles"]) -> "Particles":
        return cls(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            offsets_of(np.concatenate([part.lengths for part in parts])),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Constituents:
    """Flat columns, jet after jet, in any order within a jet. Units are GeV and mm."""

    counts: NDArray[Any]
    """How many constituents each jet has. The other columns have a value for each of them."""
    px: NDArray[Any]
    py: NDArray[Any]
    pz: NDArray[Any]
    energy: NDArray[Any]
    delta_eta: NDArray[Any]
    """η minus the jet's, negated unless the jet's is positive."""
    delta_phi: NDArray[Any]
    charge: NDArray[Any]
    is_photon: NDArray[Any]
    is_electron: NDArray[Any]
    is_muon: NDArray[Any]
    d0: NDArray[Any]
    d0_error: NDArray[Any]
    dz: NDArray[Any]
    """Measured from the primary vertex; 0 for neutral particles."""
    dz_error: NDArray[Any]


def build_particles(
    constituents: Constituents,
    jet_pt: NDArray[Any],
    jet_energy: NDArray[Any],
    *,
    scale_to_pt: float | None,
    max_particles: int = MAX_PARTICLES,
) -> Particles:
    """The published taggers' 17 features, for each jet's leading constituents by falling pT.

    `scale_to_pt` is `LARGE_R_SCALE_PT` for large-R taggers and None for small-R ones.
    """
    counts = np.asarray(constituents.counts, dtype=np.int64)
    all_pt = np.hypot(constituents.px, constituents.py, dtype=np.float64)
    # Sorting on float32 keeps constituents of equal stored pT in their stored order.
    by_pt = np.lexsort((-all_pt.astype(np.float32), np.repeat(np.arange(len(counts)), counts)))
    kept = np.minimum(counts, max_particles)
    rows = by_pt[flat_indices(offsets_of(counts)[:-1], kept)]

    def column(name: str) -> NDArray[Any]:
        return np.asarray(getattr(constituents, name))[rows]

    pt, energy = all_pt[rows], column("energy").astype(np.float64)
    jet_pt = np.repeat(np.asarray(jet_pt, dtype=np.float64), kept)
    jet_energy = np.repeat(np.asarray(jet_energy, dtype=np.float64), kept)
    vectors = np.stack([column("px"), column("py"), column("pz"), energy], axis=1)
    vectors = vectors.astype(np.float32)
    scale: Any = 1.0
    if scale_to_pt is not None:
        scale = scale_to_pt / jet_pt
        # The networks take logarithms of pair masses, so the last bit of a four-vector shows in
        # the scores. This order of float32 operations is that of the published analysis.
        vectors = vectors / jet_pt.astype(np.float32)[:, None] * np.float32(scale_to_pt)

    delta_eta, delta_phi, charge = column("delta_eta"), column("delta_phi"), column("charge")
    photon, electron, muon = (column(f"is_{kind}") != 0 for kind in ("photon", "electron", "muon"))
    features = (
        np.clip((np.log(scale * pt) - 1.7) * 0.7, -5, 5),
        np.clip((np.log(scale * energy) - 2.0) * 0.7, -5, 5),
        np.clip((np.log(pt / jet_pt) + 4.7) * 0.7, -5, 5),
        np.clip((np.log(energy / jet_energy) + 4.7) * 0.7, -5, 5),
        np.clip((np.hypot(delta_eta, delta_phi) - 0.2) * 4.0, -5, 5),
        charge,
        (charge != 0) & ~electron & ~muon,
        (charge == 0) & ~photon,
        photon,
        electron,
        muon,
        np.tanh(column("d0")),
        np.clip(column("d0_error"), 0, 1),
        np.tanh(column("dz")),
        np.clip(column("dz_error"), 0, 1),
        delta_eta,
        delta_phi,
    )
    table = np.ascontiguousarray(np.array(features, dtype=np.float32).T)
    return Particles(table, vectors, offsets_of(kept))
