"""What release 0.1.0 stored gives the numbers that it gave."""

import numpy as np
import pytest
from analyses import COMPACT, DATA

import vcb_coffea as vcb
from vcb_coffea.resources import bundled

OLD = DATA / "release_0_1_0"


@pytest.fixture(scope="module")
def analysis():
    loaded = vcb.Analysis.load(OLD / "analysis.yml")
    return loaded.changed(
        models={role: str(bundled("models") / f"compact_0_1_{role}") for role in COMPACT},
        samples={name: {"files": f"{OLD}/tagged/{name}.parquet"} for name in loaded.samples},
        boosted={"classifier": {"model": f"{OLD}/classifiers/boosted"}},
        resolved={"classifier": {"model": f"{OLD}/classifiers/resolved"}},
    )


@pytest.fixture(scope="module")
def histograms(analysis, tmp_path_factory):
    return vcb.fill_analysis(analysis, tmp_path_factory.mktemp("out"), vcb.RunOptions(workers=0))


@pytest.mark.parametrize("name", ["direct", "cutflow"])
@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_the_yields_are_unchanged(histograms, channel, name):
    then = vcb.AnalysisHistograms.load(OLD / "histograms.zip").channels[channel][name]
    now = histograms.channels[channel][name]
    if name == "direct":
        then, now = then[{"split": sum}], now[{"split": sum}]
        assert {"ftag_b_B1_up", "wjets_rate_up", "ht_shape_down"} <= set(then.axes["variation"])
    assert now.axes.name == then.axes.name
    places = [
        [list(new).index(one) for one in old] for old, new in zip(then.axes, now.axes, strict=True)
    ]
    assert now.values()[np.ix_(*places)] == pytest.approx(then.values(), rel=1e-6, abs=1e-9)
    assert now.variances()[np.ix_(*places)] == pytest.approx(then.variances(), rel=1e-6, abs=1e-9)


def test_events_of_the_earlier_compact_taggers_say_where_those_are(analysis, refused):
    refused(analysis.changed(models=COMPACT), r"Those weights are in \S*compact_0_1_sophon")
