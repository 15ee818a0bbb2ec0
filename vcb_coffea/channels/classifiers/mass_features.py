"""Invariant masses as features of each object, for classifiers with few events to learn from.

They are functions of the four-vectors and tag regions alone, so they add no information.
"""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

N_MASS_FEATURES = 7
# Centre and width of the peaks in GeV, wide enough for uncorrected jets.
_W, _TOP = (80.0, 18.0), (170.0, 30.0)


def _peak(mass_squared: NDArray[Any], peak: tuple[float, float]) -> NDArray[Any]:
    centre, width = peak
    closeness: NDArray[Any] = np.exp(-(((np.sqrt(mass_squared) - centre) / width) ** 2))
    return closeness


def mass_features(
    vectors: NDArray[np.float32],
    is_jet: NDArray[np.bool_],
    kinds_of_jet: list[NDArray[np.bool_]],
    candidate: int | None,
) -> NDArray[np.float32]:
    """Events × objects × features, from padded events × objects × 4. The lepton comes first.

    An object gets its mass with the lepton. A jet also gets how W-like its best pairing is with
    each of three kinds of jet, and how top-like it is as the b, as a W quark, and together with
    the W candidate.
    """
    products = (vectors * np.array([-1, -1, -1, 1], np.float32)) @ vectors.swapaxes(1, 2)
    own = np.diagonal(products, axis1=1, axis2=2)
    pair = np.maximum(own[:, :, None] + own[:, None] + 2 * products, 0)
    two_jets = is_jet[:, :, None] & is_jet[:, None] & ~np.eye(is_jet.shape[1], dtype=bool)
    w_like = _peak(pair, _W) * two_jets

    features = np.zeros((*is_jet.shape, N_MASS_FEATURES), dtype=np.float32)
    features[..., 0] = np.tanh(np.sqrt(pair[:, 0]) / 150 - 1)
    for column, kind in enumerate(kinds_of_jet, start=1):
        features[..., column] = (w_like * kind[:, None]).max(axis=2)
    for j, k in combinations(np.flatnonzero(is_jet.any(axis=0)), 2):
        triplet = pair[:, j] + pair[:, k] - own + (2 * products[:, j, k])[:, None]
        top_like = _peak(np.maximum(triplet, 0), _TOP) * w_like[:, j, k, None]
        top_like *= two_jets[:, j] & two_jets[:, k]
        features[..., 4] = np.maximum(features[..., 4], top_like)
        features[:, [j, k], 5] = np.maximum(features[:, [j, k], 5], top_like.max(1, keepdims=True))
    if candidate is not None:
        features[..., 6] = _peak(pair[:, candidate], _TOP) * is_jet
    return 2 * features
