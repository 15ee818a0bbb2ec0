"""A fit of something other than |Vcb|, with its own groups, thresholds and counts."""

import numpy as np
import pytest
import synthetic_histograms as synthetic

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.report import page
from vcb_coffea.results.results import Results

ON = {"enabled": True}
MODEL = """
General:
  POI: rate
  Quantity: {Name: σ(ttbar), Unit: pb, Value: 832}
  Groups: {luminosity: lumi_*, tagging: ftag_*, backgrounds: [rate_w, theory]}
Samples: [{Name: ttbar, Filter: tops == 2}, {Name: wjets}]
NormFactors: [{Name: rate, Samples: ttbar}]
Systematics:
  - {Name: lumi_2024, Up: {Normalization: 0.025}}
  - {Name: rate_w, Samples: wjets, Up: {Normalization: 0.3}}
"""
FIT = """
Include: model.yml
General: {Measurement: top}
Regions:
  - {Name: all, RegionPath: resolved/patterns, Split: tags, Variable: score}
  - {Name: tight, RegionPath: resolved/three_tags, Thresholds: {score: own_cut}}
"""


@pytest.fixture(scope="module")
def events():
    return AnalysisHistograms({"resolved": synthetic.resolved(5000)})


@pytest.fixture
def study(events, quick, fit_files):
    def run(model=MODEL, histograms=events, **settings):
        folder = fit_files(model=model, top=FIT)
        return quick(histograms, configurations=folder, measurement=ON, **settings)

    return run


def test_a_cross_section_is_reported_as_one(study, tmp_path):
    with_data = synthetic.resolved(5000, data=(1, lambda p: 1.1 if p.tops == 2 else 1))
    results = study(
        histograms=AnalysisHistograms({"resolved": with_data}), observed={"luminosity": 1}
    )
    (found,) = (one for one in results.observed if one.kind == "measurement")
    precision = results.measurement["top"]["140"]
    assert found.value == pytest.approx(1.1 * 832, rel=0.04)
    assert (found.value_high - found.value_low) / 2 / found.value == pytest.approx(
        precision.total, rel=0.2
    )
    assert (found.vcb, precision.as_in_paper, precision.d_bc) == (None, None, None)

    results.save(tmp_path / "results.json")
    page.write_report(Results.load(tmp_path / "results.json"), tmp_path)
    report = (tmp_path / "report.html").read_text()
    assert f"σ(ttbar) = {found.value:.0f} +" in report
    for shown in str(results), report:
        assert "σ(ttbar) [pb]" in shown
        assert "Vcb" not in shown
        assert "V<sub>cb" not in shown


def test_the_groups_add_up_and_a_rate_is_not_halved(study):
    precision = study().measurement["top"]["140"]
    parts = [precision.stat, precision.mc_stat, precision.other_syst, *precision.groups.values()]
    assert list(precision.groups) == ["luminosity", "tagging", "backgrounds"]
    assert np.linalg.norm(parts) == pytest.approx(precision.total)
    assert precision.groups["luminosity"] == pytest.approx(np.log(1.025), rel=0.1)
    coupling = study(MODEL.replace("Value: 832", "Value: 832, Power: 2"))
    assert coupling.measurement["top"]["140"].total == pytest.approx(precision.total / 2)


def test_an_injected_factor_comes_back(study):
    for found in study(inject={"factors": {"rate": 0.9}}).asimov:
        assert found.value == pytest.approx(0.9 * 832, rel=1e-4)


def test_a_threshold_and_a_count_of_ones_own(study):
    pinned = {"thresholds": {"own_cut": 0.6}}
    (expected,) = (one for one in study(**pinned).bins if one.kind == "count")
    assert expected.spans["score"] == (0.6, 1)
    counts = {"tight": round(1.2 * expected.yields["ttbar"] + expected.yields["wjets"])}
    (found,) = study(**pinned, observed={"luminosity": 140, "counts": counts}).observed
    assert found.value == pytest.approx(1.2 * 832, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thresholds": {"own_cat": 0.6}}, "own_cat: no fit file has it"),
        ({"observed": {"luminosity": 1, "counts": {"tight": 5}}}, "needs thresholds.own_cut"),
        ({"observed": {"luminosity": 1, "counts": {"tigth": 5}}}, "no fit file has that"),
        ({"inject": {"factors": {"rat": 1}}}, "rat: needs a NormFactor"),
        ({"inject": {"vcb": 0.05}}, "no fit measures"),
        ({"model": MODEL.replace("lumi_*", "lumin*")}, r"no 'lumin\*' in its parameters"),
        ({"model": MODEL.replace("tagging:", "stat:")}, "has a part named stat"),
    ],
)
def test_mistakes_are_refused(study, settings, message):
    with pytest.raises(ConfigError, match=message):
        study(**settings)


def test_a_near_miss_of_a_shipped_threshold_is_refused_at_once():
    with pytest.raises(ConfigError, match="did you mean 'resolved_score'"):
        FitSettings.parse({"thresholds": {"resolved_scor": 0.9}}, "fit")
