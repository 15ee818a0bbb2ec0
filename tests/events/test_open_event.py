"""Leptons, event numbers and kept branches from every source, and the skims that hold them."""

import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import COMPACT, DATA
from nanoaod_files import random_branches, write

import vcb_coffea as vcb
from vcb_coffea.errors import BadFileError, ConfigError, InputError
from vcb_coffea.events.store import from_parquet, read_entries, to_parquet
from vcb_coffea.events.tagged import join
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.sources.detect import probe, tag_chunk
from vcb_coffea.tagging.inference import Backend

BRANCHES = random_branches(300)


def analysis(**settings):
    tree = {"samples": {"ttbar": {"files": "unused.root"}}, "models": COMPACT}
    return vcb.Analysis.parse(tree | settings, "test")


def tagged(path, **settings):
    """In uneven chunks, with an empty one, and each stored and read back."""
    settings["nanoaod"] = {"muon_id": None, "electron_id": None} | settings.get("nanoaod", {})
    file, recipe = probe(str(path)), TagRecipe.of(analysis(**settings))
    job, written = recipe.job(file.kind, Backend()), recipe.written(file.kind)
    chunks = [*file.chunks(0, 0), *file.chunks(0, 1), *file.chunks(1, file.entries, 170)]
    parts = (tag_chunk(job, file.kind, chunk, written) for chunk in chunks)
    return join([from_parquet(to_parquet(part), "stored") for part in parts])


@pytest.fixture(scope="module")
def nano(tmp_path_factory):
    return write(tmp_path_factory.mktemp("nano") / "nano.root", BRANCHES)


def leptons_by_loop(row, isolated=True):
    """As pT, flavour, charge, eta and phi, by falling pT."""
    found = []
    for name, flavour, cuts in (("Muon", 13, (24, 2.4, 0.15)), ("Electron", 11, (32, 2.5, 0.1))):
        isolation = f"pfRelIso0{4 if flavour == 13 else 3}_all"
        columns = (row[f"{name}_{leaf}"] for leaf in ("pt", "eta", "phi", "charge", isolation))
        for pt, eta, phi, charge, relative in zip(*columns, strict=True):
            if pt > cuts[0] and abs(eta) < cuts[1] and (relative < cuts[2] or not isolated):
                found.append((pt, flavour, charge, eta, phi))
    return sorted(found, reverse=True)


def jets_by_loop(row, leptons):
    def is_apart(eta, phi, lepton):
        return np.hypot(eta - lepton[3], (phi - lepton[4] + np.pi) % (2 * np.pi) - np.pi) > 0.4

    return [
        pt
        for pt, eta, phi in zip(row["Jet_pt"], row["Jet_eta"], row["Jet_phi"], strict=True)
        if pt >= 25 and abs(eta) < 2.5 and all(is_apart(eta, phi, lepton) for lepton in leptons)
    ]


@pytest.mark.parametrize("isolated", [True, False])
@pytest.mark.parametrize("n_leptons", [[1, 1], [1, 2], [2, 2], [0, 0], [0, 2]])
def test_a_skim_holds_what_an_event_loop_finds(nano, n_leptons, isolated):
    cuts = {} if isolated else {name: {"max_isolation": None} for name in ("muon", "electron")}
    chunk = tagged(nano, selection={"n_leptons": n_leptons, "resolved_min_jets": 3, **cuts})
    expected = {}
    for entry, row in enumerate(ak.Array(BRANCHES).to_list()):
        leptons = leptons_by_loop(row, isolated)
        if n_leptons[0] <= len(leptons) <= n_leptons[1] and len(jets_by_loop(row, leptons)) >= 3:
            expected[entry] = leptons, jets_by_loop(row, leptons), row["event"]
    events = chunk.without_margins().events
    assert events.entry.to_list() == list(expected)
    assert chunk.totals.events_at("one_lepton_four_jets") == len(set(events.id.to_list())) > 10
    for event, (leptons, jets, number) in zip(events.to_list(), expected.values(), strict=True):
        found = [tuple(each[n] for n in ("pt", "flavour", "charge")) for each in event["leptons"]]
        assert found == [lepton[:3] for lepton in leptons]
        assert [jet["pt"] for jet in event["jets"]] == jets
        muons = [lepton for lepton in event["leptons"] if lepton["flavour"] == 13]
        assert event["lepton"] == next(iter(muons or event["leptons"]), None)
        assert (event["run"], event["luminosityBlock"], event["event"]) == (7, 3, number)


def test_a_skim_can_be_narrowed_but_not_widened(nano):
    wide, usual = tagged(nano, selection={"n_leptons": [0, 2]}), tagged(nano)
    narrowed = wide.with_cuts(usual.contents.selection, "file")
    assert narrowed.without_margins().events.to_list() == usual.without_margins().events.to_list()
    np.testing.assert_allclose(narrowed.totals.table, usual.totals.table)
    with pytest.raises(InputError, match=r"selection.n_leptons = \[0, 2\]"):
        usual.with_cuts(wide.contents.selection, "file")
    with pytest.raises(InputError, match=r"selection.muon.max_isolation = null"):
        usual.with_cuts(analysis(selection={"muon": {"max_isolation": None}}).selection, "file")
    with pytest.raises(ConfigError, match="the fewest and the most"):
        analysis(selection={"n_leptons": [2, 1]})


