"""Against an independent event loop and the authors' own analyzers."""

import csv
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
from tagging_helpers import nano_events, probe_job, tag_file

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.building.select import select
from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.sources import delphes

SAMPLES = ("ttbar", "ttbar_cb", "tw", "tw_cb", "ww", "ww_cb", "wjets")


def expected_rows(shared, sample):
    with open(shared / "expected/selection.csv") as table:
        return [row for row in csv.DictReader(table) if row["sample"] == sample]


@pytest.mark.parametrize("sample", SAMPLES)
def test_selection_and_truth_of_every_event(shared, sample):
    rows = expected_rows(shared, sample)
    for leaves in delphes.open_blocks(str(shared / f"delphes/{sample}.root")):
        raw = delphes.read_events(leaves)
        truth = find_truth(raw, 0.8)
    selected = select(
        replace(raw, large_jets=truth.large_jets), Selection(), Margins.at(Selection())
    )
    candidates = selected.large_jets.first_of_each_event()
    ours = {
        "trigger": selected.n_leptons > 0,
        "n_leptons": selected.n_leptons,
        "n_jets": np.bincount(selected.jets.event, minlength=len(raw)),
        "has_fatjet": np.bincount(candidates.event, minlength=len(raw)),
        "is_wcb": truth.events["is_wcb"],
    }
    for name, values in ours.items():
        assert values.tolist() == [int(row[name]) for row in rows], name
    with_candidate = [row for row in rows if row["has_fatjet"] == "1"]
    assert [CATEGORIES[code] for code in candidates.more["category"]] == [
        row["category"] for row in with_candidate
    ]
    np.testing.assert_allclose(
        candidates.more["msd"], [float(row["msd"]) for row in with_candidate], atol=6e-4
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


@pytest.mark.parametrize("sample", SAMPLES)
def test_tagged_events_match_the_authors_ntuples(shared, sample):
    tagged = tag_file(shared / f"delphes/{sample}.root", probe_job(shared)).without_margins()
    events, rows = tagged.events, expected_rows(shared, sample)
    in_window = [bool(row["msd"]) and 60 < float(row["msd"]) < 110 for row in rows]
    is_resolved = [row["n_leptons"] == "1" and int(row["n_jets"]) >= 4 for row in rows]
    assert events.entry.tolist() == np.flatnonzero(np.logical_or(in_window, is_resolved)).tolist()
    assert tagged.totals.n_events == len(rows)
    assert tagged.totals.events_at("mass_window") == sum(in_window) > 0

    triggered = [int(row["entry"]) for row in rows if row["trigger"] == "1"]
    ntuples = {}
    for channel in ("boosted", "resolved"):
        with uproot.open(shared / f"ntuples/{sample}_{channel}.root") as file:
            ntuples[channel] = file["tree"].arrays().tolist()
    for event in events.tolist():
        candidate = event["w_candidate"]
        row = ntuples["boosted" if candidate else "resolved"][triggered.index(event["entry"])]
        assert event["is_wcb"] == row["is_wcb"]
        assert event["met"] == pytest.approx({"pt": row["met_pt"], "phi": row["met_phi"]})
        assert [event["lepton"]["pt"]] == pytest.approx(np.ravel(row["lep_pt"]))
        for jet in event["jets"]:
            at = np.argmin(np.abs(np.array(row["jet_pt"]) - jet["pt"]))
            assert jet["flavour"] == {4: 4, 5: 5}.get(row["jet_flavor"][at], 0)
            for letter in "BCL":
                theirs = row[f"jet_sophonAK4_prob{letter}"][at]
                assert jet[f"prob_{letter.lower()}"] == pytest.approx(theirs, abs=1e-4)
        if candidate:
            terms = [row[f"fj_sophon_prob{n}"][0] for n in ("Xbc", "Xbq", "Xcs", "Xbqq", "QCD")]
            assert candidate["d_bc"] == pytest.approx(terms[0] / sum(terms), abs=1e-4)
            assert candidate["category"] == rows[event["entry"]]["category"]


def test_top_decaying_to_a_strange_quark(shared):
    tagged = tag_file(shared / "edge/top_to_s.root", probe_job(shared))
    assert tagged.totals.n_events == 2
    assert tagged.events.has_hadronic_w.tolist() == [True]


def test_file_without_entries(shared):
    empty = tag_file(shared / "edge/no_events.root", probe_job(shared))
    full = tag_file(shared / "edge/top_to_s.root", probe_job(shared))
    assert (len(empty.events), empty.totals.n_events) == (0, 0)
    assert empty.events.type.content == full.events.type.content


def test_someone_elses_complete_file(shared):
    path = shared / "public/events_delphes_example.root"
    tagged = tag_file(path, probe_job(shared))
    with uproot.open(path) as file:
        weights = ak.flatten(file["Delphes"]["Event.Weight"].array()).to_numpy()
    assert tagged.totals.sum_weights == pytest.approx(weights.sum(dtype=float), rel=1e-12, abs=0)
    assert len(tagged.events) > 0
    assert not delphes.describe(str(path)).problems


def test_file_from_a_card_with_only_large_jets(shared):
    path = shared / "public/events_delphes_higgs2p_example.root"
    with pytest.raises(InputError, match=r"Muon, Electron, JetPUPPI\.\n.*JetClass-II card"):
        tag_file(path, probe_job(shared))
    assert delphes.describe(str(path)).missing == ("Muon", "Electron", "JetPUPPI")


def test_leaves_equal_uproots_own_reading_across_baskets(shared):
    path, wanted = str(shared / "delphes/ttbar.root"), np.array([0, 41, 42, 130])
    with uproot.open(path) as file:
        eta, refs = (
            file["Delphes"][name].array(entry_start=17, entry_stop=170)
            for name in ("Particle.Eta", "JetPUPPI.Constituents")
        )
    for leaves in delphes.open_blocks(path, 17, 170):
        assert leaves.read("Particle.Eta").flat().tolist() == ak.flatten(eta).tolist()
        sparse = leaves.read("Particle.Eta", wanted)
        jets = delphes.read_objects(leaves, delphes.SMALL_R)
        ours = leaves.references(delphes.SMALL_R, jets.event, jets.index)
    assert ours.flat().tolist() == ak.flatten(refs.refs, axis=None).tolist()
    assert sparse.at(wanted, np.full(4, 99)).tolist() == eta[wanted, 99].tolist()
    assert len(sparse.values) < ak.count(eta) / 3


def test_coffea_reads_the_same_events(shared):
    path = shared / "delphes/tw_cb.root"
    direct = tag_file(path, probe_job(shared))
    assert delphes.tag_events(nano_events(path), probe_job(shared)).events.tolist() == (
        direct.events.tolist()
    )
