"""Jet-like inputs for checking a network where no sample is at hand."""

import numpy as np

from vcb_coffea.tagging.inputs import Constituents, Particles, build_particles


def random_jets(
    n_jets: int, scale_to_pt: float | None, rng: np.random.Generator, longest: int = 30
) -> Particles:
    counts = rng.integers(1, longest + 1, n_jets)
    size, jet = int(counts.sum()), np.repeat(np.arange(n_jets), counts)
    pt = 1 + rng.exponential(8, size)
    delta_eta, delta_phi = rng.normal(0, 0.15, (2, size))
    eta = rng.uniform(0, 2, n_jets)[jet] + delta_eta
    energy = np.hypot(pt * np.cosh(eta), 0.14)
    charge = rng.integers(-1, 2, size)
    kind, track = rng.random(size), charge != 0
    d0_error, dz_error = rng.uniform(0.01, 0.1, (2, size)) * track
    constituents = Constituents(
        counts=counts,
        px=pt * np.cos(delta_phi),
        py=pt * np.sin(delta_phi),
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
