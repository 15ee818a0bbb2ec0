"""NanoAOD as a collaboration has it: skims, described weights, identification and triggers."""

import csv
import json

import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import DATA
from nanoaod_files import random_branches

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError, InputError

EVENTS = 240
EVERYTHING = {"n_leptons": [0, 4], "resolved_min_jets": 1}
NO_ID = {"muon_id": None, "electron_id": None}
SCALES = np.array([1.2, 1.15, 1.1, 1.05, 1.0, 0.95, 0.9, 0.85, 0.8])
HALVED_FIRST = (
    "PS weights (w_var / w_nominal); [0] is ISR=0.5 FSR=1; [1] is ISR=1 FSR=0.5; "
    "[2] is ISR=2 FSR=1; [3] is ISR=1 FSR=2 "
)
ONE_BIN = """\
from vcb_coffea import ChannelProcessor, Observable, Region

class OneBin(ChannelProcessor):
    topology = "resolved"

    def preselect(self, events, cuts):
        cuts.add("any", events.n_leptons >= 0)

    def regions(self):
        return {"all": Region({"met": Observable(lambda events: events.met.pt, [0, 7000])})}
"""


def simulated(seed=0, **weights):
    more = {name: ak.Array([list(row)] * EVENTS) for name, row in weights.items()}
    return random_branches(EVENTS, seed) | more


def write(path, branches, runs=None, titles=None):
    with uproot.recreate(path) as file:
        for name, arrays in {"Events": branches, "Runs": runs}.items():
            if arrays:
                arrays = {key: ak.Array(values) for key, values in arrays.items()}
                tree = file.mktree(name, {key: a.type.content for key, a in arrays.items()})
                for branch in tree._cascading._branch_data if titles else ():
                    branch["fTitle"] = titles.get(branch["fName"], branch["fTitle"])
                # uproot has no option for a branch's title.
                tree._cascading.write_anew(file.file.sink)
                if len(next(iter(arrays.values()))):
                    tree.extend(arrays)
    return str(path)


def analysis_of(samples, **more):
    tree = {"samples": samples, "selection": EVERYTHING}
    thresholds = {"b1": 0.9, "b2": 0.7, "c1": 0.7, "c2": 0.4}
    return vcb.Analysis.parse(tree | {"tag_regions": {"thresholds": thresholds}} | more, "test")


@pytest.fixture
def tag(tmp_path):
    def tagged(path, selection=EVERYTHING, **nanoaod):
        analysis = analysis_of({"ttbar": {"files": "x"}}, nanoaod=nanoaod, selection=selection)
        options = vcb.RunOptions(workers=0, progress=False)
        found = vcb.tag_files(path, tmp_path / "tagged", analysis=analysis, options=options)
        (part,) = found.files[str(path)]
        return ak.from_parquet(part.location), part.header

    return tagged


@pytest.fixture
def fill(tmp_path):
    """Gives the histograms of one sample, with a channel that takes every tagged event."""
    (tmp_path / "own.py").write_text(ONE_BIN)
    (tmp_path / "fits").mkdir()
    (tmp_path / "fits/own.yml").write_text(
        "General: {Measurement: own}\nRegions: [{Name: all, RegionPath: own/all, Variable: met}]\n"
        "Samples: [{Name: every}]\nNormFactors: [{Name: mu, Samples: every}]\n"
    )

    def filled(files, sample=None, data=None, unblind=False, **more):
        samples = {"ttbar": {"files": files, "cross_section": 1} | (sample or {})}
        fit = {"configurations": str(tmp_path / "fits"), "weighting": {"enabled": False}}
        fit["measurement"] = {"enabled": False}
        if data:
            samples["data"], fit["observed"] = {"files": data, "role": "data"}, {"luminosity": 1}
        processors = {"own": str(tmp_path / "own.py"), "boosted": None, "resolved": None}
        analysis = analysis_of(samples, processors=processors, fit=fit, **more)
        options = vcb.RunOptions(workers=0, progress=False, unblind=unblind)
        return vcb.fill_analysis(analysis, tmp_path / "out", options)

    return filled


