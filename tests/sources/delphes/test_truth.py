"""Generator records written out by hand, for cases that simulation seldom gives."""

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vcb_coffea.sources.delphes.truth import find_truth

from vcb_coffea.errors import InputError
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.sources.delphes import LARGE_R, Lists, NanoLeaves, read_objects
from vcb_coffea.sources.delphes.references import resolve_references

# The W candidate is at φ = 3, so being inside it means crossing ±π.
IN, OUT = -3.0, 0.0


def truth_of(*record):
    """One event, from (PID, D1, D2, φ) for each particle."""
    pid, d1, d2, phi = zip(*record, strict=True)
    columns = {"PID": pid, "D1": d1, "D2": d2}
    particles = {name: np.array([values], dtype=np.int32) for name, values in columns.items()}
    particles |= {"Phi": np.array([phi]), "Eta": np.zeros((1, len(pid)))}
    jets = [[{"PT": 300.0, "Eta": 0.0, "Phi": 3.0}]]
    leaves = NanoLeaves(ak.Array({"Particle": ak.zip(particles), LARGE_R: jets}))
    truth = find_truth(leaves, read_objects(leaves, LARGE_R), 0.8)
    return CATEGORIES[truth.category[0]], bool(truth.is_wcb[0]), truth.n_b[0], truth.n_c[0]


def top(top_quark, first, second):
    """A top that radiates a gluon, and whose W is copied once."""
    (pid, phi), leaves = top_quark, [(pid, -1, -1, phi) for pid, phi in (first, second)]
    start = [(6, 1, 2, OUT), (6, 3, 4, OUT), (21, -1, -1, IN), (24, 5, 5, OUT), (pid, -1, -1, phi)]
    return [*start, (24, 6, 7, OUT), *leaves]


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        (((5, IN), (4, IN), (-3, IN)), ("top_bqq", False, 1, 1)),
        (((5, IN), (4, IN), (-3, OUT)), ("top_bc", False, 1, 1)),
        (((5, IN), (4, OUT), (-3, IN)), ("top_bq", False, 1, 0)),
        (((5, IN), (4, OUT), (-5, IN)), ("top_bq", True, 2, 0)),
        (((5, OUT), (-5, IN), (4, IN)), ("w_qq", True, 1, 1)),
        (((5, OUT), (4, IN), (-3, OUT)), ("non", False, 0, 1)),
        (((5, IN), (2, OUT), (-5, OUT)), ("non", False, 1, 0)),
        (((3, IN), (2, IN), (-1, IN)), ("w_qq", False, 0, 0)),
        (((5, IN), (-13, IN), (14, IN)), ("qcd", False, 1, 0)),
    ],
)
def test_categories(decay, expected):
    assert truth_of(*top(*decay)) == expected


def test_two_daughters_that_are_not_neighbours():
    record = [(24, 3, 1, OUT), (4, -1, -1, IN), (2, -1, -1, OUT), (-5, -1, -1, IN)]
    assert truth_of(*record) == ("w_qq", True, 1, 1)


def test_of_two_hadronic_w_bosons_the_matched_one_counts():
    bosons = [(24, 2, 3, OUT), (-24, 4, 5, OUT)]
    quarks = [(4, -1, -1, OUT), (-5, -1, -1, OUT), (1, -1, -1, IN), (-2, -1, -1, IN)]
    assert truth_of(*bosons, *quarks) == ("w_qq", True, 0, 0)


@pytest.mark.parametrize(
    "record", [[(24, -1, -1, OUT)], [(24, 1, 1, OUT), (24, 0, 0, OUT)]], ids=["undecayed", "loop"]
)
def test_a_broken_record_is_an_error(record):
    with pytest.raises(InputError, match="lacks the decay"):
        truth_of(*record)


@given(st.lists(st.lists(st.integers(0, 12), unique=True), min_size=1), st.randoms())
def test_references_resolve_within_their_own_event(ids, random):
    asked = [(random.randrange(len(ids)), random.randrange(14)) for _ in range(30)]
    event, wanted = (np.array(column) for column in zip(*asked, strict=True))
    counts = np.array([len(row) for row in ids])
    stored = np.array([value | 3 << 24 for row in ids for value in row], dtype=np.uint32)
    found = resolve_references(wanted, event, Lists(np.cumsum(counts) - counts, counts, stored))
    assert found.tolist() == [ids[e].index(w) if w in ids[e] else -1 for e, w in asked]
