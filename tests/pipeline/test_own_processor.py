import awkward as ak
import pytest
import uproot

from vcb_coffea.pipeline.processors import read_processor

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
RELEASE_0_1_0 = """\
from vcb_coffea.channels.processor import ChannelProcessor, Histograms


class BoostedProcessor(ChannelProcessor):
    channel = "boosted"

    def process(self, events) -> Histograms:
        return self.before_tagging(self.prepare(events))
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


@pytest.mark.parametrize(
    "first_line", ["", "from vcb_coffea.channels.classifier_inputs import jets_outside_candidate\n"]
)
def test_a_processor_of_release_0_1_0_is_sent_to_the_changelog(with_own, refused, first_line):
    refused(with_own(first_line + RELEASE_0_1_0), "Upgrading from 0.1.0' in CHANGELOG.md")


def test_its_key_follows_the_users_own_modules_that_it_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own.py").write_text("from my_cuts import MIN_PT\n" + OWN)
    (tmp_path / "my_cuts.py").write_text("import my_units\nMIN_PT = 300 * my_units.GEV")
    keys = []
    for text in ("GEV = 1", "GEV = 1", "GEV = 1000"):
        (tmp_path / "my_units.py").write_text(text)
        keys.append(read_processor(str(tmp_path / "own.py")).key)
    assert keys[0] == keys[1] != keys[2]
