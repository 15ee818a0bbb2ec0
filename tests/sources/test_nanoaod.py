import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import vcb

from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.sources import nanoaod
from vcb_coffea.sources.base import Chunk, TagJob
from vcb_coffea.tagging.inference import Backend

# Mother, pdgId and φ. The top's daughters are not neighbours, and the W has two copies.
RECORD = [
    (-1, 21, 0), (0, 6, 0), (0, -6, 0), (1, 24, 3), (2, -24, 0), (2, -5, -1), (1, 5, 1),
    (3, 24, 3), (4, 13, 0), (7, 4, 2.9), (4, -14, 0), (7, -5, -3.1),
]  # fmt: skip


@pytest.fixture
def branches():
    """Two like events: a muon, four jets, and a boosted W → bc."""
    mother, pid, phi = zip(*RECORD, strict=True)
    lepton = {"pt": [50.0], "eta": [0.0], "phi": [0.0]}
    collections = {
        "Muon": lepton | {"pfRelIso04_all": [0.01], "tightId": [False]},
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
        | {"eta": [0.0] * len(pid), "statusFlags": [1] * len(pid)},
    }
    found = {
        f"{collection}_{name}": ak.Array([list(values)] * 2)
        for collection, leaves in collections.items()
        for name, values in leaves.items()
    }
    numbers = {"PuppiMET_pt": 30.0, "PuppiMET_phi": 0.5, "luminosityBlock": 1}
    found |= {name: ak.Array([value] * 2) for name, value in numbers.items()}
    return found | {"genWeight": ak.Array([3.0, -1.0])}


def read(branches, folder, **settings):
    with uproot.recreate(folder / "nano.root") as file:
        file.mktree("Events", {name: array.type.content for name, array in branches.items()})
        file["Events"].extend(branches)
    job = TagJob(Selection(), Backend(), nanoaod=NanoAODSettings.parse(settings, "test"))
    return nanoaod.tag_chunk(Chunk(str(folder / "nano.root"), 0, 2, 1), job)


def test_standard_file_gives_the_resolved_channel(branches, tmp_path):
    tagged = read(branches, tmp_path)
    assert tagged.channels == ("resolved",)
    assert tagged.totals.sum_weights == 2
    for event in tagged.events:
        assert (event.is_wcb, event.has_fatjet, event.w_candidate) == (True, True, None)
        assert event.jets.prob_b.to_list() == pytest.approx([0.6, 0.1, 0, 0])
        assert event.jets.prob_c.to_list() == pytest.approx([0.2, 0.4, 0, 1])
    assert len(tagged.events) == 2


def test_custom_bc_score_gives_the_boosted_channel(branches, tmp_path):
    tagged = read(branches, tmp_path, bc_scores="FatJet_myXbc")
    assert tagged.channels == ("boosted", "resolved")
    assert tagged.events.w_candidate.d_bc.to_list() == pytest.approx([0.6] * 2)
    assert tagged.events.w_candidate.category.to_list() == ["w_qq"] * 2


def test_identification_flag(branches, tmp_path):
    assert len(read(branches, tmp_path, muon_id="Muon_tightId").events) == 0


def test_real_data_has_no_truth(branches, tmp_path):
    truth = ("GenPart", "genWeight", "Jet_hadronFlavour")
    data = {name: array for name, array in branches.items() if not name.startswith(truth)}
    events = read(data, tmp_path).events
    assert events.weight.to_list() == [1, 1]
    assert not ak.any(events.has_hadronic_w)


@pytest.mark.parametrize(
    ("dropped", "message"), [("genWeight", "lacks the branches genWeight"), (nanoaod._B, "v15")]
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
    vcb("tag", source, "-o", tmp_path, "--workers", 0)
    events = ak.from_parquet([str(path) for path in tmp_path.rglob("*.parquet")])
    assert len(events) == 3
    assert ak.all(events.has_hadronic_w)
    with uproot.open(source) as file:
        stored = file["Events"].arrays(["Jet_pt", "Jet_btagUParTAK4B"])[events.entry]
    for event, row in zip(events, stored, strict=True):
        expected = row.Jet_btagUParTAK4B[np.isin(row.Jet_pt.to_numpy(), event.jets.pt.to_numpy())]
        assert set(event.jets.prob_b.to_list()) <= set(np.maximum(expected, 0).to_list())
