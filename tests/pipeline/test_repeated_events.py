"""No event counts twice, and none is scored by a network that saw it."""

import shutil

import pytest
import uproot
from analyses import DATA, QUICK, assert_same_histograms, invoke

import vcb_coffea as vcb
from vcb_coffea.errors import InputError
from vcb_coffea.resources import bundled
from vcb_coffea.sources.detect import probe
from vcb_coffea.tagging.provenance import EventSources, write_provenance

ONE_BIN = """
import vcb_coffea as vcb

class OneBin(vcb.shipped_processor("resolved")):
    classifier = None

    def regions(self):
        return {"all": vcb.Region({"met": vcb.Observable(lambda e: e.met.pt, [0, 7000])})}

    def controls(self):
        return {}
"""


@pytest.fixture(scope="module")
def merged(hadd, tmp_path_factory):
    """The events of a fixture, under another UUID."""
    target = tmp_path_factory.mktemp("merged") / "merged.root"
    return hadd(target, DATA / "wjets.root")


def test_a_copy_or_a_tagged_copy_is_refused(baseline, refused, tmp_path):
    copy = shutil.copy(DATA / "wjets.root", tmp_path / "copy.root")
    for twin in (copy, baseline.kept["wjets"]):
        files = {"wjets": {"files": [str(DATA / "wjets.root"), str(twin)]}}
        refused(baseline.on_kept_events(samples=files), "count twice")


def test_a_merged_file_is_refused_beside_its_part(baseline, refused, merged):
    beside = {"wjets": {"files": [str(merged), str(baseline.kept["wjets"])]}}
    elsewhere = {"other": {"files": str(merged), "cross_section": 1}}
    for samples in (beside, elsewhere):
        refused(baseline.on_kept_events(samples=samples), r"merged\.root.* the same event is there")
    with pytest.raises(InputError, match="the same event is there twice"):
        vcb.open_events([merged, baseline.kept["wjets"]], analysis=baseline.analysis())


def test_rewritten_training_events_stay_in_their_fold(baseline, fill, hadd, tmp_path):
    rewritten = hadd(tmp_path / "rewritten.root", DATA / "ttbar.root")
    assert uproot.open(rewritten).file.uuid != uproot.open(DATA / "ttbar.root").file.uuid
    out = baseline.copy_of_output(tmp_path / "out")
    assert_same_histograms(fill(baseline.with_files(ttbar=[rewritten]), out), baseline.histograms)


def test_one_simulation_made_in_two_folders_is_recognised(baseline, refused, hadd, tmp_path):
    made = []
    for folder in ("one", "two"):
        invoke("simulate", "ttbar", "-n", 3, "--pt", "300,inf", "-o", tmp_path / folder)
        made += map(str, tmp_path.glob(f"{folder}/ttbar/*/*.root"))
    twice = baseline.on_kept_events(samples={"ttbar": {"files": made, "cross_section": None}})
    refused(twice, "hold the same job of `vcb simulate`")

    invoke("simulate", "ttbar", "-n", 3, "--pt", "300,inf", "--seed", 5, "-o", tmp_path / "three")
    both = hadd(tmp_path / "both.root", *tmp_path.glob("three/ttbar/*/*.root"), made[0])
    beside = twice.changed(samples={"ttbar": {"files": [str(both), made[0]]}})
    refused(beside, "count twice|is there twice")

    tagger, first = tmp_path / "tagger", probe(made[0])
    shutil.copytree(bundled("models") / "compact_sophon", tagger)
    write_provenance(str(tagger), EventSources.of([first.file_id], first.simulation), {})
    again = twice.changed(samples={"ttbar": {"files": made[1]}}, models={"sophon": str(tagger)})
    refused(again, r"models\.sophon was trained on this file's events")


def test_data_in_two_streams_count_once_and_it_is_said(cases, shared, fill, tmp_path):
    def observed(*streams):
        data = {"role": "data", "files": [str(cases / f"data_{name}.root") for name in streams]}
        ttbar = {"files": str(shared / "public/nano_tt_v15.root"), "cross_section": 100}
        content = QUICK | {
            "samples": {"ttbar": ttbar, "data": data},
            "selection": {"resolved_min_jets": 1},
            "nanoaod": {"muon_id": None, "electron_id": None, "require": [], "lumi_mask": None},
            "processors": {"resolved": None, "own": str(own)},
            "fit": QUICK["fit"] | {"observed": {"luminosity": 1}, "weighting": {"enabled": False}},
        }
        found = fill(vcb.Analysis.parse(content, "test"), tmp_path / "out", unblind=True)
        return found.channels["own"]["observed"].sum(), " ".join(found.caveats)

    (own := tmp_path / "own.py").write_text(ONE_BIN)
    (alone, silent), (both, said) = observed("muon"), observed("muon", "egamma")
    assert both == alone > 0
    assert "were repeats, and count once" in said
    assert "repeats" not in silent
    assert "`models` is not used" in said
