import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import vcb

from vcb_coffea.config.nanoaod import JET_TAGGERS, NanoAODSettings
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.origin import Recipe
from vcb_coffea.events.schema import NOT_SCORED
from vcb_coffea.events.tagged import join
from vcb_coffea.sources import detect, nanoaod
from vcb_coffea.sources.base import Chunk, TagJob
from vcb_coffea.sources.branches import Branches
from vcb_coffea.tagging.inference import Backend

# Mother, pdgId and φ. The top's daughters are not neighbours, and the W has two copies.
RECORD = [
    (-1, 21, 0), (0, 6, 0), (0, -6, 0), (1, 24, 3), (2, -24, 0), (2, -5, -1), (1, 5, 1),
    (3, 24, 3), (4, 13, 0), (7, 4, 2.9), (4, -14, 0), (7, -5, -3.1),
]  # fmt: skip
ANY_LEPTON = {"min_pt": 5, "max_isolation": 1e3}
LOOSE = Selection.parse({"muon": ANY_LEPTON, "electron": ANY_LEPTON}, "test")


@pytest.fixture
def branches():
    """Two like events: a muon, four jets, and a boosted W → bc."""
    mother, pid, phi = zip(*RECORD, strict=True)
    lepton = {"pt": [50.0], "eta": [0.0], "phi": [0.0]}
    collections = {
        "Muon": lepton | {"pfRelIso04_all": [0.01], "tightId": [True], "highPurity": [False]},
        "Electron": lepton | {"pfRelIso03_all": [0.5]},
        "Jet": {
            "pt": [90.0, 80.0, 70.0, 60.0],
            "eta": [0.0] * 4,
            "phi": [3.0, 2.0, 1.0, -1.0],
            "mass": [5.0] * 4,
            "hadronFlavour": [5, 4, 0, 0],
            "btagUParTAK4B": [0.6, 0.1, -1.0, 0.0],
            "btagUParTAK4CvB": [0.25, 0.8, -1.0, 1.0],
        },
        "FatJet": {"pt": [300.0], "eta": [0.0], "phi": [3.0], "mass": [90.0], "msoftdrop": [80.0]}
        | {f"globalParT3_{name}": [0.1] for name in ("Xcs", "TopbWq", "TopbWqq", "QCD")}
        | {"myXbc": [0.6]},
        "GenPart": {"genPartIdxMother": mother, "pdgId": pid, "phi": np.float64(phi)}
        | {"pt": [50.0] * len(pid), "eta": [0.0] * len(pid), "statusFlags": [1] * len(pid)},
    }
    found = {
        f"{collection}_{name}": ak.Array([list(values)] * 2)
        for collection, leaves in collections.items()
        for name, values in leaves.items()
    }
    numbers = {"PuppiMET_pt": 30.0, "PuppiMET_phi": 0.5, "luminosityBlock": 1, "run": 1}
    found |= {name: ak.Array([value] * 2) for name, value in numbers.items()}
    return found | {"genWeight": ak.Array([3.0, -1.0]), "event": ak.Array([7, 2**40])}


def write(path, branches):
    with uproot.recreate(path) as file:
        file.mktree("Events", {name: array.type.content for name, array in branches.items()})
        file["Events"].extend(branches)
    return path


def tag(path, selection=None, chunk_size=None, **settings):
    selection, file = selection or Selection(), detect.probe(str(path))
    job = TagJob(selection, Backend(), nanoaod=NanoAODSettings.parse(settings, "test"))
    chunks = [*file.chunks(0, 0), *file.chunks(0, file.entries, chunk_size)]
    recipe = Recipe(selection=selection)
    return join([detect.tag_chunk(job, file.kind, chunk, recipe) for chunk in chunks])


def read(branches, folder, **settings):
    return tag(write(folder / "nano.root", branches), **settings)


def content(events):
    """All but where each event was read."""
    return ak.without_field(ak.without_field(events, "file_id"), "entry").to_list()


def test_standard_file_gives_the_resolved_channel(branches, tmp_path):
    tagged = read(branches, tmp_path)
    assert tagged.channels == ("resolved",)
    assert tagged.totals.sum_weights == 2
    for event in tagged.events:
        assert (event.is_wcb, event.has_fatjet, event.w_candidate.d_bc) == (True, True, NOT_SCORED)
        assert event.jets.prob_b.to_list() == pytest.approx([0.6, 0.1, 0, 0])
        assert event.jets.prob_c.to_list() == pytest.approx([0.2, 0.4, 0, 1])
    assert len(tagged.events) == 2


def test_custom_bc_score_gives_the_boosted_channel(branches, tmp_path):
    tagged = read(branches, tmp_path, bc_scores="FatJet_myXbc")
    assert tagged.channels == ("boosted", "resolved")
    assert tagged.events.w_candidate.d_bc.to_list() == pytest.approx([0.6] * 2)
    assert tagged.events.w_candidate.category.to_list() == ["w_qq"] * 2


def test_identification_flag(branches, tmp_path):
    assert len(read(branches, tmp_path, muon_id="Muon_highPurity").events) == 0


