import awkward as ak
import pytest
import uproot

OWN = """\
import awkward as ak
import hist

from vcb_coffea import ChannelProcessor, Observable, Region


class HighPt(ChannelProcessor):
    topology = "boosted"

    def preselect(self, events, cuts):
        cuts.add("mass_window", ~ak.is_none(events.w_candidate))
        cuts.add("high_pt", ak.fill_none(events.w_candidate.pt > 300, False))

    def regions(self):
        return {"all": Region({"jets": Observable(lambda e: ak.num(e.jets), [0, 3, 99])})}

    def process(self, events):
        selected = self.selected(events)
        mass = hist.Hist.new.StrCat([], name="dataset", growth=True).Reg(5, 60, 110).Weight()
        msd = ak.drop_none(selected.w_candidate.msd)
        mass.fill(self.dataset(events).sample, msd, weight=selected.weight_per_fb)
        return super().process(events) | {"mass": mass}
"""


@pytest.fixture
def with_own(baseline, tmp_path):
    def analysis(source, suffix=""):
        (tmp_path / "own.py").write_text(source)
        own = {"own": f"{tmp_path}/own.py{suffix}", "boosted": None, "resolved": None}
        return baseline.on_kept_events(processors=own)

    return analysis


def test_a_channel_of_ones_own_runs_on_a_cluster(baseline, with_own, fill, tmp_path):
    analysis = with_own(OWN, ":HighPt").changed(processors={"boosted": "shipped"})
    channels = fill(analysis, tmp_path / "out", workers=1).channels
    assert set(channels) == {"boosted", "own"}

    events = ak.from_parquet(baseline.kept["ttbar"])
    passing = ak.fill_none(events.w_candidate.pt > 300, False) & ~events.is_wcb
    expected = ak.sum(passing) / 100 * 27_000
    assert expected > 0
    assert channels["own"]["mass"]["ttbar", sum].value == pytest.approx(expected)
    direct = channels["own"]["direct"][{"dataset": "ttbar", "variation": "nominal"}]
    assert direct.sum().value == pytest.approx(expected)
    with uproot.open(tmp_path / "out/histograms.root") as file:
        assert file["own/mass"].values().sum() == channels["own"]["mass"].values().sum()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("w_candidate.pt", "w_candidate.p_t", r"own\.py, line 12: AttributeError: .*p_t"),
        ("import hist", "import hist as", r"own\.py: SyntaxError: .*line 2"),
        ('topology = "boosted"', "other = 1", "set `topology`"),
        ("(ChannelProcessor)", "", "defines 0 subclasses"),
        ('{"mass": mass}', '{"mass": 1}', r"must return a dict of hist\.Hist"),
        ("ak.num(e.jets)", "ak.sum(e.jets.prob_b, axis=1)", "Efficiency weighting replaces"),
        ("def process(", "def postprocess(self, total): 1 / 0\n    def process(", "line 17: Zero"),
    ],
)
def test_mistakes_are_named(with_own, refused, old, new, message):
    refused(with_own(OWN.replace(old, new)), message)
