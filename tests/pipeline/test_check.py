"""`vcb check` and `vcb inspect` pass the same judgement as a run."""

import gzip
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import QUICK, invoke, write_yaml

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError
from vcb_coffea.resources import bundled


@pytest.fixture
def nanoaod(tmp_path):
    def analysis(file, **more):
        content = QUICK | {
            "samples": {"ttbar": {"files": str(file), "cross_section": 100}},
            "tag_regions": {"thresholds": {"b1": 0.9, "b2": 0.5, "c1": 0.5, "c2": 0.2}},
        }
        return vcb.Analysis.load(write_yaml(tmp_path / "nano.yml", content | more))

    return analysis


def test_nanoaod_with_scores_and_without(cases, nanoaod, accepted, refused, tmp_path):
    good, lacking = cases / "nano_nested_rntuple.root", cases / "nano_without_upart.root"
    assert accepted(nanoaod(good)).samples.models["stored_scores"]["name"] == "UParT"
    assert "UParT, stored in the file" in invoke("inspect", good)
    refused(nanoaod(lacking), "has no scores of UParT")
    assert "has no scores of UParT" in invoke("inspect", lacking, expect=1)
    refused(nanoaod(good, nanoaod={"met": "Other"}), "lacks the branch Other_pt")
    assert "Other_pt" in invoke("inspect", good, "--analysis", tmp_path / "nano.yml", expect=1)


def test_a_bad_value_is_named_by_all_three(cases, nanoaod, refused, tmp_path):
    stored = uproot.open(cases / "data_muon.root")["Events"].arrays(how=dict)
    entry = int(np.flatnonzero(ak.num(stored["Jet_pt"]))[3])
    mass = stored["Jet_mass"]
    stored["Jet_mass"] = ak.where(np.arange(len(mass)) == entry, mass * np.nan, mass)
    with uproot.recreate(tmp_path / "bad.root") as file:
        file.mkrntuple("Events", stored)
    message = f"bad.root: entry {entry}: Jet_mass is not finite"
    refused(nanoaod(tmp_path / "bad.root"), message)
    assert message in invoke("inspect", tmp_path / "bad.root", expect=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("boosted/candidates\n", "boosted/candidate\n", "candidate"),
        ("boosted/candidates\n", "bosted/candidates\n", "bosted"),
    ],
)
def test_a_mistyped_fit_region_stops_both_before_any_work(
    baseline, refused, tmp_path, old, new, message
):
    fits = shutil.copytree(bundled("fits"), tmp_path / "fits")
    text = (fits / "boosted.yml").read_text()
    (fits / "boosted.yml").write_text(text.replace(old, new))
    refused(baseline.analysis(fit={"configurations": str(fits)}), message)
    assert not (tmp_path / "refused/tagged").exists()


def test_gzipped_corrections_are_read_and_followed(baseline, cases, fill, tmp_path):
    file, out = shutil.copy(cases / "uncertainties.json.gz", tmp_path), tmp_path / "out"
    analysis = baseline.analysis(flavour_tag_uncertainties=file, processors={"resolved": None})
    found = fill(analysis, baseline.copy_of_output(out)).channels["boosted"]["direct"]
    usual = baseline.histograms.channels["boosted"]["direct"]
    same = [np.allclose(*(h[{"variation": v}].values() for h in (found, usual))) for v in range(2)]
    assert same == [True, False]

    with open(file, "wb") as stream:
        text = gzip.decompress((cases / "uncertainties.json.gz").read_bytes())
        stream.write(gzip.compress(text.replace(b"0.05", b"0.06")))
    with pytest.raises(ConfigError, match="filled with other"):
        vcb.fit_analysis(analysis, out)


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        ("run", ["--unblind"], "--unblind needs data"),
        ("fit", ["--unblind"], "--unblind needs data"),
        ("run", ["--triton-classifiers"], "needs --triton"),
        ("run", ["--workers", 1, "--scheduler", "tcp://127.0.0.1:1"], "only one of"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(baseline, tmp_path, verb, options, message):
    out = baseline.copy_of_output(tmp_path / "out")
    assert message in invoke(verb, baseline.file, "-o", out, *options, expect=1)
