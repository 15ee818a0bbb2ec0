"""What the Particle Transformer sees: the paper's Table C2.

Of the W candidate they see the four-vector alone. The calibration of D_bc rests on that.
"""

from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifiers.mass_features import N_MASS_FEATURES, mass_features
from vcb_coffea.channels.tags import TAGS
from vcb_coffea.events.arrays import flat
from vcb_coffea.lists import flat_indices, offsets_of
from vcb_coffea.tagging.inputs import Particles

_LEPTON, _MET, _JET, _FIRST_REGION = 2, 3, 4, 5
_LARGE_R = _FIRST_REGION + len(TAGS)
# Missing pT can be zero, and its logarithm must not be infinite.
_MIN_PT = 0.1


def _four_vectors(objects: ak.Array) -> NDArray[Any]:
    pt, phi = np.maximum(flat(objects.pt, np.float64), _MIN_PT), flat(objects.phi, np.float64)
    eta, mass = (
        flat(objects[name], np.float64) if name in objects.fields else 0.0
        for name in ("eta", "mass")
    )
    energy = np.hypot(pt * np.cosh(eta), mass)
    return np.stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), energy], axis=1)


def _with_masses(inputs: Particles, candidate: int | None) -> Particles:
    present = np.arange(inputs.lengths.max(initial=3)) < inputs.lengths[:, None]
    vectors = np.zeros((*present.shape, 4), dtype=np.float32)
    flags = np.zeros((*present.shape, _LARGE_R), dtype=bool)
    vectors[present], flags[present] = inputs.vectors, inputs.features[:, :_LARGE_R] == 1
    b1, b2, c1, c2, untagged = np.moveaxis(flags[..., _FIRST_REGION:], -1, 0)
    masses = mass_features(vectors, flags[..., _JET], [b1 | b2, c1 | c2, untagged], candidate)
    return replace(inputs, features=np.hstack([inputs.features, masses[present]]))


def n_features(with_candidate: bool, with_masses: bool) -> int:
    return _LARGE_R + with_candidate + N_MASS_FEATURES * with_masses


def transformer_inputs(
    events: ak.Array, with_candidate: bool, max_jets: int, with_masses: bool = False
) -> Particles:
    """The lepton, missing pT, perhaps the W candidate, and the leading jets."""
    single = {_LEPTON: events.lepton, _MET: events.met}
    if with_candidate:
        single[_LARGE_R] = events.w_candidate
    jets = events.jets[:, :max_jets]
    n_jets = flat(ak.num(jets))
    offsets = offsets_of(n_jets + len(single))
    features = np.zeros((offsets[-1], _LARGE_R + with_candidate), dtype=np.float32)
    vectors = np.zeros((offsets[-1], 4), dtype=np.float32)
    for position, (flag, objects) in enumerate(single.items()):
        vectors[offsets[:-1] + position] = _four_vectors(objects)
        features[offsets[:-1] + position, flag] = 1
    jet_rows = flat_indices(offsets[:-1] + len(single), n_jets)
    vectors[jet_rows] = _four_vectors(jets)
    features[jet_rows, _JET] = 1
    features[jet_rows, _FIRST_REGION + flat(jets.region, np.int64)] = 1
    features[:, 0] = np.log(np.hypot(vectors[:, 0], vectors[:, 1])) - 4.2
    features[:, 1] = np.log(vectors[:, 3]) - 4.6
    inputs = Particles(features, vectors, offsets)
    return _with_masses(inputs, 2 if with_candidate else None) if with_masses else inputs