def test_kept_branches_follow_their_objects(nano):
    keep = ["PV_npvsGood", "Jet_jetId", "Muon_sip3d", "Muon_tightId", "Electron_cutBased"]
    keep += ["Electron_sip3d", "Jet_energy", "Tau_pt", "run"]
    events = tagged(nano, keep=keep, selection={"n_leptons": [1, 2]}).without_margins().events
    for event, row in zip(
        events.to_list(), ak.Array(BRANCHES)[events.entry].to_list(), strict=True
    ):
        assert (event["PV_npvsGood"], event["Tau_pt"]) == (row["PV_npvsGood"], row["Tau_pt"])
        for jet in event["jets"]:
            at = row["Jet_pt"].index(jet["pt"])
            assert (jet["jetId"], jet["Jet_energy"]) == (
                row["Jet_jetId"][at],
                row["Jet_energy"][at],
            )
        for lepton in (event["lepton"], *event["leptons"]):
            name = "Muon" if lepton["flavour"] == 13 else "Electron"
            at = row[f"{name}_pt"].index(lepton["pt"])
            assert lepton["sip3d"] == row[f"{name}_sip3d"][at]
            assert lepton["tightId"] == (name == "Muon" and row["Muon_tightId"][at])


def test_a_branch_that_is_not_there_is_named_unless_these_are_data(nano, tmp_path):
    with pytest.raises(InputError, match=r"PV_npvsgood, which `keep` names.*PV_npvsGood"):
        tagged(nano, keep="PV_npvsgood")
    data = write(tmp_path / "data.root", random_branches(50, is_data=True))
    events = tagged(data, keep=["genWeight", "PV_npvsGood"]).events
    assert {"genWeight", "PV_npvsGood"} & set(events.fields) == {"PV_npvsGood"}


def test_delphes_leaves_and_sizes_are_kept():
    keep = ["Vertex_size", "Vertex.Z", "PuppiMissingET.Eta", "JetPUPPI.Flavor", "Muon.Charge"]
    events = tagged(DATA / "ttbar.root", keep=[*keep, "JetPUPPIAK8_Mass"]).events
    with uproot.open(DATA / "ttbar.root") as file:
        stored = {name: file["Delphes"][name].array()[events.entry] for name in keep}
        numbers = file["Delphes"]["Event.Number"].array()[events.entry, 0]
    assert events.Vertex_size.to_list() == stored["Vertex_size"].to_list()
    assert events.Vertex_Z.to_list() == stored["Vertex.Z"].to_list()
    assert events.PuppiMissingET_Eta.to_list() == stored["PuppiMissingET.Eta"][:, 0].to_list()
    assert events.event.to_list() == numbers.to_list()
    assert ak.all((events.jets.Flavor == 5) == (events.jets.flavour == 5))
    assert ak.all(events.large_jets.Mass == events.large_jets.mass)
    assert ak.all(events.w_candidate.Mass == events.w_candidate.mass)
    assert ak.all(events.leptons.Charge == events.leptons.charge * (events.leptons.flavour == 13))
    assert set(events.lepton.flavour.to_list()) == {11, 13}


@pytest.mark.parametrize("kind", ["boosted", "resolved"])
def test_the_ntuples_have_the_leptons_of_their_delphes_file(shared, kind):
    ours = tagged(shared / f"ntuples/ttbar_{kind}.root", keep=["jet_px", "lep_pid", "fj_pt"]).events
    theirs = {row["id"]: row for row in tagged(shared / "delphes/ttbar.root").events.to_list()}
    common = [event for event in ours.to_list() if event["id"] in theirs]
    assert len(common) > 20
    for event in common:
        lepton, other = event["lepton"], theirs[event["id"]]["lepton"]
        assert (lepton["flavour"], lepton["charge"]) == (other["flavour"], other["charge"])
        assert abs(lepton["pid"]) == lepton["flavour"]
    np.testing.assert_allclose(
        ak.flatten(ours.jets.jet_px), ak.flatten(ours.jets.pt * np.cos(ours.jets.phi)), atol=1e-2
    )


def test_a_slim_file_opens_without_truth_missing_pt_or_large_jets(shared):
    cuts = {"electron": {"max_isolation": None}}
    nanoaod = {"jet_scores": {"b": "Jet_btagCSVV2", "c": "Jet_btagCSVV2"}}
    chunk = tagged(shared / "public/agc/tt_v12_slim.root", selection=cuts, nanoaod=nanoaod)
    assert {"truth", "jet_flavours", "met", "large_r_jets"} <= set(chunk.contents.lacks)
    assert chunk.contents.is_simulated
    assert "met" not in chunk.events.fields
    assert len(set(chunk.events.id.to_list())) == len(chunk.events) > 30


def test_old_and_new_events_join_with_the_fields_that_both_have():
    (path,) = DATA.glob("release_0_2_0/out/tagged/ttbar.*/*.parquet")
    old, new = from_parquet(path.read_bytes(), path), tagged(DATA / "wjets.root")
    assert "leptons" in new.events.fields
    assert join([new, old]).events.type.content.is_equal_to(old.events.type.content)


def test_a_range_of_entries_reads_only_its_row_groups(nano, tmp_path, monkeypatch):
    monkeypatch.setattr("vcb_coffea.events.store._ROWS_IN_A_GROUP", 20)
    chunk = tagged(nano, selection={"n_leptons": [0, 2]})
    content = bytearray(to_parquet(chunk))
    content[60] ^= 1  # in the first group
    (path := tmp_path / "events.parquet").write_bytes(content)
    for start, stop in ((20, 40), (25, 71), (30, 30)):
        part = read_entries(path, start, stop)
        assert part.events.to_list() == chunk.events[start:stop].to_list()
        assert part.totals.n_events == 0
    with pytest.raises(BadFileError):
        read_entries(path, 0, 20)