def read_per_fb(histograms):
    return histograms.channels["own"]["cutflow"][{"step": "all"}].sum().value


@pytest.mark.parametrize("names", [("genEventSumw", "genEventCount"), ("genEventSumw_",)])
def test_a_skim_is_refused_until_its_sum_is_chosen(fill, tmp_path, names):
    branches = simulated()
    total = float(ak.sum(branches["genWeight"]))
    runs = dict(zip(names, ([total, total], [EVENTS, EVENTS]), strict=False))
    skim = write(tmp_path / "skim.root", branches, runs)
    with pytest.raises(InputError, match=r"Runs tree.*sum_weights: runs"):
        fill(skim)
    assert read_per_fb(fill(skim, {"sum_weights": "events"})) == pytest.approx(1000)
    assert read_per_fb(fill(skim, {"sum_weights": "runs"})) == pytest.approx(500)
    # The skim left nothing of this file, whose events the cross section still stands for.
    emptied = write(tmp_path / "empty.root", {k: v[:0] for k, v in branches.items()}, runs)
    assert read_per_fb(fill([skim, emptied], {"sum_weights": "runs"})) == pytest.approx(250)


def test_runs_that_agree_need_no_choice_and_absent_ones_cannot_be_chosen(fill, tmp_path):
    branches = simulated()
    runs = {"genEventCount": [EVENTS], "genEventSumw": [float(ak.sum(branches["genWeight"]))]}
    assert read_per_fb(fill(write(tmp_path / "a.root", branches, runs))) == pytest.approx(1000)
    with pytest.raises(InputError, match=r"b\.root has no Runs tree"):
        fill(write(tmp_path / "b.root", branches), {"sum_weights": "runs"})


def test_a_real_skim(fill, shared):
    skim = str(shared.parent / "cases/skim_125_of_200.root")
    with pytest.raises(InputError, match="has 125 events, but its Runs tree counts 200"):
        fill(skim)
    found = read_per_fb(fill(skim, {"sum_weights": "runs"}))
    assert found == pytest.approx(1000 * 41456.78 / 66735.31)


def weights_of(tagged):
    events, header = tagged
    return dict(zip(header.contents.variations, events.variations[0].to_list(), strict=True))


def test_a_branchs_description_prevails_over_position(tag, tmp_path):
    order = [(r, f) for r in ("2.0", "1.0", "0.5") for f in ("2.0", "1.0", "0.5")]
    scales = "; ".join(f'[{n}] is MUF="{f}" MUR="{r}"' for n, (r, f) in enumerate(order))
    branches = simulated(PSWeight=[0.7, 0.8, 1.3, 1.2], LHEScaleWeight=SCALES[::-1])
    titles = {"PSWeight": HALVED_FIRST, "LHEScaleWeight": scales}
    expected = {"isr_down": 0.7, "fsr_down": 0.8, "isr_up": 1.3, "fsr_up": 1.2}
    expected |= {f"lhe_scale_{n}": value for n, value in enumerate(SCALES)}
    found = weights_of(tag(write(tmp_path / "nano.root", branches, titles=titles)))
    assert found == pytest.approx(expected)


def test_the_described_weights_of_a_real_file(tag, shared):
    path = shared.parent / "cases/nano_2018_skim.root"
    events, header = tag(path)
    with uproot.open(path) as file:
        stored = file["Events"]["PSWeight"].array()[events.entry]
    for index, name in enumerate(("isr_down", "fsr_down", "isr_up", "fsr_up")):
        column = header.contents.variations.index(name)
        assert events.variations[:, column].to_list() == stored[:, index].to_list()


def test_eight_scale_weights_are_named_as_nine_and_others_apart(tag, tmp_path):
    eight = write(tmp_path / "8.root", simulated(LHEScaleWeight=np.delete(SCALES, 4)))
    expected = {f"lhe_scale_{n}": value for n, value in enumerate(SCALES) if n != 4}
    assert weights_of(tag(eight)) == pytest.approx(expected)
    many = write(tmp_path / "18.root", simulated(LHEScaleWeight=np.tile(SCALES, 2)))
    assert list(weights_of(tag(many))) == [f"lhe_scale_{n}_of_18" for n in range(18)]


