"""Fits that users define or edit."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import synthetic_histograms as synthetic

from vcb_coffea.channels.regions import Observable, Region
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import category_axis, filled
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.resources import bundled
from vcb_coffea.statistics.model.validation import check_fit_files

ON = {"enabled": True}
RATE = "Up: {Normalization: 0.1}"


def test_without_lambda_the_result_is_biased(histograms, quick, extended):
    settings = {"inject": {"vcb": 0.05, "lambda_bc": 0.97}}
    settings["thresholds"] = {"d_bc": 0.9, "boosted_score": 0.85}
    held = extended(general="Fixed: [{Name: lambda_bc, Value: 1}]")
    free, found = (quick(histograms, **settings, configurations=c).asimov[0] for c in (None, held))
    assert free.vcb == pytest.approx(0.05, rel=1e-4)
    assert found.vcb == pytest.approx(free.vcb_without_lambda, rel=1e-4)
    assert abs(found.vcb / 0.05 - 1) > 0.01


def test_an_added_normalisation_enters_the_breakdown(histograms, quick, extended):
    entry = (
        "{Name: sigma, Samples: signal, Up: {Normalization: 1e-1}, Down: {Normalization: -1e-1}}"
    )
    settings = {"thresholds": {"d_bc": 0.9, "boosted_score": 0.85}}
    plain, found = (
        quick(histograms, **settings, configurations=extended(text)).precision["own"]["140"]
        for text in ("", f"Systematics: [{entry}]")
    )
    assert (found.other_syst**2 - plain.other_syst**2) ** 0.5 == pytest.approx(0.05, rel=0.02)


def test_a_variation_can_be_limited_and_renamed(histograms, one_fit, extended):
    entry = "{Name: theory, Type: NormPlusShape, Regions: boosted_sideband, ModifierName: mine}"
    fit = one_fit(histograms, "own", configurations=extended(f"Systematics: [{entry}]"))
    assert "theory" not in fit.likelihood.names
    reached = {one.region for one in fit.prediction.templates if "mine" in one.variations}
    assert reached == {"boosted_sideband"}


def test_any_channels_and_control_regions(histograms, quick, fit_files):
    """Data with 1.3 times the tt+b and 0.8 times the W+jets give back those factors."""
    regions = {"all": Region({"x": Observable(None, (0, 0.5, 1))}, weighted=False)}
    _, _, ttb, wjets = synthetic.RESOLVED
    data = 5, lambda p: 1.3 if p.extra_flavour == 5 else 0.8 if p.sample == "wjets" else 1
    channels = {
        "resolved": synthetic.resolved(data=data),
        "heavy": synthetic.channel(regions, [replace(ttb, total=9000)], data=data, weights={}),
        "light": synthetic.channel(regions, [wjets], data=data, weights={}),
    }
    text = """
    General: {Measurement: own, POI: strength}
    Regions:
      - {Name: main, RegionPath: resolved/three_tags, Variable: score, Binning: [0, 0.6, 0.9, 1]}
      - {Name: heavy, RegionPath: heavy/all, Split: x}
      - {Name: light_low, RegionPath: light/all, Filter: x < 0.5}
      - {Name: light_high, RegionPath: light/all, Filter: x > 0.5}
    Samples:
      - {Name: signal, Filter: is_wcb}
      - {Name: w, Filter: sample == "wjets"}
      - {Name: top}
    NormFactors:
      - {Name: strength, Samples: signal, Bounds: [-20, 20]}
      - {Name: norm_w, Samples: w}
      - {Name: norm_ttb, Filter: extra_flavour == 5}
    """
    settings = {"configurations": fit_files(own=text), "observed": {"luminosity": 5}}
    results = quick(AnalysisHistograms(channels), measurement=ON, **settings)
    regions = [one.region for one in results.bins if one.luminosity == 5]
    assert regions == [*["main"] * 3, "heavy_1", "heavy_2", "light_low", "light_high"]
    found = {one.name: one for one in results.diagnostics.parameters}
    for name, truth in {"strength": 1, "norm_w": 0.8, "norm_ttb": 1.3}.items():
        assert found[name].value == pytest.approx(truth, abs=3 * found[name].error)
    assert max(found["norm_w"].error, found["norm_ttb"].error) < 0.04


def test_a_search_sample_is_only_in_the_fit_that_names_it(one_fit, fit_files):
    higgs = synthetic.Process("higgs", 50, (4, 0.8), tags=0.9)
    channel = synthetic.resolved(3000, processes=(*synthetic.RESOLVED, higgs), searched=("higgs",))
    found, plain = (
        AnalysisHistograms({"resolved": c}) for c in (channel, synthetic.resolved(3000))
    )
    with_it, without = (one_fit(one, "resolved").prediction.asimov for one in (found, plain))
    assert with_it == pytest.approx(without)
    text = """
    General: {Measurement: own}
    Regions: [{Name: all, RegionPath: resolved/patterns, Split: tags, Variable: score}]
    Samples: [{Name: higgs, SamplePath: higgs}, {Name: rest}]
    NormFactors: [{Name: mu, Samples: higgs}]
    """
    templates = one_fit(found, "own", configurations=fit_files(own=text)).prediction.templates
    signal = sum(one.yields.sum() for one in templates if "mu" in one.factors)
    assert signal == pytest.approx(50 * 140, rel=0.05)


class TestSharedEvents:
    def test_overlapping_filters_are_refused(self, histograms, one_fit, extended):
        folder = extended(
            "Regions: [{Name: again, RegionPath: boosted/candidates, Filter: score > 0.9}]"
        )
        with pytest.raises(ConfigError, match="and again share events"):
            one_fit(histograms, "own", configurations=folder)

    def test_channels_need_exclusive(self, histograms, one_fit, extended):
        last = histograms.channels["resolved"].layout.regions["patterns"].cells - 1
        pairs = {"boosted/candidates resolved/patterns": [(0, last)]}
        shared = replace(histograms, shared_events=pairs)
        assert one_fit(shared, "combined").precision().total > 0
        folder = extended("Regions: [{Name: all, RegionPath: resolved/patterns}]")
        with pytest.raises(ConfigError, match="and all share events"):
            one_fit(shared, "own", configurations=folder)

    def test_that_is_seen_without_any_event(self, histograms, extended):
        """As `vcb check` must, and any fit of slices that have `channels`."""
        layouts = {name: channel.layout for name, channel in histograms.channels.items()}
        for path in ("resolved/patterns", "boosted/candidates"):
            files = read_fit_files(extended(REGION % path))
            with pytest.raises(ConfigError, match="and more share events"):
                check_fit_files(files, layouts, (), ())

    def test_channels_of_different_slices_must_show_that_they_are_apart(self, one_fit, extended):
        def sliced(channel, region, name):
            stored = channel.entries[f"{region}/slices/"]
            names = category_axis("slice", [f"{one}/{name}" for one in stored.axes["slice"]])
            channel.entries[f"{region}/slices/"] = filled(
                [names, *stored.axes[1:]], stored.values()
            )
            return channel

        regions = {"all": Region({"x": Observable(None, (0, 1))}, weighted=False)}
        channels = {
            "boosted": sliced(synthetic.boosted(3000), "candidates", "boosted"),
            "resolved": sliced(synthetic.channel(regions, synthetic.RESOLVED, 500), "all", "wide"),
        }
        with pytest.raises(ConfigError, match="filled from different slices"):
            one_fit(
                AnalysisHistograms(channels),
                "own",
                configurations=extended(REGION % "resolved/all"),
            )

    def test_two_exclusive_entries_keep_their_events(self, histograms, one_fit, extended):
        entry = (
            "\n- {{Name: {}, RegionPath: resolved/patterns, Filter: score {} 0.6, Exclusive: d_bc}}"
        )
        folder = extended("Regions:" + entry.format("low", "<") + entry.format("high", ">"))
        fit = one_fit(histograms, "own", configurations=folder, weighting={"enabled": False})
        assert fit.prediction.asimov[-2:].sum() == pytest.approx(0.9 * 35470 * 140, rel=0.03)
        assert list(fit.prediction.regions)[-2:] == ["low", "high"]


REGION = "Regions: [{Name: more, RegionPath: %s}]"


@pytest.mark.parametrize(
    ("text", "general", "message"),
    [
        (
            f"Systematics: [{{Name: a, Regions: boosted_sr, {RATE}}}]",
            "",
            "no 'boosted_sr' in Regions",
        ),
        (f"Systematics: [{{Name: a, Samples: topbc, {RATE}}}]", "", "no 'topbc' in Samples"),
        (f"Systematics: [{{Name: a, Filter: top == 2, {RATE}}}]", "", "'top' is not one of"),
        (f"Systematics: [{{Name: a, Filter: sample == 'wjet', {RATE}}}]", "", "never 'wjet'"),
        (f"Systematics: [{{Name: theory, {RATE}}}]", "", "already have a variation theory"),
        ("Systematics: [{Name: theroy, Type: NormPlusShape}]", "", "have no variation theroy"),
        ("Systematics: [{Name: a}]", "", "Up: "),
        ("Samples: [{Name: all}, {Name: late, Filter: category == 'topbc'}]", "", "never 'topbc'"),
        ("Samples: [{Name: data, Filter: tops == 1}]", "", "kept for the observed"),
        ("Samples: [{Name: a, SamplePath: wjets}]", "", "no sample with `role: search`"),
        ("NormFactors: [{Name: a, Nominal: one}]", "", "NormFactors.0.Nominal"),
        ("NormFactors: [{Name: theory}]", "", "both a NormFactor and a systematic"),
        ("NormFactors: [{Name: mu, Samples: signal, Nominal: 0}]", "", "positive Nominal"),
        ("NormFactor: []", "", "did you mean 'normfactors'"),
        (REGION % "bosted/candidates", "", "no 'bosted'"),
        (REGION % "boosted/candidate", "", "no region 'candidate'"),
        (REGION % "resolved/patterns, Variable: scor", "", "not 'scor'"),
        (REGION % "resolved/patterns, Filter: tags == 'bbx'", "", "never 'bbx'"),
        (REGION % "resolved/patterns, Variable: score, Binning: [0, 0.5]", "", "not a bin edge"),
        (REGION % "resolved/patterns, Exclusive: score", "", "needs an Overlap axis"),
        ("Samples: [{Name: Signal, Filter: tops == 2}]", "", "differ only in letter case"),
        ("Samples: [{Name: Data, Filter: tops == 1}]", "", "kept for the observed"),
        ("Samples: [{Name: a_unitarity, Filter: tops == 1}]", "", "with that ending"),
        (f"Systematics: [{{Name: Theory, {RATE}}}]", "", "differ only in letter case"),
        (f"Systematics: [{{Name: mc_stat_1, {RATE}}}]", "", "makes parameters of that name"),
        (f"Systematics: [{{Name: ttb_shape_2, {RATE}}}]", "", "makes parameters of that name"),
        (f"Systematics: [{{Name: a, CorrelationLength: 1, {RATE}}}]", "", "needs `Type: Free"),
        ("", "POI: nu", "its POI among the NormFactors"),
        ("", "Fixed: [{Name: lambda_cb, Value: 1}]", "no 'lambda_cb'"),
        ("", "Fixed: [{Name: ftag_*, Value: 0}]", "Fixed.0.Name"),
        ("", "Fixed: [{Name: theory, Value: 7}]", "between -5 and 5"),
        ("", "Fixed: [{Name: mu, Value: 1}]", "cannot be held"),
    ],
)
def test_mistakes_are_refused(histograms, quick, extended, text, general, message):
    with pytest.raises(ConfigError, match=f"own.*{re.escape(message)}"):
        quick(histograms, configurations=extended(text, general))


def test_a_pin_or_a_hold_that_reaches_nothing_is_reported(histograms, quick, extended):
    with pytest.raises(ConfigError, match="resolved_score: no fit file has it"):
        quick(histograms, configurations=extended(), thresholds={"resolved_score": 0.9})
    folder = extended(general="Fixed: [{Name: closure_typo, Value: 0}]")
    assert any("closure_typo" in one for one in quick(histograms, configurations=folder).warnings)


@pytest.mark.parametrize(
    ("signal", "message"),
    [("scaled_c", "two pairs make a_scaled_scaled_c"), ("c_modified", "cannot tell a_scaled_c")],
)
def test_names_that_cabinetry_would_confuse_are_refused(
    histograms, one_fit, fit_files, signal, message
):
    text = """
    General: {Measurement: own}
    Regions:
      - {Name: a, RegionPath: resolved/patterns, Filter: score < 0.6}
      - {Name: a_scaled, RegionPath: resolved/patterns, Filter: score > 0.6}
    Samples: [{Name: b_c, Filter: is_wcb}, {Name: c}]
    NormFactors: [{Name: mu, Samples: b_c}]
    """
    with pytest.raises(ConfigError, match=message):
        one_fit(histograms, "own", configurations=fit_files(own=text.replace("b_c", signal)))


def test_an_included_file_gives_its_poi_but_cannot_include_itself(fit_files):
    base = "General: {POI: nu}\nNormFactors: [{Name: mu}, {Name: nu}]"
    own = "Include: base.yml\nGeneral: {Measurement: own}\n" + REGION % "a/b"
    assert read_fit_files(fit_files(base=base, own=own))["own"].General.POI == "nu"
    with pytest.raises(ConfigError, match="includes itself"):
        read_fit_files(fit_files(base="Include: own.yml", own=own))


def test_a_bom_crlf_and_other_letter_case_give_the_same_fits(fit_files):
    texts = {}
    for path in Path(bundled("fits")).glob("*.yml"):
        text = re.sub(r"\b([A-Z][A-Za-z]+):", lambda key: key[0].upper(), path.read_text())
        texts[path.stem] = "\ufeff" + text.replace(": measurement", ": Measurement").replace(
            "\n", "\r\n"
        )
    assert "REGIONPATH" in texts["boosted"]
    assert read_fit_files(fit_files(**texts)) == read_fit_files(None)


def test_a_restated_process_keeps_its_place(histograms, one_fit, extended):
    folder = extended("Samples: [{Name: hadronic_w, Label: Others, Filter: has_hadronic_w}]")
    own, shipped = one_fit(histograms, "own", configurations=folder), one_fit(histograms, "boosted")
    assert own.precision().total == shipped.precision().total


@pytest.mark.parametrize(
    "samples",
    [
        "{Name: tops, Filter: tops == 2}",
        "{Name: signal, Filter: is_wcb and extra_flavour == 0}",
    ],
)
def test_signal_events_in_a_background_are_refused(one_fit, extended, samples):
    more = replace(synthetic.RESOLVED[0], extra_flavour=5)
    channel = synthetic.resolved(1000, processes=(*synthetic.RESOLVED, more))
    folder = extended(f"Samples: [{samples}]", base="resolved")
    with pytest.raises(ConfigError, match=r"the background \w+ takes signal events of ttbar_cb"):
        one_fit(AnalysisHistograms({"resolved": channel}), "own", configurations=folder)


def test_an_analysis_file_and_fit_file_with_a_shape_fit_still_run(histograms, quick, fit_files):
    texts = {path.stem: path.read_text() for path in Path(bundled("fits")).glob("*.yml")}
    texts["boosted"] += "    Slices: [boosted_slice_2]\n"
    texts["model"] = texts["model"].replace("boosted_medium}", "[boosted_medium, boosted_slice_2]}")
    results = quick(histograms, configurations=fit_files(**texts), Shape={"max_score_bins": 4})
    assert (results.precision, results.shape_precision) == (quick(histograms).precision, {})
