"""Moving a cut on tagged events gives what tagging with that cut gives."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events import store
from vcb_coffea.events.building.assemble import assemble
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.sources import delphes

DATA = Path(__file__).parents[1] / "data"
CUTS = st.fixed_dictionaries(
    {},
    optional={
        "jet": st.fixed_dictionaries(
            {
                "min_pt": st.floats(20, 60),
                "max_abs_eta": st.floats(1.5, 2.5),
                "min_lepton_dr": st.floats(0.4, 1),
            }
        ),
        "w_candidate": st.fixed_dictionaries(
            {
                "min_pt": st.floats(180, 320),
                "max_abs_eta": st.floats(1, 2.5),
                "min_lepton_dr": st.floats(0.8, 2),
                "min_msd": st.floats(50, 75),
                "max_msd": st.floats(85, 130),
            }
        ),
        "resolved_min_jets": st.integers(4, 6),
    },
)


def cuts(tree):
    return Selection.parse(tree, "test")


@pytest.fixture
def raw():
    return read("truth")


@cache
def read(name):
    for leaves in delphes.open_blocks(str(DATA / f"{name}.root")):
        raw = delphes.read_events(leaves, large_r_min_pt=180)
        tag(raw, Selection())  # reads the generator record while the file is open
    return raw


def tag(raw, selection, margins=None):
    def score(jets, large_jets):
        return dict.fromkeys(JET_SCORES, np.cos(jets.pt) ** 2) | {"d_bc": 1 / large_jets.pt}

    return assemble(raw, selection, margins or Margins(), score, 1)


@pytest.mark.parametrize("name", ["truth", "ttbar"])
@settings(max_examples=20)
@given(tree=CUTS, channels=st.sampled_from([("boosted", "resolved"), ("resolved",)]))
def test_moved_cuts_give_the_same_events_and_cutflow(name, tree, channels):
    raw, selection = replace(read(name), channels=channels), cuts(tree)
    moved = tag(raw, Selection()).with_cuts(selection, "test").without_margins()
    direct = tag(raw, selection, Margins.at(selection)).without_margins()
    np.testing.assert_allclose(moved.totals.table, direct.totals.table, rtol=1e-12)
    assert moved.contents == direct.contents
    # A large-R jet outside the window has a D_bc only within the margins.
    for events in (moved.events, direct.events):
        events["large_jets"] = ak.without_field(events.large_jets, "d_bc")
    assert moved.events.to_list() == direct.events.to_list()


def test_a_looser_cut_carries_events_in(raw):
    tagged = tag(raw, Selection())
    looser = cuts({"jet": {"min_pt": 20}, "w_candidate": {"min_msd": 50, "max_msd": 130}})
    moved = tagged.with_cuts(looser, "test")
    assert moved.totals.events_at("mass_window") > tagged.totals.events_at("mass_window")
    assert ak.min(moved.without_margins().events.jets.pt) < 25
    assert ak.min(moved.events.w_candidate.d_bc) > 0


def test_a_margin_widens_to_hold_its_cut(raw):
    tagged = tag(raw, cuts({"w_candidate": {"min_msd": 20, "max_msd": 200}}))
    assert ak.min(tagged.events.w_candidate.msd) < 50
    assert ak.min(tagged.events.w_candidate.d_bc) > 0


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("jet", "min_pt", 19.9),
        ("jet", "max_abs_eta", 2.6),
        ("jet", "min_lepton_dr", 0.3),
        ("w_candidate", "min_pt", 179),
        ("w_candidate", "min_msd", 49),
        ("w_candidate", "max_msd", 131),
        ("w_candidate", "truth_match_dr", 0.6),
        ("muon", "min_pt", 30),
    ],
)
def test_past_a_margin_is_an_error(raw, section, key, value):
    with pytest.raises(InputError, match=f"here: the analysis needs selection.{section}.{key}"):
        tag(raw, Selection()).with_cuts(cuts({section: {key: value}}), "here")


def test_a_margin_ends_at_the_threshold_of_the_file(raw):
    tagged = tag(replace(raw, large_r_min_pt=200), Selection())
    with pytest.raises(InputError, match="reach only to 200"):
        tagged.with_cuts(cuts({"w_candidate": {"min_pt": 190}}), "test")


def test_without_margins_the_candidate_cannot_change(raw):
    narrow = tag(raw, Selection()).without_margins()
    with pytest.raises(InputError, match=r"were made with 2\.5"):
        narrow.with_cuts(cuts({"w_candidate": {"max_abs_eta": 1}}), "test")


def test_a_tighter_jet_cut_on_version_1_leaves_the_boosted_cutflow():
    path = DATA / "release_0_1_0/tagged/ttbar.parquet"
    old = store.from_parquet(path.read_bytes(), path)
    before, after = old.totals, old.with_cuts(cuts({"jet": {"min_pt": 50}}), "test").totals
    assert after.events_at("w_candidate") == before.events_at("w_candidate")
    assert after.events_at("one_lepton_four_jets") < before.events_at("one_lepton_four_jets")
