"""Channels on the open event: what they can ask for, and what they are told when they cannot."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from channel_helpers import setup_for
from coffea.nanoevents import BaseSchema
from coffea.processor import IterativeExecutor, Runner
from nanoaod_files import random_branches, write

import vcb_coffea as vcb
from vcb_coffea.channels.variations import Variations
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.store import from_parquet, to_parquet
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.sources.detect import probe, tag_chunk
from vcb_coffea.tagging.inference import Backend

pytestmark = pytest.mark.filterwarnings("ignore:Skipping .* NanoEvents")
SAMPLES = {"ttbar": {"files": "unused.root"}}
JES = {"jes": {"shift": "jet_scale", "size": 0.1}}


@pytest.fixture(scope="module")
def nano(tmp_path_factory):
    identification = ("Muon_tightId", "Electron_cutBased")
    branches = {name: v for name, v in random_branches(400).items() if name not in identification}
    return probe(str(write(tmp_path_factory.mktemp("nano") / "nano.root", branches)))


def channel(cut, where=None, values=lambda events: events.lepton.pt):
    class Own(vcb.ChannelProcessor):
        topology = "resolved"

        def preselect(self, events, cuts):
            cuts.add("own", cut(events))

        def regions(self):
            return {"all": vcb.Region({"x": vcb.Observable(values, [0, 30, 7000])}, where)}

    return Own


def four_jets(events):
    return ak.num(events.jets) >= 4


@pytest.fixture
def prepared(nano):
    """A processor, and events tagged with the same settings."""

    def prepare(processor, systematics=None, **settings):
        recipe = TagRecipe.of(vcb.Analysis.parse({"samples": SAMPLES, **settings}, "test"))
        job, (whole,) = recipe.job(nano.kind, Backend()), nano.chunks(0, nano.entries)
        chunk = tag_chunk(job, nano.kind, whole, recipe.written(nano.kind))
        changes = settings | {"systematics": systematics or {}}
        return processor(setup_for(chunk, changes=changes, scale=1), "own"), chunk

    return prepare


def fill(processor, chunk):
    return vcb.run_processor(processor, as_dataset(chunk, "ttbar"))


def e_mu(events):
    leptons = events.leptons
    is_pair = (ak.sum(leptons.flavour, axis=1) == 24) & (ak.sum(leptons.charge, axis=1) == 0)
    return is_pair & four_jets(events)


NO_ISOLATION = {"muon": {"max_isolation": None}, "electron": {"max_isolation": None}}
NEEDS = [
    (
        lambda e: (e.n_leptons == 2) & four_jets(e),
        None,
        {"n_leptons": [1, 2]},
        r"Set that to \[1, 2",
    ),
    (lambda e: (e.n_leptons >= 1) & four_jets(e), None, {"n_leptons": [1, 2]}, "n_leptons"),
    (e_mu, None, {"n_leptons": [1, 2]}, "n_leptons"),
    (four_jets, lambda e: ak.num(e.leptons) == 2, {"n_leptons": [1, 2]}, "n_leptons"),
    (lambda e: (e.n_leptons == 0) & four_jets(e), None, {"n_leptons": [0, 1]}, r"to \[0, 1\]"),
    (lambda e: ak.num(e.jets) == 2, None, {"resolved_min_jets": 2}, "resolved_min_jets = 4. Set"),
    (lambda e: e.lepton.isolation > 0.15, None, NO_ISOLATION, "max_isolation = 0.1. Set"),
]


@pytest.mark.parametrize(("cut", "where", "selection", "message"), NEEDS)
def test_a_channel_runs_or_names_the_skim_that_it_needs(prepared, cut, where, selection, message):
    own = channel(cut, where, lambda events: events.met.pt)
    with pytest.raises(ConfigError, match=f"processors.own: .*{message}"):
        fill(*prepared(own))

    processor, chunk = prepared(own, JES, selection=selection)
    events, filled = chunk.without_margins().events, fill(processor, chunk)
    expected = events[cut(events) & (where(events) if where else True)]
    yields = filled["direct"].project("variation")
    assert yields["nominal"].value == pytest.approx(ak.sum(expected.weight))
    assert len(expected) > 3
    # The variance counts every event, whatever the sign of its weight.
    assert yields["jes_up"].variance != yields["jes_down"].variance
    steps = filled["cutflow"].project("step").values()
    assert steps[0] == chunk.totals.sum_weights
    assert ("trigger" in filled["cutflow"].axes["step"]) == (selection != {"n_leptons": [0, 1]})


def test_a_channel_may_leave_leptons_and_jets_to_the_skim(prepared):
    processor, chunk = prepared(channel(lambda events: events.lepton.flavour == 11))
    events = chunk.without_margins().events
    found = fill(processor, chunk)["direct"][{"variation": "nominal"}].sum().value
    assert found == ak.sum(events.weight[events.lepton.flavour == 11]) > 0


def test_kept_branches_reach_cuts_shifts_and_weights(prepared):
    def cut(events):
        return (ak.sum(events.jets.jetId >= 2, axis=1) >= 4) & (events.lepton.sip3d < 4)

    pile_up = {"variable": "PV_npvsGood", "boundaries": 30, "up": [0.9, 1.2]}
    keep = ["PV_npvsGood", "Jet_jetId", "Muon_sip3d", "Electron_sip3d"]
    own = channel(cut, values=lambda events: events.PV_npvsGood)
    processor, chunk = prepared(own, JES | {"pile_up": pile_up}, keep=keep)
    found = fill(processor, chunk)["direct"].project("variation", "x")

    def expected(jet_scale):
        events = chunk.events
        jets = events.jets[events.jets.pt * np.float32(jet_scale) >= 25]
        events = events[cut(ak.with_field(events, jets, "jets"))]
        return np.histogram(events.PV_npvsGood, [0, 30, 99], weights=events.weight)[0]

    assert found["nominal", :].values().tolist() == expected(1).tolist()
    assert found["jes_up", :].values().tolist() == expected(1.1).tolist() != expected(1).tolist()
    np.testing.assert_allclose(found["pile_up_up", :].values(), expected(1) * [0.9, 1.2])
    with pytest.raises(ConfigError, match="'PV_npvsGood' is not under `keep`"):
        prepared(own, {"pile_up": pile_up})


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (lambda e: e.PV_npvsGood, {}, "'PV_npvsGood': .*name it under `keep`"),
        (lambda e: e.met.pt, {"nanoaod": {"met": None}}, "lack missing pT .*nanoaod.met"),
        (lambda e: e.top_pt, {}, "lack the generator's particles"),
        (lambda e: ak.num(e.large_jets), {}, "lack large-R jets"),
    ],
)
def test_what_the_files_lack_is_an_error_only_once_it_is_read(prepared, values, settings, message):
    assert fill(*prepared(channel(four_jets), JES, **settings))["direct"].values().any()
    with pytest.raises(AttributeError, match=message):
        fill(*prepared(channel(four_jets, values=values), **settings))


def test_nor_can_a_systematic_ask_for_it(prepared):
    with pytest.raises(InputError, match=r"systematics.ttb: needs the generator's particles"):
        prepared(channel(four_jets), {"ttb": {"up": 1.3, "truth": "extra_flavour == 5"}})
    processor, chunk = prepared(channel(four_jets))
    with_defaults = processor.analysis.model_copy(update={"systematics": {}})
    caveats = Variations.plan(with_defaults, {"ttbar": chunk.contents}).caveats
    assert any("top_pt does not vary ttbar" in caveat for caveat in caveats)


def test_events_of_an_earlier_release_say_why_they_have_no_flavour():
    path = vcb.demo_analysis().samples["tw_cb"].parts["resolved"].files[0]
    with open(path, "rb") as file:
        chunk = from_parquet(file.read(), path)
    processor = channel(lambda events: events.lepton.flavour == 11)(setup_for(chunk), "own")
    with pytest.raises(AttributeError, match=r"tagged by release 0\.2\.0"):
        fill(processor, chunk)


@pytest.fixture
def under_runner(prepared, tmp_path, monkeypatch):
    def run(own, wrap=lambda processor: processor):
        monkeypatch.setattr("vcb_coffea.events.store._ROWS_IN_A_GROUP", 25)
        processor, chunk = prepared(own, JES, keep="PV_npvsGood")
        (tmp_path / "events.parquet").write_bytes(to_parquet(chunk))
        executor = IterativeExecutor(status=False)
        runner = Runner(executor, schema=BaseSchema, chunksize=40, format="parquet")
        fileset = {"ttbar": [str(tmp_path / "events.parquet")]}
        return runner(fileset, wrap(processor), treename="Events"), processor, chunk

    return run


def test_under_the_runner_an_own_process_gets_tagged_events(under_runner):
    class Own(channel(four_jets)):
        def process(self, events):
            assert events.metadata["dataset"] == "ttbar"
            return super().process(events[events.met.pt > 40])

    found, processor, chunk = under_runner(Own)
    expected = fill(processor, chunk)
    for name in ("direct", "cutflow"):
        np.testing.assert_allclose(found[name].values(), expected[name].values())
    events = chunk.without_margins().events
    nominal = found["direct"][{"variation": "nominal"}].sum().value
    assert nominal == ak.sum(events.weight[events.met.pt > 40]) > 0


def test_under_the_runner_cuts_and_weights_set_on_nanoevents_hold(under_runner):
    def cutting(processor):
        def process(events):
            events = events[events.PV_npvsGood > 30][::-1]
            return processor.process(ak.with_field(events, 2 * events.weight, "weight"))

        return process

    found, processor, chunk = under_runner(channel(four_jets), cutting)
    events = chunk.without_margins().events
    nominal = processor.postprocess(found)["direct"][{"variation": "nominal"}].sum().value
    assert nominal == 2 * ak.sum(events.weight[events.PV_npvsGood > 30]) > 0


def test_margins_follow_events_that_are_unchanged(prepared, nano):
    processor, chunk = prepared(channel(four_jets), JES)
    events, expected = vcb.open_events(nano.url, dataset="ttbar"), fill(processor, chunk)["direct"]
    for same in (events[:], events[events.n_leptons > 0], ak.copy(events)):
        assert vcb.run_processor(processor, same)["direct"] == expected
    for changed in (events[1:], ak.with_field(events, 2 * events.weight, "weight")):
        with pytest.raises(InputError, match="margins=True"):
            vcb.run_processor(processor, changed)


@pytest.mark.parametrize("name", ["cutflow", "ALL", "m/j", "x" * 61])
def test_a_control_plots_name_must_suit_files_and_histograms(prepared, name):
    class Own(channel(four_jets)):
        def controls(self):
            return {name: vcb.Observable(lambda events: events.met.pt, [0, 50])}

    with pytest.raises(ConfigError, match=r"processors\.own: .*name"):
        fill(*prepared(Own))


def test_without_flavours_there_is_no_flavour_tagging_uncertainty(prepared):
    processor, chunk = prepared(channel(four_jets))
    lacks = (*chunk.contents.lacks, "jet_flavours")
    chunk = replace(chunk, contents=chunk.contents.model_copy(update={"lacks": lacks}))
    processor = type(processor)(setup_for(chunk), "own")
    yields = fill(processor, chunk)["direct"].project("variation", "x").values()
    np.testing.assert_allclose(yields, yields[[0] * len(yields)])
    assert not processor.variations.knows_flavours
