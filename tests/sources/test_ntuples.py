import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import QUICK, SHARED_CROSS_SECTIONS, samples
from tagging_helpers import probe_job, tag_file

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.run import fill_analysis
from vcb_coffea.sources import ntuples
from vcb_coffea.sources.base import Chunk, TagJob
from vcb_coffea.sources.detect import probe
from vcb_coffea.tagging.inference import Backend

CHANNELS = ("boosted", "resolved")


def read(path, start=0, stop=None, **selection):
    chunk = Chunk(str(path), start, probe(str(path)).entries if stop is None else stop, 1)
    return ntuples.tag_chunk(chunk, TagJob(Selection.parse(selection, "test"), Backend()))


def write(path, columns):
    with uproot.recreate(path) as file:
        file.mktree("tree", {name: array.type.content for name, array in columns.items()})
        file["tree"].extend(columns)
    return path


@pytest.fixture
def resolved_columns():
    """One row: a muon, its own jet and four more, and ttbar with W → bc."""
    jets = {
        "pt": [90, 80, 70, 60, 50, 22],
        "eta": [0] * 6,
        "phi": [1, 0, 2, 3, -1, -2],
        "energy": [91, 80, 70, 60, 50, 22],
        **{f"sophonAK4_prob{kind}": [0.25] * 6 for kind in "BCL"},
    }
    lists = {f"jet_{name}": np.float32(values) for name, values in jets.items()}
    lists["jet_flavor"] = np.int32([5, 0, 4, 21, 5, 1])
    lists["genpart_pid"] = np.int32([6, 5, 24, -13, 14, -6, -5, -24, 5, -4])
    lists |= {f"genpart_{name}": np.zeros(10, np.float32) for name in ("pt", "eta", "phi")}
    numbers = {"lep_pt": 80.0, "lep_eta": 0.0, "lep_phi": 0.0, "lep_iso": 0.01, "lep_pid": 13}
    numbers |= {"met_pt": 40.0, "met_phi": 1.0, "n_el": 1, "n_mu": 0, "pass_fj_selection": True}
    return {name: ak.unflatten(values, [len(values)]) for name, values in lists.items()} | {
        name: ak.Array([value]) for name, value in numbers.items()
    }


def test_resolved_row(resolved_columns, tmp_path):
    path = write(tmp_path / "any name.root", resolved_columns)
    assert probe(str(path)).kind == "ntuples"
    tagged = read(path).without_margins()
    (event,) = tagged.events
    assert tagged.channels == ("resolved",)
    assert (event.is_wcb, event.has_fatjet, event.w_candidate) == (True, True, None)
    assert event.jets.pt.to_list() == [90, 70, 60, 50]
    assert event.jets.flavour.to_list() == [5, 4, 0, 5]
    assert event.jets.mass[0] == pytest.approx(np.sqrt(91**2 - 90**2))
    assert event.jets.hadron_flavour.to_list() == [5, 4, 0, 5]
    assert tagged.contents.lacks[:2] == ("generator_jets", "hadrons")
    assert read(path).events.jets.pt[0, -1] == 22
    assert len(read(path, 0, 0).events) == 0


def test_a_second_lepton_drops_the_event_but_not_its_weight(resolved_columns, tmp_path):
    tagged = read(write(tmp_path / "two.root", resolved_columns | {"n_mu": ak.Array([1])}))
    assert (len(tagged.events), tagged.totals.sum_weights) == (0, 1)


@pytest.mark.parametrize("cuts", [{"jet": {"min_pt": 15}}, {"muon": {"min_pt": 30}}])
def test_cuts_that_the_ntuples_cannot_give(resolved_columns, tmp_path, cuts):
    with pytest.raises(ConfigError, match="ntuples lack"):
        read(write(tmp_path / "one.root", resolved_columns), **cuts)


def test_damaged_ntuples(resolved_columns, tmp_path):
    short = resolved_columns | {"jet_eta": resolved_columns["jet_eta"][:, :3]}
    with pytest.raises(InputError, match="not as long"):
        read(write(tmp_path / "short.root", short))
    del resolved_columns["met_pt"]
    with pytest.raises(InputError, match="lacks the branches met_pt"):
        read(write(tmp_path / "lacking.root", resolved_columns))


@pytest.mark.parametrize(
    ("branch", "value", "problem"),
    [
        ("jet_energy", np.nan, "is not finite"),
        ("jet_pt", -999, "is negative"),
        ("jet_sophonAK4_probC", -999, "is not between 0 and 1"),
        ("met_phi", np.inf, "is not finite"),
    ],
)
def test_a_bad_value_is_named(resolved_columns, tmp_path, branch, value, problem):
    columns = {name: array[[0, 0, 0]] for name, array in resolved_columns.items()}
    columns[branch] = ak.concatenate(
        [columns[branch][:2], ak.full_like(columns[branch][2:], value)]
    )
    with pytest.raises(InputError, match=f"bad.root: entry 2: {branch} {problem}"):
        read(write(tmp_path / "bad.root", columns), 1)


