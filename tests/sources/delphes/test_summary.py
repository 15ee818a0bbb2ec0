import awkward as ak
import numpy as np
import pytest
from tagging_helpers import TTBAR

from vcb_coffea.sources import delphes
from vcb_coffea.sources.delphes.summary import detector_problems, mean_counts


def test_a_suitable_file():
    summary = delphes.describe(TTBAR)
    assert (summary.n_events, summary.problems) == (100, ())
    assert "JetPUPPIAK8" in summary.collections
    assert 3 < summary.mean_counts["JetPUPPI"] < 10


@pytest.mark.parametrize(
    ("candidates", "vertices", "d0_error", "problem"),
    [
        (173, 51, 0.02, None),
        (1060, 51, 0.02, "PUPPI is off"),
        (600, 1, 0.02, None),
        (150, 1, 0.0, "not smeared"),
    ],
)
def test_detector_problems(candidates, vertices, d0_error, problem):
    ones = np.ones((3, candidates))
    columns = {"fUniqueID": ones, "Charge": ones, "ErrorD0": d0_error * ones}
    events = {"ParticleFlowCandidate": ak.zip(columns), "Vertex": [[{"Z": 0.0}] * vertices] * 3}
    leaves = delphes.NanoLeaves(ak.Array(events))
    assert mean_counts(leaves) == {"ParticleFlowCandidate": candidates, "Vertex": vertices}
    assert [problem in text for text in detector_problems(leaves)] == [True] * bool(problem)