def test_a_scale_weight_changes_the_acceptance_alone(fill, tag, tmp_path):
    branches = simulated()
    ratio = np.where(ak.num(branches["Muon_pt"]) > 0, 1.3, 1.1)
    branches["LHEScaleWeight"] = ak.from_regular(np.outer(ratio, np.ones(9)))
    weight, path = branches["genWeight"].to_numpy(), write(tmp_path / "nano.root", branches)
    one_lepton = {"resolved_min_jets": 1}
    events, _ = tag(path, one_lepton)
    kept = events.entry[ak.any(events.jets.pt >= 25, axis=1)]
    selected = np.average(ratio[kept], weights=weight[kept])

    def change(file, sample=None, **more):
        systematics = {"scale": {"weights": "lhe_scale_0", **more}}
        found = fill(file, sample, systematics=systematics, selection=one_lepton)
        yields = found.channels["own"]["direct"].project("variation")
        return yields["scale_up"].value / yields["nominal"].value

    assert change(path) == pytest.approx(selected / np.average(ratio, weights=weight))
    assert change(path, acceptance_only=False) == pytest.approx(selected)
    runs = {"genEventCount": [900, 900], "genEventSumw": [300.0, 900.0]}
    sums = {"LHEScaleSumw": [[1.4] * 9, [1.0] * 9]}
    skim = write(tmp_path / "skim.root", branches, runs | sums)
    assert change(skim, {"sum_weights": "runs"}) == pytest.approx(selected / 1.1)
    with pytest.raises(InputError, match="no sum of lhe_scale_0 over all generated"):
        change(write(tmp_path / "bare.root", branches, runs), {"sum_weights": "runs"})


def test_identification_equals_dropping_the_objects_that_fail(tag, tmp_path):
    branches = simulated()

    def objects(found):
        return [(e["entry"], e["leptons"], [j["pt"] for j in e["jets"]]) for e in found.to_list()]

    def by_hand(name, **passing):
        cut = {
            key: values[passing[key.split("_")[0]]] if key.split("_")[0] in passing else values
            for key, values in branches.items()
        }
        return objects(tag(write(tmp_path / name, cut), **NO_ID)[0])

    path, every = write(tmp_path / "nano.root", branches), ak.Array(branches)
    tight = by_hand("tight.root", Muon=every.Muon_tightId, Electron=every.Electron_cutBased == 4)
    assert objects(tag(path)[0]) == tight != objects(tag(path, **NO_ID)[0])
    own = {
        "muon_id": "Muon_tightId and Muon_sip3d < 1",
        "electron_id": "electron_cutbased >= 2 or PV_npvsGood > 33",
        "jet_id": "Tight",
    }
    assert objects(tag(path, **own)[0]) == by_hand(
        "own.root",
        Muon=every.Muon_tightId & (every.Muon_sip3d < 1),
        Electron=(every.Electron_cutBased >= 2) | (every.PV_npvsGood > 33),
        Jet=every.Jet_jetId >= 2,
    )


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"electron_id": "Electron_cutBased"}, ConfigError, "electron_id.*neither true nor false"),
        ({"electron_id": "Electron_pt"}, ConfigError, "neither true nor false"),
        ({"muon_id": "Electron_cutBased > 1"}, ConfigError, "not one value for each event or Muon"),
        ({"muon_id": "Muon_softId"}, InputError, "lacks the branch Muon_softId, which nanoaod"),
        ({"require": "HLT_IsoMu24"}, InputError, "lacks the branch HLT_IsoMu24, which nanoaod"),
        ({"require": "Muon_tightId"}, ConfigError, "not one value for each event"),
        ({"lumi_mask": "absent.json"}, ConfigError, "absent.json"),
    ],
)
def test_a_bad_condition_is_named(tag, tmp_path, settings, error, message):
    with pytest.raises(error, match=message):
        tag(write(tmp_path / "nano.root", simulated()), **settings)


