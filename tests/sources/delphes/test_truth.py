"""Generator records written out by hand, for cases that simulation seldom gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import InputError
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import GeneratorRecord, Place, RawEvents
from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.events.schema import CATEGORIES, Quark
from vcb_coffea.lists import Lists, lists_of
from vcb_coffea.sources.delphes.references import resolve_references

# The W candidate is at φ = 3, so being inside it means crossing ±π.
IN, OUT = -3.0, 0.0


def jets_at(*phi, **more):
    zeros = np.zeros(len(phi))
    columns = zeros.astype(int), np.arange(len(phi)), zeros + 300, zeros, np.array(phi), zeros
    return Objects("jets", *columns, {name: np.array(values) for name, values in more.items()})


def whole_truth(record, jets):
    """One event, from (PID, D1, D2, φ) for each particle."""
    names = ("pid", "first_daughter", "last_daughter", "phi")
    leaves = dict(zip(names, np.array(record).T, strict=True))
    leaves |= {name: leaves[name].astype(int) for name in names[:3]}
    leaves |= {"pt": np.full(len(record), 50.0), "eta": np.zeros(len(record))}
    raw = RawEvents(
        place=Place("test", 0),
        weight=np.ones(1),
        met={},
        muons=Objects.none(),
        electrons=Objects.none(),
        jets=jets,
        large_jets=jets_at(3.0),
        record=GeneratorRecord(lambda leaf: lists_of([len(record)], leaves[leaf]), False),
    )
    return find_truth(raw, 0.8)


def truth_of(*record):
    truth = whole_truth(record, Objects.none("flavour"))
    category, n_b, n_c = (truth.large_jets.more[name][0] for name in ("category", "n_b", "n_c"))
    return CATEGORIES[category], bool(truth.events["is_wcb"][0]), n_b, n_c


def top(top_quark, first, second, boson=24):
    """A top that radiates a gluon, and whose W is copied once."""
    (pid, phi), leaves = top_quark, [(pid, -1, -1, phi) for pid, phi in (first, second)]
    start = [
        (6, 1, 2, OUT),
        (6, 3, 4, OUT),
        (21, -1, -1, IN),
        (boson, 5, 5, OUT),
        (pid, -1, -1, phi),
    ]
    return [*start, (boson, 6, 7, OUT), *leaves]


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


@pytest.mark.parametrize("boson", [24, 37])
def test_a_charged_higgs_boson_is_a_hadronic_w_but_not_signal(boson):
    record = top((5, OUT), (4, 2.6), (-5, IN), boson)
    truth = whole_truth(record, jets_at(OUT, 2.6, IN, -1.5, flavour=[5, 4, 5, 0]))
    assert truth_of(*record) == ("w_qq", boson == 24, 1, 1)
    assert truth_of(*top((5, IN), (4, IN), (-5, OUT), boson))[0] == "top_bc"
    assert truth.jets.more["quarks"].tolist() == [Quark.HADRONIC_TOP_B, Quark.W_UP, Quark.W_DOWN, 0]
    names = ("has_hadronic_w", "w_up_flavour", "w_down_flavour", "extra_flavour")
    assert [truth.events[name][0] for name in names] == [True, 4, 5, 0]
    one_more = whole_truth(record, jets_at(OUT, 2.6, IN, -1.5, flavour=[5, 4, 5, 5]))
    assert one_more.events["extra_flavour"][0] == 5


def test_a_charged_higgs_boson_that_decays_to_leptons_is_not():
    truth = whole_truth(top((5, OUT), (-15, IN), (16, IN), 37), jets_at(OUT, flavour=[5]))
    assert not truth.events["has_hadronic_w"][0]
    assert truth.jets.more["quarks"].tolist() == [Quark.LEPTONIC_TOP_B]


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
