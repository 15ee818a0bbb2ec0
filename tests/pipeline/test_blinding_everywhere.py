"""An analysis's mask fails closed, is the same through every door, and survives subtraction."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import DATA, QUICK, write_yaml
from coffea.nanoevents import BaseSchema, DelphesSchema
from coffea.processor import IterativeExecutor, Runner, accumulate
from synthetic_events import THRESHOLDS, random_chunk

import vcb_coffea as vcb
from vcb_coffea.config.systematics import DEFAULT_SYSTEMATICS
from vcb_coffea.errors import InputError
from vcb_coffea.events.store import to_parquet

HERE = vcb.RunOptions(workers=0)
PROCESSORS = """\
import awkward as ak
import hist
import numpy as np

from vcb_coffea import ChannelProcessor, DBc, Observable, Overlap, Region

EDGES = np.linspace(0, 1, 21)
MET = Observable(lambda events: events.met.pt, [0, 30, 60, 100, 200])


class Large(ChannelProcessor):
    topology = "boosted"

    def preselect(self, events, cuts):
        cuts.add("mass_window", ~ak.is_none(events.w_candidate))

    def regions(self):
        return {"candidates": Region({"d_bc": DBc(EDGES)})}

    def controls(self):
        return {"met": MET}

    def process(self, events):
        histograms = super().process(events)
        own = hist.Hist.new.StrCat([], name="dataset", growth=True).Reg(4, 0, 1).Double()
        own.fill(self.dataset(events).sample, ak.drop_none(self.selected(events).w_candidate.d_bc))
        return histograms | {"own": own}


class Quiet(Large):
    def postprocess(self, accumulator):
        pass


class Small(ChannelProcessor):
    topology = "resolved"

    def preselect(self, events, cuts):
        cuts.add("jets", (events.n_leptons == 1) & (ak.num(events.jets) >= 4))

    def regions(self):
        return {"all": Region({"d_bc": Overlap(), "met": MET})}


class Whole(Small):
    def regions(self):
        return {"all": Region(where=lambda events: ~ak.is_none(events.w_candidate))}


class Part(Large):
    def preselect(self, events, cuts):
        super().preselect(events, cuts)
        cuts.add("jets", (events.n_leptons == 1) & (ak.num(events.jets) >= 4))

    def regions(self):
        return {"candidates": Region({"d_bc": DBc([0, 0.2, 0.4, 0.8, 1])})}

    def controls(self):
        return {}
