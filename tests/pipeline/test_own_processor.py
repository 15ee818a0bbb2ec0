from pathlib import Path

import awkward as ak
import pytest
import uproot

from vcb_coffea.errors import ConfigError

EXAMPLE = Path(__file__).parents[2] / "examples/high_pt.py"


def test_the_example_adds_a_channel_on_a_cluster(baseline, fill, tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 60
    out = baseline.copy_of_output(tmp_path / "out")
    analysis = baseline.analysis(processors={"high_pt": f"{EXAMPLE}:HighPtProcessor"})
    channels = fill(analysis, out, workers=1).channels
    assert set(channels) == {"boosted", "resolved", "high_pt"}

    events = ak.from_parquet(str(out / "tagged/ttbar.*/*.parquet"))
    passing = ak.fill_none(events.w_candidate.pt > 300, False) & ~events.is_wcb
    expected = ak.sum(passing) / 100 * 27_000
    assert channels["high_pt"]["mass"]["ttbar", sum].value == pytest.approx(expected)
    assert expected > 0
    with uproot.open(out / "histograms.root") as file:
        assert file["high_pt/mass"].values().sum() == channels["high_pt"]["mass"].values().sum()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("w_candidate.pt", "w_candidate.p_t", r"own\.py, line 19: AttributeError: .*p_t"),
        ("import hist", "import hist as", r"own\.py: SyntaxError: .*line 4"),
        ('channel = "boosted"', "other = 1", "set `channel`"),
        ("(ChannelProcessor)", "", "defines 0 subclasses"),
        ('{"mass": mass}', '{"mass": 1}', r"must return a dict of hist\.Hist"),
    ],
)
def test_mistakes_are_named(baseline, fill, tmp_path, old, new, message):
    (tmp_path / "own.py").write_text(EXAMPLE.read_text().replace(old, new))
    processors = {"own": str(tmp_path / "own.py"), "boosted": None, "resolved": None}
    with pytest.raises(ConfigError, match=message):
        fill(baseline.analysis(processors=processors), baseline.copy_of_output(tmp_path / "out"))
