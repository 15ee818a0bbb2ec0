import awkward as ak
import numpy as np
import pytest
from analyses import DATA

import vcb_coffea as vcb
from vcb_coffea import api
from vcb_coffea.errors import InputError


def test_the_package_offers_the_whole_api():
    assert dir(vcb) == sorted(api.__all__)


def test_delphes_opens_as_tagged_events_with_vectors():
    events = vcb.open_events(DATA / "ttbar_cb.root", sophon="compact", sophon_ak4="compact")
    assert events.attrs["totals"].n_events == 80
    assert ak.all(events.is_wcb)
    assert ak.min(events.jets.deltaR(events.lepton)) > 0.4
    assert ak.min(events.w_candidate.deltaR(events.lepton)) > 0.8
    np.testing.assert_allclose(np.hypot(events.met.px, events.met.py), events.met.pt, rtol=1e-5)


def test_ntuples_of_two_kinds_do_not_open_as_one(shared):
    assert vcb.open_events(shared / "ntuples/ww_boosted.root").attrs["channels"] == ("boosted",)
    with pytest.raises(InputError, match="differ in their cuts, models or channels"):
        vcb.open_events([shared / "ntuples/ww_boosted.root", shared / "ntuples/ww_resolved.root"])


@pytest.mark.parametrize("large_r", [False, True])
def test_constituents_add_up_to_their_jet(large_r):
    jets = vcb.jet_constituents(DATA / "top_jets.root", 1, large_r=large_r)
    assert len(jets) > 0
    np.testing.assert_allclose(ak.sum(jets.constituents, axis=1).pt, jets.pt, rtol=0.01)
    with pytest.raises(InputError, match="entry 9999"):
        vcb.jet_constituents(DATA / "top_jets.root", 9999)