"""
FIT = {
    "General": {"Measurement": "own", "POI": "mu"},
    "Samples": [{"Name": "signal", "Filter": "is_wcb"}, {"Name": "rest"}],
    "NormFactors": [{"Name": "mu", "Samples": "signal"}],
}


def made_up(size, seed, is_signal, has_large_jets=True):
    """Signal has D_bc near 1, and background mostly near 0."""
    chunk, random = (
        random_chunk(size, seed, wcb_share=float(is_signal)),
        np.random.default_rng(seed),
    )
    events = chunk.events
    d_bc = random.beta(*((12, 1) if is_signal else (0.7, 1.8)), size).astype(np.float32)
    for collection in ("large_jets", "w_candidate"):
        own = ak.broadcast_arrays(d_bc, events[collection].d_bc)[0]
        events = ak.with_field(events, own, (collection, "d_bc"))
    if not has_large_jets:
        events = ak.with_field(events, events.large_jets[:, :0], "large_jets")
        events = ak.with_field(events, np.zeros(size, bool), "has_fatjet")
        nowhere = ak.mask(events.w_candidate, np.zeros(size, bool))
        events = ak.with_field(events, nowhere, "w_candidate")
        chunk = replace(chunk, channels=("resolved",))
    return replace(chunk, events=events)


class Study:
    def __init__(self, folder, **options):
        self.folder = folder
        (folder / "own.py").write_text(PROCESSORS)
        sizes = {"ttbar": 12_000, "ttbar_cb": 2000, "data": 3000, "other_cb": 2000, "few": 12}
        sizes |= {"ttbar_again": 12_000}
        self.files = {name: str(folder / f"{name}.parquet") for name in sizes}
        for seed, (name, size) in enumerate(sizes.items()):
            is_signal = name.endswith(("cb", "few"))
            Path(self.files[name]).write_bytes(
                to_parquet(made_up(size, seed, is_signal, **options))
            )

    def analysis(self, processors, variable="d_bc", **samples):
        first = next(iter(processors))
        region = "candidates" if variable == "d_bc" else "all"
        entry = {"Name": "bins", "RegionPath": f"{first}/{region}", "Variable": variable}
        fits = self.folder / f"fits_{first}"
        write_yaml(fits / "own.yml", FIT | {"Regions": [entry]})
        signal = {"role": "signal", "replaces": "ttbar", "cross_section": 0.15}
        samples = {
            "ttbar": {"files": self.files["ttbar"], "cross_section": 100},
            "ttbar_cb": {"files": self.files["ttbar_cb"], **signal},
            "data": {"files": self.files["data"], "role": "data"},
        } | samples
        content = {
            "samples": {name: sample for name, sample in samples.items() if sample},
            "processors": dict.fromkeys(("boosted", "resolved"))
            | {name: f"{self.folder}/own.py:{own}" for name, own in processors.items()},
            "tag_regions": {"thresholds": THRESHOLDS.model_dump()},
            "systematics": dict.fromkeys(DEFAULT_SYSTEMATICS),
            "fit": {
                "configurations": str(fits),
                "luminosities": [140],
                "toys": {"count": 0},
                "observed": {"luminosity": 0.03},
                "weighting": {"enabled": False},
            },
        }
        return vcb.Analysis.parse(content, "test")

    def events(self, analysis, name):
        return vcb.open_events(self.files[name], analysis=analysis, dataset=name)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def standard(study):
    analysis, out = study.analysis({"large": "Large", "quiet": "Quiet"}), study.folder / "out"
    return vcb.fill_analysis(analysis, out, HERE), vcb.prepare_analysis(analysis, out, HERE)


def test_a_fit_of_another_quantity_shows_no_data_while_blind(study, standard, tmp_path):
    analysis = study.analysis({"rate": "Large"})
    entry = {"Name": "bins", "RegionPath": "rate/candidates", "Variable": "d_bc"}
    general = {"Measurement": "own", "Quantity": {"Name": "σ(ttbar)"}}
    factors = [{"Name": "mu", "Samples": "rest"}]
    own = FIT | {"General": general, "Regions": [entry], "NormFactors": factors}
    write_yaml(Path(analysis.fit.configurations) / "own.yml", own)
    found = vcb.fill_analysis(analysis, tmp_path, HERE)
    assert np.nansum(standard[0].channels["large"].observed("candidates")) > 0
    assert np.nansum(found.channels["rate"].observed("candidates")) == 0
    assert any("σ(ttbar)" in caveat for caveat in found.caveats)


def share_of_signal(channel, name, chosen):
    yields = channel[name][{"variation": "nominal"}].values().sum(axis=(0, 2, 3))
    background, signal = yields[:, chosen].sum(axis=1)
    return signal / background


def assert_as_blind(entries, channel):
    assert "data" not in (entries["own"].axes["dataset"] if "own" in entries else ())
    for name in ("candidates/observed/", "met/observed/"):
        np.testing.assert_array_equal(entries[name].values(), channel.entries[name].values())


def test_a_total_less_the_open_bins_is_not_enriched(standard):
    channel = standard[0].channels["large"]
    counts, total = channel["observed"].values(), channel["met/observed"].sum()
    assert 0.7 * total < np.nansum(counts) < total
    assert share_of_signal(channel, "direct", slice(-2, None)) > 0.05
    assert 0.005 < share_of_signal(channel, "direct", np.isnan(counts)) <= 0.01


@pytest.mark.parametrize("sliced", [False, True])
def test_nor_is_the_difference_of_two_channels(study, tmp_path, sliced):
    def slices(one, other, cross_section):
        files = {"boosted": study.files[one], "resolved": study.files[other]}
        own = {
            n: {"files": f, "channels": n, "cross_section": cross_section} for n, f in files.items()
        }
        return {"slices": own}

    apart = {
        "ttbar": slices("ttbar", "ttbar_again", 100),
        "ttbar_cb": slices("ttbar_cb", "other_cb", 0.15) | {"role": "signal", "replaces": "ttbar"},
    }
    analysis = study.analysis({"part": "Part", "whole": "Whole"}, **(apart if sliced else {}))
    channels = vcb.fill_analysis(analysis, tmp_path, HERE).channels
    counts, total = channels["part"]["observed"].values(), channels["whole"]["observed"].sum()
    assert np.isfinite(counts[0])
    assert np.isnan(total) or share_of_signal(channels["part"], "direct", np.isnan(counts)) < 0.01


@pytest.mark.parametrize("names", [["data"], ["ttbar", "data"], ["data", "ttbar_cb", "ttbar"]])
def test_the_mask_does_not_depend_on_what_is_run(study, standard, names):
    histograms, prepared = standard
    events = [study.events(prepared.setup.analysis, name) for name in names]
    found = vcb.run_processor(prepared.processor("large"), *events)
    assert_as_blind(found.entries, histograms.channels["large"])
    by_hand = accumulate(prepared.processor("large").process(own) for own in events)
    assert_as_blind(by_hand, histograms.channels["large"])


@pytest.mark.filterwarnings("ignore:Skipping .* not interpretable by NanoEvents")
@pytest.mark.parametrize("name", ["large", "quiet"])
def test_coffeas_runner_is_as_blind_whatever_postprocess_does(study, standard, name):
    histograms, prepared = standard
    runner = Runner(
        IterativeExecutor(status=False), schema=BaseSchema, format="parquet", chunksize=1000
    )
    fileset = {name: [study.files[name]] for name in ("data", "ttbar_cb")}
    found = runner(fileset, prepared.processor(name), treename="Events")
    assert_as_blind(getattr(found, "entries", found), histograms.channels[name])


def test_lazy_events_are_as_blind(study, standard, tmp_path):
    overlay = Path(sys.prefix) / "with-dask-awkward"
    if not (overlay.is_dir() or find_spec("dask_awkward") or "CI" in os.environ):
        pytest.skip("needs the dask-awkward extra")
    (tmp_path / "analysis.yml").write_text(standard[1].setup.analysis.to_yaml())
    script = f"""