def test_tight_needs_its_branch_in_every_file_or_in_none(fill, tmp_path):
    branches = {name: v for name, v in simulated(1).items() if name != "Muon_tightId"}
    lacking, whole = write(tmp_path / "a.root", branches), write(tmp_path / "b.root", simulated())
    assert "nanoaod.muon_id is not applied" in " ".join(fill(lacking).caveats)
    with pytest.raises(InputError, match=r"a\.root: lacks the branch Muon_tightId, which other"):
        fill([lacking, whole])


@pytest.mark.parametrize("placeholder", [-1.0, -3000.0])
@pytest.mark.parametrize("branch", ["Jet_btagUParTAK4B", "Jet_btagUParTAK4CvL"])
def test_a_tagger_that_never_ran(tag, tmp_path, branch, placeholder):
    branches = simulated()
    branches[branch] = ak.full_like(branches[branch], placeholder)
    with pytest.raises(InputError, match=f"{branch} is {placeholder:g}.*never ran"):
        tag(write(tmp_path / "nano.root", branches))


@pytest.mark.parametrize("scores", [None, {"b": "Jet_btagDeepB", "c_vs_l": "Jet_btagDeepCvL"}])
def test_the_taggers_that_never_ran_on_open_data(tag, shared, scores):
    with pytest.raises(InputError, match="never ran"):
        tag(shared / "public/agc/open_data_2015.root", jet_scores=scores, met="MET")


@pytest.mark.parametrize("is_data", [True, False])
def test_triggers_filters_and_the_mask_event_by_event(tag, tmp_path, is_data):
    rng, branches = np.random.default_rng(1), random_branches(EVENTS, is_data=is_data)
    a, b, flag = rng.random((3, EVENTS)) < [[0.4], [0.4], [0.8]]
    run, block = rng.integers(1, 4, EVENTS), rng.integers(1, 9, EVENTS)
    branches |= {"HLT_A": a, "HLT_B": b, "Flag_good": flag, "run": run, "luminosityBlock": block}
    path, mask = write(tmp_path / "nano.root", branches), tmp_path / "golden.json"
    every, before = tag(path)
    # The second has the same path, and must not be served the events of the first.
    for golden in ({"1": [[6, 7], [2, 3]], "3": [[8, 8]]}, {"2": [[1, 5]]}):
        mask.write_text(json.dumps(golden), encoding="utf-8-sig")
        good = [
            not is_data or any(low <= n <= high for low, high in golden.get(str(r), ()))
            for r, n in zip(run, block, strict=True)
        ]
        expected = every[((a | b) & flag & good)[every.entry]]
        events, header = tag(path, require=["HLT_A or HLT_B", "Flag_good"], lumi_mask=str(mask))
        assert events.entry.to_list() == expected.entry.to_list() != []
        assert header.totals.sum_weights == before.totals.sum_weights
        assert header.totals.events_at("trigger") < before.totals.events_at("trigger")
    for wrong in ('{"1": [[1, 5], [4, 6]]}', '{"1": [[5, 1]]}', '{"1": [1, 5]}', "[]"):
        mask.write_text(wrong)
        with pytest.raises(ConfigError, match=r"golden\.json"):
            tag(path, lumi_mask=str(mask))