def test_real_data_has_no_truth(branches, tmp_path):
    truth = ("GenPart", "genWeight", "Jet_hadronFlavour")
    data = {name: array for name, array in branches.items() if not name.startswith(truth)}
    events = read(data, tmp_path).events
    assert events.weight.to_list() == [1, 1]
    assert not ak.any(events.has_hadronic_w)


@pytest.mark.parametrize(
    ("dropped", "message"),
    [
        ("genWeight", "lacks the branches genWeight"),
        ("Jet_btagUParTAK4B", "no scores of UParT or ParticleNet or DeepJet"),
        ("Jet_btagUParTAK4CvB", "Jet_btagUParTAK4CvL or Jet_btagUParTAK4CvB"),
        ("Muon_pfRelIso04_all", "selection.muon.max_isolation to null"),
    ],
)
def test_missing_branch(branches, tmp_path, dropped, message):
    del branches[dropped]
    with pytest.raises(InputError, match=message):
        read(branches, tmp_path)


def test_bad_custom_branches(branches, tmp_path):
    with pytest.raises(InputError, match="FatJet_typo"):
        read(branches, tmp_path, bc_scores=["FatJet_typo"])
    with pytest.raises(ConfigError, match="twice"):
        read(branches, tmp_path, bc_scores=["FatJet_globalParT3_QCD"])


def test_public_file_goes_through_vcb_tag(shared, tmp_path):
    source = shared / "public/nano_tt_v15.root"
    # Its only leptons are jets, which no identification would let through.
    analysis = tmp_path / "analysis.yml"
    analysis.write_text(
        "samples: {ttbar: {files: x.root}}\nnanoaod: {muon_id: null, electron_id: null}"
    )
    vcb("tag", source, "-o", tmp_path, "--workers", 0, "--analysis", analysis)
    events = ak.from_parquet([str(path) for path in tmp_path.rglob("*.parquet")])
    assert len(events) >= 3
    assert ak.all(events.has_hadronic_w)
    with uproot.open(source) as file:
        stored = file["Events"].arrays(["Jet_pt", "Jet_btagUParTAK4B"])[events.entry]
    for event, row in zip(events, stored, strict=True):
        expected = row.Jet_btagUParTAK4B[np.isin(row.Jet_pt.to_numpy(), event.jets.pt.to_numpy())]
        assert set(event.jets.prob_b.to_list()) <= set(np.maximum(expected, 0).to_list())


def with_tagger(branches, **scores):
    kept = {name: array for name, array in branches.items() if "btag" not in name}
    return kept | {f"Jet_{name}": ak.Array([[value] * 4] * 2) for name, value in scores.items()}


@pytest.mark.parametrize(
    ("scores", "chosen", "name"),
    [
        ({"btagDeepFlavB": 0.5, "btagDeepFlavC": 0.2}, None, "DeepJet"),
        ({"btagDeepFlavB": 0.5, "btagDeepFlavCvL": 0.4, "btagDeepFlavCvB": 0.3}, None, "DeepJet"),
        ({"btagPNetB": 0.5, "btagPNetCvL": 0.4, "btagDeepFlavB": 0.1}, None, "ParticleNet"),
        ({"btagPNetB": 0.1, "btagDeepFlavB": 0.5, "btagDeepFlavC": 0.2}, "deepjet", "DeepJet"),
        ({"myB": 0.5, "myCvB": 2 / 7}, {"b": "Jet_myB", "c_vs_b": "Jet_myCvB"}, "Jet_myB"),
    ],
)
def test_other_taggers(branches, tmp_path, scores, chosen, name):
    tagged = read(with_tagger(branches, **scores), tmp_path, jet_scores=chosen)
    jet = tagged.events.jets[0, 0]
    assert (jet.prob_b, jet.prob_c, jet.prob_l) == pytest.approx((0.5, 0.2, 0.3))
    assert tagged.stored_scores == name


def test_a_chosen_tagger_is_never_replaced_by_another(branches, tmp_path):
    with pytest.raises(InputError, match="has no scores of DeepJet"):
        read(branches, tmp_path, jet_scores="DeepJet")


@pytest.mark.parametrize("dropped", ["FatJet_", "FatJet_msoftdrop"])
def test_a_skim_without_large_jets(branches, tmp_path, dropped):
    skim = {name: array for name, array in branches.items() if not name.startswith(dropped)}
    assert read(skim, tmp_path).events.has_fatjet.to_list() == [False, False]
    with pytest.raises(InputError, match="lacks the branches FatJet_"):
        read(skim, tmp_path, bc_scores="FatJet_myXbc")


def test_another_missing_pt(branches, tmp_path):
    skim = {name.replace("PuppiMET", "MET"): array for name, array in branches.items()}
    assert read(skim, tmp_path, met="MET").events.met.pt.to_list() == [30, 30]
    with pytest.raises(InputError, match=r"lacks the branch PuppiMET_pt.*nanoaod\.met"):
        read(skim, tmp_path)


