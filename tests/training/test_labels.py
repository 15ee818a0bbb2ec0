from pathlib import Path

import numpy as np
import pytest

from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.sources import delphes
from vcb_coffea.training import labels
from vcb_coffea.training.generator import Directions, Record
from vcb_coffea.training.jets import Jets
from vcb_coffea.training.readers import label_delphes, read_jets, read_record

DATA = Path(__file__).parents[1] / "data"
# On the seam of φ, with each particle just across it.
JET = Directions(np.array([0]), np.array([0.0]), np.array([3.13]))
FAR = 3.0


def record_of(*particles):
    """Each is (PID, status, row of its mother, η)."""
    pid, status, mother, eta = map(np.array, zip(*particles, strict=True))
    ones = np.ones(len(pid), dtype=np.int64)
    columns = {"event": 0 * ones, "daughter": -ones, "pt": 50.0 * ones, "phi": -3.13 * ones}
    return Record(pid=pid, status=status, mother=mother, eta=eta, **columns)


def decay(parent, *products):
    return [(parent, 22, -1, 0), *((pid, 23, 0, eta) for pid, eta in products)]


def top(b, first, second):
    from_w = [(pid, 23, 1, eta) for pid, eta in (first, second)]
    return [(6, 62, -1, 0), (24, 22, 0, 0), (5, 23, 0, b), *from_w]


def higgs(*quarks):
    bosons = [(25, 22, -1, 0), (24, 22, 0, 0), (-24, 22, 0, 0)]
    return bosons + [(pid, 23, 1 + i // 2, eta) for i, (pid, eta) in enumerate(quarks)]


def name_of(truth, found):
    return None if found[0] == labels.UNLABELLED else labels.label_names(truth)[found[0]]


@pytest.mark.parametrize(
    ("particles", "expected"),
    [
        (decay(25, (5, 0.39), (-5, 0.41)), "b"),
        (decay(25, (4, FAR), (-4, 0)), "cbar"),
        (decay(25, (3, 0), (-3, 0.3)), "ss"),
        (decay(25, (21, 0), (21, FAR)), "g"),
        (decay(25, (11, FAR), (-11, 0)), "e_plus"),
        (decay(25, (15, 0), (-15, FAR)), "tauh_minus"),
        ([*decay(25, (15, 0), (-15, FAR)), (15, 2, 1, 0), (13, 1, 3, 0)], "mu_minus"),
        (decay(25, (13, 0), (-13, 0)), None),
        (decay(37, (4, 0), (-5, 0)), None),
        (decay(25, (5, FAR), (-5, FAR)), None),
    ],
)
def test_sophon_ak4_labels(particles, expected):
    assert name_of("two_body", labels.two_body_labels(JET, record_of(*particles))) == expected


@pytest.mark.parametrize(
    ("particles", "expected"),
    [
        (decay(37, (4, 0.79), (-5, -0.5)), "X_bc"),
        (decay(37, (4, 0.81), (-5, -0.5)), "Single_b"),
        (decay(24, (2, 0), (-1, 0)), "X_qq"),
        (top(FAR, (4, 0), (-3, 0)), "X_cs"),
        (top(0, (4, 0), (-3, FAR)), "Top_bc"),
        (top(0, (4, FAR), (-3, 0)), "Top_bq"),
        ([*top(0, (4, 0), (-3, 0)), (21, 51, 0, 0)], "Top_bcq"),
        (top(0, (-13, 0), (14, 0)), "Top_bl"),
        (higgs((4, 0), (-3, 0), (1, 0), (-2, 0)), "VV_4q_1c"),
        (higgs((4, FAR), (-3, 0), (1, 0), (-2, 0)), "VV_3q_0c"),
        (higgs((4, FAR), (-3, 0), (1, 0), (-2, FAR)), None),
        ([(21, 23, -1, 0), (5, 51, -1, 0.1), (-5, 52, -1, 0.3)], "QCD_bb"),
        ([(4, 23, -1, 0), (4, 62, -1, 0), (4, 71, 1, 0)], "QCD_c"),
        (decay(25, (5, 1.0), (-5, FAR)), None),
        (decay(25, (5, FAR), (-5, FAR)), "QCD_light"),
    ],
)
def test_large_r_labels(particles, expected):
    assert name_of("prongs", labels.prong_labels(JET, record_of(*particles))) == expected


@pytest.mark.parametrize(
    ("particles", "flavor", "expected"),
    [
        ([(21, 23, -1, 0)], 5, "b"),
        ([(21, 23, -1, 0)], 3, "g"),
        ([(21, 23, -1, FAR)], 3, "s"),
        ([(2, 23, -1, 0.1), (21, 23, -1, 0.3)], 21, "ud"),
        (decay(24, (-15, 0)), 0, "tau"),
    ],
)
def test_flavour_labels(particles, flavor, expected):
    found = labels.flavour_labels(JET, record_of(*particles), np.array([flavor]))
    assert name_of("flavour", found) == expected


def test_large_r_labels_agree_with_the_analysis_truth():
    allowed = {"top_bc": {"Top_bc"}, "top_bq": {"Top_bq"}, "top_bqq": {"Top_bqq", "Top_bcq"}}
    allowed["w_qq"] = {name for name in labels.PRONGS if name.startswith("X_")}
    compared = 0
    for leaves in delphes.open_blocks(str(DATA / "ttbar.root")):
        jets = find_truth(delphes.read_events(leaves), 0.8).large_jets
        categories = jets.more["category"]
        found = labels.prong_labels(Directions(jets.event, jets.eta, jets.phi), read_record(leaves))
        for category, label in zip(categories, found, strict=True):
            if CATEGORIES[category] in allowed and label != labels.UNLABELLED:
                assert labels.PRONGS[label] in allowed[CATEGORIES[category]]
                compared += 1
    assert compared >= 10


def test_generator_jets_match_their_jets():
    blocks = read_jets(str(DATA / "top_jets.root"), "flavour")
    jets = Jets.concatenate([jets for jets, _ in blocks])
    response = (jets.pt / jets.generator_pt)[jets.pt > 50]
    assert np.isfinite(response).mean() > 0.9
    assert np.nanmedian(response) == pytest.approx(0.95, abs=0.1)


def test_b_and_c_labels_are_the_hadron_flavour_of_the_analysis():
    for leaves in delphes.open_blocks(str(DATA / "truth.root")):
        jets, objects = label_delphes(leaves, read_record(leaves), "flavour")
        every = find_truth(delphes.read_events(leaves), 0.8).jets
    analysed = every[np.abs(every.eta) < 4.9]
    assert analysed.pt.tolist() == objects.pt.tolist()
    ours = [{"b": 5, "c": 4}.get(labels.FLAVOURS[label], 0) for label in jets.label]
    assert ours == analysed.more["hadron_flavour"].tolist() != analysed.more["flavour"].tolist()