def test_an_rntuple_gives_the_same_events(resolved_columns, tmp_path):
    with uproot.recreate(tmp_path / "new.root") as file:
        file.mkrntuple("tree", resolved_columns)
    (expected,) = read(write(tmp_path / "old.root", resolved_columns)).events.to_list()
    assert read(tmp_path / "new.root").events.to_list() == [expected]


def assert_close(one, other, name):
    if one.fields:
        for field in one.fields:
            assert_close(one[field], other[field], f"{name}.{field}")
    elif name.endswith("category"):
        assert one.to_list() == other.to_list()
    else:
        # A small-R jet's mass comes from its energy, which is stored in single precision.
        tolerance = 0.1 if name.endswith("jets.mass") else 1e-4
        left, right = (ak.ravel(each).to_numpy().astype(float) for each in (one, other))
        np.testing.assert_allclose(left, right, atol=tolerance, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("sample", SHARED_CROSS_SECTIONS)
def test_same_events_as_from_delphes(shared, sample):
    delphes = tag_file(shared / f"delphes/{sample}.root", probe_job(shared))
    events = delphes.without_margins().events
    in_channel = {
        "boosted": ~ak.is_none(events.w_candidate),
        "resolved": (events.n_leptons == 1) & (ak.num(events.jets) >= 4),
    }
    kinematics = ["pt", "eta", "phi", "mass"]
    common = ["id", "is_wcb", "has_hadronic_w", "has_fatjet", "w_up_flavour", "w_down_flavour"]
    for channel in CHANNELS:
        path = shared / f"ntuples/{sample}_{channel}.root"
        tagged = read(path)
        assert tagged.channels == (channel,)
        assert tagged.totals.n_events == delphes.totals.events_at("trigger")
        ours, theirs = tagged.without_margins().events, events[in_channel[channel]]
        assert ours[common].to_list() == theirs[common].to_list()
        compared = {"lepton": kinematics, "met": ["pt", "phi"]}
        compared["jets"] = [*kinematics, *JET_SCORES, "flavour", "quarks"]
        if channel == "boosted":
            compared["w_candidate"] = [*kinematics, "msd", "d_bc", "category", "n_b", "n_c"]
        else:
            assert ours.n_leptons.to_list() == theirs.n_leptons.to_list()
        for name, fields in compared.items():
            assert_close(ours[name][fields], theirs[name][fields], name)
        parts = [read(path, 0, 9).events, read(path, 9).events]
        assert ak.concatenate(parts).to_list() == tagged.events.to_list()


def test_same_histograms_as_from_delphes(shared, tmp_path):
    # The ntuples label jets by partons, so derived thresholds and flavour variations differ.
    jets = tag_file(shared / "delphes/ttbar.root", probe_job(shared)).events.jets
    quantiles = {"b1": 0.7513, "b2": 0.6513, "c1": 0.8513, "c2": 0.7013}
    thresholds = {
        name: float(np.quantile(ak.ravel(jets[f"prob_{name[0]}"]).to_numpy(), quantile))
        for name, quantile in quantiles.items()
    }

    def histograms(name, cross_sections, files_of):
        models = {
            role: str(shared / f"probe_models/{role}.onnx") for role in ("sophon", "sophon_ak4")
        }
        content = QUICK | {"samples": samples(cross_sections, files_of), "models": models}
        content["tag_regions"] = {"thresholds": thresholds}
        content["fit"] = QUICK["fit"] | {"weighting": {"enabled": False}}
        analysis = Analysis.parse(content, name)
        return fill_analysis(analysis, tmp_path / name, RunOptions(workers=0)).channels

    def ntuples_of(sample):
        return [str(shared / f"ntuples/{sample}_{channel}.root") for channel in CHANNELS]

    def delphes_of(sample):
        return str(shared / f"delphes/{sample}.root")

    cross_sections = {sample: 3 * value for sample, value in SHARED_CROSS_SECTIONS.items()}
    # The ntuples hold triggered events only.
    triggered = {
        sample: value * probe(ntuples_of(sample)[0]).entries / probe(delphes_of(sample)).entries
        for sample, value in cross_sections.items()
    }
    from_delphes = histograms("delphes", cross_sections, delphes_of)
    from_ntuples = histograms("ntuples", triggered, ntuples_of)
    # Each run trains its own classifiers, and resolved ntuples have no D_bc.
    for channel, axes in (("boosted", ("d_bc",)), ("resolved", ())):
        kept = ("is_wcb", "category", *axes)
        one, other = (
            np.array(
                [
                    direct[{"dataset": name, "variation": "nominal"}].project(*kept).values()
                    for name in triggered
                ]
            )
            for direct in (from_delphes[channel]["direct"], from_ntuples[channel]["direct"])
        )
        assert one.any()
        np.testing.assert_allclose(other, one, rtol=1e-6)