@pytest.mark.parametrize(
    ("branch", "value", "problem"),
    [
        ("Jet_mass", np.nan, "is not finite"),
        ("Muon_pt", -999, "is negative"),
        ("Jet_btagUParTAK4B", -999, "is not between 0 and 1"),
        ("Jet_btagUParTAK4CvB", 2, "is not between 0 and 1"),
        ("FatJet_myXbc", -999, "is not between 0 and 1"),
        ("FatJet_msoftdrop", np.inf, "is not finite"),
        ("Jet_hadronFlavour", -999, "is not 0, 4 or 5"),
        ("GenPart_genPartIdxMother", 99, "is past the record"),
        ("genWeight", np.nan, "is not finite"),
    ],
)
def test_a_bad_value_is_named(branches, tmp_path, branch, value, problem):
    good = branches[branch][:1]
    branches[branch] = ak.concatenate([good, ak.full_like(good, value)])
    with pytest.raises(InputError, match=f"nano.root: entry 1: {branch} {problem}"):
        read(branches, tmp_path, chunk_size=1, bc_scores="FatJet_myXbc")


@pytest.mark.parametrize("nested", [False, True])
def test_an_rntuple_gives_the_same_events(branches, tmp_path, nested):
    fields = dict(branches)
    for collection in ("Jet", "FatJet", "Muon", "Electron", "GenPart", "PuppiMET") * nested:
        names = [name for name in fields if name.startswith(f"{collection}_")]
        fields[collection] = ak.zip({name.partition("_")[2]: fields.pop(name) for name in names})
    with uproot.recreate(tmp_path / "new.root") as file:
        file.mkrntuple("Events", fields)
    expected = content(read(branches, tmp_path, bc_scores="FatJet_myXbc").events)
    assert content(tag(tmp_path / "new.root", None, 1, bc_scores="FatJet_myXbc").events) == expected


def test_a_real_rntuple_skim_equals_its_tree(shared, tmp_path):
    path = shared.parent / "cases/nano_nested_rntuple.root"
    with uproot.open(path) as file:
        stored = file["Events"].arrays()
    branches = {name: stored[name] for name in stored.fields if not stored[name].fields}
    branches |= {f"{a}_{b}": stored[a, b] for a in stored.fields for b in stored[a].fields}
    expected = content(tag(write(tmp_path / "tree.root", branches), LOOSE).events)
    assert len(expected) > 2
    assert content(tag(path, LOOSE, chunk_size=7).events) == expected


def test_a_real_skim_without_scores(shared):
    with pytest.raises(InputError, match=r"nano_without_upart.root: has no scores .*jet_scores"):
        tag(shared.parent / "cases/nano_without_upart.root")


@pytest.mark.parametrize("tagger", JET_TAGGERS)
def test_prob_c_of_the_public_file(shared, tagger):
    path, names = str(shared / "public/nano_tt_v15.root"), JET_TAGGERS[tagger]
    with uproot.open(path) as file:
        stored = Branches(file["Events"], Chunk(path, 0, 200, 1))
        scores = nanoaod.jet_scores(stored, names)
        b, c_vs_l, c_vs_b = (
            ak.flatten(file["Events"][name].array()).to_numpy()
            for name in (names.b, names.c_vs_l, names.c_vs_b)
        )
    c, ran = scores["prob_c"], b >= 0
    np.testing.assert_allclose(c[ran], ((1 - b) * c_vs_l)[ran], atol=1e-6)
    # CMS's other ratio agrees, to the digits that it has.
    clear = ran & (b < 0.9)
    np.testing.assert_allclose(c[clear] / (c + b)[clear], c_vs_b[clear], atol=3e-3)
    assert not c[~ran].any()


def test_two_streams_of_data_give_a_shared_event_one_identity(shared):
    identities = []
    for name in ("muon", "egamma"):
        path = shared.parent / f"cases/data_{name}.root"
        tagged = tag(path, LOOSE)
        with uproot.open(path) as file:
            numbers = file["Events"].arrays(["run", "luminosityBlock", "event"])[
                tagged.events.entry
            ]
        keys = [tuple(row.values()) for row in numbers.to_list()]
        identities.append(dict(zip(keys, tagged.events.id.to_list(), strict=True)))
        assert not tagged.contents.is_simulated
    assert identities[0] == identities[1]
    assert len(set(identities[0].values())) == len(identities[0]) > 2


def test_real_data_is_told_apart_by_its_numbers_alone(branches, tmp_path):
    truth = ("GenPart", "genWeight", "Jet_hadronFlavour")
    data = {name: array for name, array in branches.items() if not name.startswith(truth)}
    first, second = read(data, tmp_path).events.id.to_list()
    reprocessed = data | {"PuppiMET_pt": data["PuppiMET_pt"] + 1}
    assert first != second
    assert read(reprocessed, tmp_path).events.id.to_list() == [first, second]


def test_merging_files_changes_no_identity(branches, tmp_path):
    other = branches | {"PuppiMET_pt": ak.Array([31.0, 32.0])}
    merged = {name: ak.concatenate([other[name], branches[name]]) for name in branches}
    parts = [read(part, tmp_path).events.id.to_list() for part in (other, branches)]
    assert read(merged, tmp_path).events.id.to_list() == parts[0] + parts[1]
    assert not set(parts[0]) & set(parts[1])
