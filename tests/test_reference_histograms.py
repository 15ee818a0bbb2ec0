"""The bundled histograms take core-days to fill, so tests must say when they are out of date."""

from pathlib import Path

import pytest
from analyses import DATA, assert_same_histograms
from ruamel.yaml import YAML

import vcb_coffea as vcb
from vcb_coffea.config.base import flattened
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.run import declare

REFERENCE = Path(__file__).parents[1] / "reference"
OLD = DATA / "release_0_2_0"
CHANNELS = ("boosted", "resolved")


@pytest.fixture(scope="module")
def stored():
    return vcb.AnalysisHistograms.load(REFERENCE / "histograms.zip")


@pytest.fixture(scope="module")
def reference():
    return vcb.Analysis.load(REFERENCE / "analysis.yml")


def test_they_were_filled_by_the_processors_of_release_0_2_0(stored):
    for name in CHANNELS:
        source = (OLD / f"processors/{name}.py").read_text()
        # As that release made a processor's key.
        assert stored.provenance["processors"][name]["digest"] == digest(
            source, None, digest([]), []
        )


def test_todays_processors_fill_the_same_histograms_as_those(reference, tmp_path):
    def tagged(name):
        return str(next(OLD.glob(f"out/tagged/{name}.*/*")))

    small = {"classifier": {"folds": 2, "assignment": {"width": 4, "epochs": 1}}}
    samples = vcb.Analysis.load(OLD / "analysis.yml").model_dump()["samples"]
    del samples["data"]
    samples = {name: sample | {"files": tagged(name)} for name, sample in samples.items()}
    today = vcb.Analysis.parse(reference.model_dump() | {"samples": samples}, "reference").changed(
        **dict.fromkeys(CHANNELS, small),
        fit={"measurement": {"enabled": False}, "weighting": {"enabled": False}},
    )
    then = today.changed(processors={name: f"{OLD}/processors/{name}.py" for name in CHANNELS})
    options = vcb.RunOptions(workers=0)
    assert_same_histograms(
        vcb.fill_analysis(today, tmp_path / "today", options),
        vcb.fill_analysis(then, tmp_path / "then", options),
    )


def test_the_default_cuts_are_those_that_they_were_filled_with(reference):
    then, now = YAML(typ="safe").load(OLD / "out/analysis.resolved.yml"), reference.model_dump()
    now, then = (
        flattened({section: tree[section] for section in ("selection", "tag_regions", *CHANNELS)})
        for tree in (now, then)
    )
    # The fixture's own settings.
    changed = ("edges", "classifier", "min_tags")
    cuts = [key for key in then if not any(word in key for word in changed)]
    assert {key: now[key] for key in cuts} == {key: then[key] for key in cuts}
    assert "selection.jet.min_pt" in cuts
    assert reference.resolved.min_tags == 3


def test_they_have_todays_bins_and_variations(stored, reference):
    for name, now in declare(reference).layouts().items():
        then = stored.channels[name].layout
        assert {n: r.axes for n, r in now.regions.items()} == {
            n: r.axes for n, r in then.regions.items()
        }
        assert set(now.variations) <= set(then.variations)


@pytest.mark.parametrize(
    "changes",
    [
        {"selection": {"jet": {"min_pt": 30}}},
        {"models": {"sophon": "published"}},
        {"processors": {"boosted": None}},
    ],
)
def test_only_their_fits_can_be_changed(changes, tmp_path):
    with pytest.raises(ConfigError, match="only the fits can be changed"):
        vcb.fit_reference(tmp_path, changes)
