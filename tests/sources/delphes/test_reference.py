"""Against an independent event loop and the authors' own analyzers."""

import csv

import numpy as np
import pytest

from vcb_coffea.config.selection import Selection
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.sources import delphes
from vcb_coffea.sources.delphes.select import select
from vcb_coffea.sources.delphes.truth import find_truth

SAMPLES = ("ttbar", "ttbar_cb", "tw", "tw_cb", "ww", "ww_cb", "wjets")


def expected_rows(shared, sample):
    with open(shared / "expected/selection.csv") as table:
        return [row for row in csv.DictReader(table) if row["sample"] == sample]


@pytest.mark.parametrize("sample", SAMPLES)
def test_selection_and_truth_of_every_event(shared, sample):
    rows = expected_rows(shared, sample)
    for leaves in delphes.open_blocks(str(shared / f"delphes/{sample}.root")):
        selected = select(leaves, Selection())
        truth = find_truth(leaves, selected.w_candidates, 0.8)
    ours = {
        "trigger": selected.trigger,
        "n_leptons": selected.n_leptons,
        "n_jets": selected.n_jets,
        "has_fatjet": selected.has_w_candidate,
        "is_wcb": truth.is_wcb,
    }
    for name, values in ours.items():
        assert values.tolist() == [int(row[name]) for row in rows], name
    with_candidate = [row for row in rows if row["has_fatjet"] == "1"]
    has = selected.has_w_candidate
    assert [CATEGORIES[code] for code in truth.category[has]] == [
        row["category"] for row in with_candidate
    ]
    np.testing.assert_allclose(
        selected.msd[has], [float(row["msd"]) for row in with_candidate], atol=6e-4
    )


@pytest.mark.parametrize(("prefix", "collection"), [("ak4", "JetPUPPI"), ("ak8", "JetPUPPIAK8")])
def test_input_tensors(shared, prefix, collection):
    expected = np.load(shared / "expected/ttbar_cb_inputs.npz")
    for leaves in delphes.open_blocks(str(shared / "delphes/ttbar_cb.root")):
        jets = delphes.read_objects(leaves, collection)
        first = np.searchsorted(jets.event, expected[f"{prefix}_entry"])
        (particles,) = delphes.jet_particles(leaves, jets[first + expected[f"{prefix}_jet_index"]])
    ours = particles.padded(128)
    np.testing.assert_array_equal(ours["pf_mask"], expected[f"{prefix}_pf_mask"])
    np.testing.assert_allclose(
        ours["pf_features"], expected[f"{prefix}_pf_features"], atol=1e-6, rtol=0
    )
    vectors = ours["pf_vectors"] * ours["pf_mask"]
    np.testing.assert_array_equal(vectors, expected[f"{prefix}_pf_vectors"])