def test_the_expected_values_of_real_files(shared):
    from vcb_coffea.sources.base import Chunk
    from vcb_coffea.sources.branches import Branches
    from vcb_coffea.sources.nanoaod_cuts import accepted, read_lumi_mask

    folder = shared / "public/cms"
    filters = (
        *("goodVertices", "globalSuperTightHalo2016Filter", "EcalDeadCellTriggerPrimitiveFilter"),
        *("BadPFMuonFilter", "BadPFMuonDzFilter", "hfNoisyHitsFilter", "eeBadScFilter"),
        "ecalBadCalibFilter",
    )
    golden = read_lumi_mask(next(folder.glob("Cert_*")))
    trigger = ("HLT_IsoMu24 or HLT_Ele32_WPTight_Gsf",)
    for name, table, column, conditions, mask in (
        ("nano_dimuon", "expected_dimuon", "trigger", trigger, None),
        ("nano_dimuon", "expected_dimuon", "golden", (), golden),
        ("nano_tt_v12", "expected", "met_filters", tuple(f"Flag_{f}" for f in filters), None),
    ):
        rows = list(csv.DictReader((folder / f"{table}.csv").read_text().splitlines()))
        with uproot.open(folder / f"{name}.root") as file:
            stored = Branches(file["Events"], Chunk(name, 0, len(rows), 1))
            found = accepted(stored, conditions, mask).tolist()
        assert found == [row[column] == "1" for row in rows]


def test_data_without_a_trigger_or_a_mask_say_so(fill, tmp_path):
    data = write(tmp_path / "data.root", random_branches(EVENTS, 2, is_data=True))
    caveats = " ".join(fill(write(tmp_path / "nano.root", simulated()), data=data).caveats)
    assert "No trigger or filter" in caveats
    assert "no luminosity mask" in caveats


def test_the_mask_is_found_beside_the_analysis_and_declining_it_is_remembered(tmp_path):
    def loaded(settings):
        text = f"samples: {{ttbar: {{files: x.root}}}}\nnanoaod: {settings}"
        (tmp_path / "analysis.yml").write_text(text)
        (tmp_path / "again.yml").write_text(vcb.Analysis.load(tmp_path / "analysis.yml").to_yaml())
        return vcb.Analysis.load(tmp_path / "again.yml").nanoaod

    assert loaded("{lumi_mask: golden.json}").lumi_mask == str(tmp_path / "golden.json")
    assert loaded("{}") != loaded("{lumi_mask: null}")
    assert loaded("{}") != loaded("{require: []}")


def test_an_absent_branch_matters_only_where_it_is_needed(tag, fill, tmp_path):
    def without(name, is_data=False):
        branches = random_branches(EVENTS, is_data=is_data)
        return write(tmp_path / "nano.root", {k: v for k, v in branches.items() if k != name})

    assert len(tag(without("luminosityBlock"))[0]) > 0
    for name, is_data in (("luminosityBlock", True), ("Jet_pt", False)):
        with pytest.raises(InputError, match=f"lacks the branches {name}"):
            tag(without(name, is_data))
    ragged = simulated() | {"PSWeight": [[]] + [[1.1, 1.2, 0.9, 0.8]] * (EVENTS - 1)}
    with pytest.raises(InputError, match="no weight isr_up, or it is empty in some"):
        fill(write(tmp_path / "ragged.root", ragged), systematics={"isr": {"weights": "isr_up"}})


def test_events_tagged_without_identification_serve_an_analysis_that_asks_for_none(fill):
    old = str(DATA / "release_0_2_0/tagged/nano_simulated.parquet")
    with pytest.raises(InputError, match=r"made with nanoaod\.muon_id = None"):
        fill(old, selection={})
    assert read_per_fb(fill(old, selection={}, nanoaod=NO_ID)) == pytest.approx(1000)


def test_data_stay_blind_until_a_trigger_and_a_mask_are_given_or_declined(fill, tmp_path):
    data = write(tmp_path / "data.root", random_branches(EVENTS, 2, is_data=True))
    ttbar = write(tmp_path / "nano.root", simulated())
    for settings, needed in (
        ({}, r"nanoaod\.require .* and nanoaod\.lumi_mask"),
        ({"require": []}, r"needs nanoaod\.lumi_mask"),
        ({"lumi_mask": None}, r"needs nanoaod\.require"),
    ):
        with pytest.raises(ConfigError, match=needed):
            fill(ttbar, data=data, unblind=True, nanoaod=settings)
    declined = fill(ttbar, data=data, unblind=True, nanoaod={"require": [], "lumi_mask": None})
    assert declined.channels["own"]["observed"].sum() > 0
