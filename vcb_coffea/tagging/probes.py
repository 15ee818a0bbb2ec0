"""Made-up inputs on which two ways of running a model are compared."""

import numpy as np

from vcb_coffea.tagging.cards import ModelCard
from vcb_coffea.tagging.inputs import (
    FEATURES,
    Constituents,
    Particles,
    build_particles,
    offsets_of,
)

# Lengths repeat so that batches have several jets.
_LENGTHS = (1, 3, 3, 3, 8, 8, 21)


def probe_jets(card: ModelCard) -> Particles:
    """Jet-like sprays, some across φ = π, so that a trained network does not saturate."""
    rng = np.random.default_rng(0)
    counts = np.minimum(_LENGTHS, card.inputs.max_particles)
    jet = np.repeat(np.arange(len(counts)), counts)
    pt = 0.5 + rng.exponential(12, len(jet))
    delta_eta, delta_phi = rng.normal(0, 0.12, (2, len(jet)))
    eta = np.linspace(-2, 2, len(counts))[jet] + delta_eta
    phi = np.linspace(-1, np.pi, len(counts))[jet] + delta_phi
    charge = rng.integers(-1, 2, len(jet))
    energy = np.hypot(pt * np.cosh(eta), 0.14 * charge)
    never, tracked = np.zeros(len(jet), dtype=bool), np.abs(charge)
    constituents = Constituents(
        counts=counts,
        px=pt * np.cos(phi),
        py=pt * np.sin(phi),
        pz=pt * np.sinh(eta),
        energy=energy,
        delta_eta=delta_eta,
        delta_phi=delta_phi,
        charge=charge,
        is_photon=(charge == 0) & (rng.random(len(jet)) < 0.7),
        is_electron=never,
        is_muon=never,
        d0=tracked * rng.normal(0, 0.05, len(jet)),
        d0_error=tracked * 0.02,
        dz=tracked * rng.normal(0, 0.08, len(jet)),
        dz_error=tracked * 0.04,
    )
    jet_pt, jet_energy = np.bincount(jet, pt), np.bincount(jet, energy)
    jets = build_particles(constituents, jet_pt, jet_energy, scale_to_pt=card.scale_to_pt)
    if card.inputs.features == len(FEATURES):
        return jets
    features = rng.uniform(0.1, 1, (len(jet), card.inputs.features)).astype(np.float32)
    return Particles(features, jets.vectors, offsets_of(counts))