import vcb_coffea as vcb
analysis = vcb.Analysis.load("analysis.yml")
prepared = vcb.prepare_analysis(analysis, "out", vcb.RunOptions(workers=0))
data = vcb.open_events({study.files["data"]!r}, analysis=analysis, dataset="data", lazy=True)
found = vcb.run_processor(prepared.processor("large"), data)
vcb.AnalysisHistograms({{"large": found}}).save("a.zip")
"""
    path = os.pathsep.join([str(overlay), *sys.path])
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, cwd=tmp_path, check=True)
    found = vcb.AnalysisHistograms.load(tmp_path / "a.zip").channels["large"]
    assert_as_blind(found.entries, standard[0].channels["large"])


def test_one_pass_from_delphes_is_as_blind(baseline, tmp_path):
    data = {"role": "data", "files": str(DATA / "wjets.root"), "cross_section": None}
    changes = {"samples": {"wjets": data}, "fit": QUICK["fit"] | {"observed": {"luminosity": 1}}}
    analysis, out = baseline.analysis(**changes), baseline.copy_of_output(tmp_path / "out")
    expected = vcb.fill_analysis(analysis, out, HERE).channels["resolved"]["met/observed"].values()
    processor = vcb.TagThenProcess(vcb.prepare_analysis(analysis, out, HERE).processor("resolved"))
    runner = Runner(IterativeExecutor(status=False), schema=DelphesSchema)
    found = runner({"wjets": [data["files"]]}, processor, treename="Delphes")
    assert np.isfinite(expected).any()
    np.testing.assert_array_equal(found["met/observed"].values(), expected)


def test_another_class_does_not_borrow_the_mask(study, standard):
    prepared = standard[1]

    class Tighter(type(prepared.processor("large"))):
        def preselect(self, events, cuts):
            cuts.add("signal_like", ak.fill_none(events.w_candidate.d_bc > 0.9, False))

    events = [study.events(prepared.setup.analysis, name) for name in ("ttbar", "data")]
    found = vcb.run_processor(Tighter(prepared.setup, "large"), *events)
    assert np.isnan(found["met/observed"].values()).all()


def test_data_do_not_pass_for_simulation(standard):
    chunk = random_chunk(10)
    unknown = chunk.contents.model_copy(update={"is_simulated": False})
    attrs = {"dataset": "ttbar", "contents": unknown}
    with pytest.raises(InputError, match="ttbar is simulated, but these events have no"):
        standard[1].processor("large").dataset(ak.Array(chunk.events, attrs=attrs))


def test_own_histograms_get_data_only_while_unblinded(study, tmp_path):
    analysis, seen = study.analysis({"large": "Large"}), []
    for unblind in (False, True, False):
        channel = vcb.fill_analysis(analysis, tmp_path, replace(HERE, unblind=unblind)).channels[
            "large"
        ]
        with uproot.open(tmp_path / "histograms.root") as file:
            assert file["large/own"].values().sum() == channel["own"].sum()
        seen.append(
            ("data" in channel["own"].axes["dataset"], np.isfinite(channel["observed"].sum()))
        )
    assert seen == [(False, False), (True, True), (False, False)]


@pytest.mark.parametrize("signal", [None, "few"])
def test_without_enough_simulated_signal_all_is_hidden_and_it_is_said(study, tmp_path, signal):
    thin = {
        "files": study.files["few"],
        "role": "signal",
        "replaces": "ttbar",
        "cross_section": 0.1,
    }
    found = vcb.fill_analysis(
        study.analysis({"large": "Large"}, ttbar_cb=signal and thin), tmp_path, HERE
    )
    for name in ("observed", "met/observed"):
        assert np.isnan(found.channels["large"][name].values()).all()
    assert any("large channel shows no data" in caveat for caveat in found.caveats)


def test_a_minor_signal_does_not_vouch_for_a_missing_one(study, tmp_path):
    minor = {"files": study.files["ttbar_cb"], "role": "signal", "replaces": "tw"}
    analysis = study.analysis(
        {"large": "Large"},
        ttbar_cb=None,
        tw={"files": study.files["ttbar_again"], "cross_section": 3},
        tw_cb=minor | {"cross_section": 0.003},
    )
    channel = vcb.fill_analysis(analysis, tmp_path, HERE).channels["large"]
    assert np.isnan(channel["observed"].values()).all()


def test_a_search_signal_that_one_channel_lacks_hides_that_channel_alone(study, tmp_path):
    own = {"files": study.files["other_cb"], "cross_section": 0.01, "channels": "resolved"}
    search = {"role": "search", "slices": {"only": own}}
    analysis = study.analysis({"large": "Large", "small": "Small"}, new=search)
    channels = vcb.fill_analysis(analysis, tmp_path, HERE).channels
    assert np.isnan(channels["large"]["met/observed"].values()).all()
    assert np.isfinite(channels["small"]["observed"].values()).all()


def test_cells_that_no_event_reaches_do_not_hide_the_fits_bins(tmp_path):
    study = Study(tmp_path, has_large_jets=False)
    results = vcb.run_analysis(study.analysis({"small": "Small"}, "met"), tmp_path / "out", HERE)
    (plot,) = (own for own in results.distributions if own.stage == "background_only")
    assert None not in plot.data
    assert sum(plot.data) > 1500
    assert results.background_only[0].goodness_of_fit is not None
