"""Whole runs on skims other than the paper's."""

import numpy as np
import pytest
import uproot
from analyses import assert_same_channel
from nanoaod_files import random_branches, write

import vcb_coffea as vcb
from vcb_coffea.errors import InputError

PINNED = {"thresholds": {"b1": 0.9, "b2": 0.7, "c1": 0.7, "c2": 0.4}}
HADRONIC = """\
import awkward as ak
from vcb_coffea import ChannelProcessor, Observable, Region

class Hadronic(ChannelProcessor):
    topology = "resolved"

    def preselect(self, events, cuts):
        cuts.add("no_lepton", events.n_leptons == 0)

    def regions(self):
        vertices = Observable(lambda events: events.PV_npvsGood, [0, 30, 99])
        return {"tagged": Region({"vertices": vertices}, tags={"a_b": lambda n: n.B1 >= 1})}
"""
FIT = """\
General: {Measurement: hadronic}
Regions: [{Name: tagged, RegionPath: hadronic/tagged, Variable: vertices}]
Samples: [{Name: signal, Filter: is_wcb}, {Name: others}]
NormFactors: [{Name: mu, Samples: signal}]
"""


def test_a_wider_skim_leaves_the_shipped_channels_as_they_are(baseline, fill, tmp_path):
    pinned = {"thresholds": baseline.histograms.provenance["tag_regions"]["thresholds"]}
    wider = vcb.Analysis.load(baseline.file).changed(
        selection={"n_leptons": [0, 2]}, keep="Vertex_size", tag_regions=pinned
    )
    for name, channel in fill(wider, tmp_path).channels.items():
        expected = baseline.histograms.channels[name]
        names = [key for key in expected if key != "cutflow"]
        assert_same_channel(*({key: each[key] for key in names} for each in (channel, expected)))


@pytest.fixture
def slim(tmp_path):
    """No truth, flavours, missing pT or large-R jets, and a sample with an awkward name."""

    def written(name, seed, is_data=False):
        branches = random_branches(300, seed, is_data)
        kept = {k: v for k, v in branches.items() if not k.startswith(("Puppi", "Jet_hadron"))}
        return str(write(tmp_path / f"{name}.root", kept))

    (tmp_path / "hadronic.py").write_text(HADRONIC)
    (tmp_path / "fits").mkdir()
    (tmp_path / "fits/hadronic.yml").write_text(FIT)
    simulated, data = written("simulated", 1), written("data", 2, is_data=True)
    tree = {
        "samples": {
            "../Z\u2032 a:b;1": {"files": simulated, "cross_section": 1},
            "data": {"files": data, "role": "data"},
        },
        "selection": {"n_leptons": [0, 1]},
        "keep": "PV_npvsGood",
        "nanoaod": {"require": [], "lumi_mask": None},
        "tag_regions": PINNED,
        "processors": {"hadronic": f"{tmp_path}/hadronic.py", "boosted": None, "resolved": None},
        "fit": {"configurations": f"{tmp_path}/fits", "observed": {"luminosity": 1}},
    }
    return vcb.Analysis.parse(tree, "test"), written


def test_events_without_leptons_from_files_with_little_else(slim, fill, tmp_path):
    analysis, _ = slim
    histograms = fill(analysis, tmp_path / "out", unblind=True)
    channel, data = histograms.channels["hadronic"], analysis.samples["data"].files
    events = vcb.open_events(data, analysis=analysis)
    events = events[(events.n_leptons == 0) & np.any(events.jets.prob_b >= 0.9, axis=1)]
    assert channel["observed"].values().sum() == len(events) > 5
    assert channel["cutflow"].project("step")["all"].value == pytest.approx(1000)
    assert "weighted" not in channel
    assert any("efficiency weighting is off" in caveat for caveat in histograms.caveats)

    stored = vcb.AnalysisHistograms.load(tmp_path / "out/histograms.zip").channels["hadronic"]
    assert stored["direct"] == channel["direct"]
    with uproot.open(tmp_path / "out/histograms.root") as file:
        assert len(file["hadronic/direct"].keys(recursive=False)) == 1


def test_a_signal_sample_cannot_replace_events_that_have_no_truth(slim, fill, tmp_path):
    analysis, written = slim
    signal = {"files": written("signal", 3), "cross_section": 1e-3, "role": "signal"}
    changed = analysis.changed(samples={"cb": signal | {"replaces": next(iter(analysis.samples))}})
    with pytest.raises(InputError, match="lacks the generator's particles"):
        fill(changed, tmp_path / "out")
