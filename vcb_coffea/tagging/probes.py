"""Made-up jets, for checking a network where no sample is at hand."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.tagging.cards import ModelCard
from vcb_coffea.tagging.inputs import FEATURES, Constituents, Particles, build_particles

# Lengths repeat so that batches have several jets.
_PROBE_LENGTHS = (1, 3, 3, 3, 8, 8, 21)


def jets_of_lengths(
    counts: NDArray[np.int64], scale_to_pt: float | None, rng: np.random.Generator
) -> Particles:
    """Jet-like sprays, the last across φ = π, so that a trained network does not saturate."""
    size, jet = int(counts.sum()), np.repeat(np.arange(len(counts)), counts)
    pt = 1 + rng.exponential(8, size)
    delta_eta, delta_phi = rng.normal(0, 0.15, (2, size))
    eta = rng.uniform(0, 2, len(counts))[jet] + delta_eta
    phi = np.linspace(-1, np.pi, len(counts))[jet] + delta_phi
    # Networks take the logarithm of a mass. A small one is rounding noise, which varies by device.
    energy = np.hypot(pt * np.cosh(eta), 1.0)
    charge = rng.integers(-1, 2, size)
    kind, track = rng.random(size), charge != 0
    d0_error, dz_error = rng.uniform(0.01, 0.1, (2, size)) * track
    constituents = Constituents(
        counts=counts,
        px=pt * np.cos(phi),
        py=pt * np.sin(phi),
        pz=pt * np.sinh(eta),
        energy=energy,
        delta_eta=delta_eta,
        delta_phi=delta_phi,
        charge=charge,
        is_photon=~track & (kind < 0.7),
        is_electron=track & (kind < 0.03),
        is_muon=track & (kind > 0.97),
        d0=d0_error * rng.standard_t(2, size),
        d0_error=d0_error,
        dz=dz_error * rng.standard_t(2, size),
        dz_error=dz_error,
    )
    jet_pt, jet_energy = np.bincount(jet, pt), np.bincount(jet, energy)
    return build_particles(constituents, jet_pt, jet_energy, scale_to_pt=scale_to_pt)


def probe_jets(card: ModelCard) -> Particles:
    """The inputs on which two ways of running a model are compared."""
    rng = np.random.default_rng(0)
    counts = np.minimum(_PROBE_LENGTHS, card.inputs.max_particles)
    jets = jets_of_lengths(counts, card.scale_to_pt, rng)
    if card.inputs.features == len(FEATURES):
        return jets
    features = rng.uniform(0.1, 1, (counts.sum(), card.inputs.features)).astype(np.float32)
    return Particles(features, jets.vectors, jets.offsets)
