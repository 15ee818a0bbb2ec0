"""Any number of made-up jets, of random lengths."""

import numpy as np

from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.tagging.probes import jets_of_lengths


def random_jets(
    n_jets: int, scale_to_pt: float | None, rng: np.random.Generator, longest: int = 30
) -> Particles:
    return jets_of_lengths(rng.integers(1, longest + 1, n_jets), scale_to_pt, rng)
