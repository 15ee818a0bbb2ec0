"""Pasted text, letter case, and factors that are not factors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea import Analysis, Observable, Region, TagPattern
from vcb_coffea.config.conditions import holds
from vcb_coffea.errors import ConfigError

CLEAN = """\
samples:
  ttbar: {files: a.root, cross_section: 1000}   # in pb
  W-jets 2:
    files:
      - b.root
    role: background
systematics:
  own:
    truth: category == "top_bc" and tops >= -1
    samples: [ttbar, W-jets 2]
    variable: met
    boundaries: [-0.5]
    up: [1.1, 1.2]
"""
SPACES = "\u00a0\u2002\u2003\u2009\u202f\u3000"


def load(folder, text):
    (folder / "analysis.yml").write_text(text, encoding="utf-8")
    return Analysis.load(folder / "analysis.yml")


def with_systematics(**systematics):
    samples = {"ttbar": {"files": "a.root"}}
    return Analysis.parse({"samples": samples, "systematics": systematics}, "file")


@given(st.randoms(use_true_random=False))
def test_any_space_may_be_an_odd_one(tmp_path_factory, random):
    folder = tmp_path_factory.mktemp("spaces")
    pasted = "".join(random.choice(f"  {SPACES}") if c == " " else c for c in CLEAN)
    assert load(folder, pasted) == load(folder, CLEAN)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"top_bc"', "\u201ctop_bc\u201d"),
        ('"top_bc"', "\u2018top_bc\u2019"),
        ('category == "top_bc" and tops >= -1', "\u201ccategory == 'top_bc' and tops >= -1\u201d"),
        (">= -1", "≥ \u22121"),
        ("-0.5", "\u22120.5"),
        ("-0.5", "\u20130.5"),
        ("[ttbar, W-jets", "[\u201cttbar\u201d, W\u2011jets"),
        ("background", "\u201cbackground\u201d"),
        ("1000", "1000\u200b"),
        ("role", "role\u200b"),
        ("own:", "\u200bown\u00a0:"),
    ],
)
def test_typographic_signs_are_the_plain_ones(tmp_path, old, new):
    assert old in CLEAN
    pasted, clean = (load(tmp_path, text) for text in (CLEAN.replace(old, new), CLEAN))
    assert pasted.to_yaml().replace("'", '"') == clean.to_yaml().replace("'", '"')


def test_paths_and_notes_keep_their_own_characters(tmp_path):
    name = "run\u00a01\u20132.root"
    analysis = load(tmp_path, CLEAN.replace("a.root", name) + "notes: [a\u00a0\u2013 b]")
    assert analysis.samples["ttbar"].files == (str(tmp_path / name),)
    assert analysis.notes == ("a\u00a0\u2013 b",)


def test_a_default_systematic_is_replaced_in_any_letter_case():
    analysis = with_systematics(JES={"shift": "jet_scale", "size": 0.03}, Jer=None)
    assert analysis.all_systematics["jes"].size == 0.03
    assert not {"JES", "jer", "Jer"} & set(analysis.all_systematics)
    with pytest.raises(ConfigError, match="'own' and 'Own' differ only in letter case"):
        with_systematics(own={"up": 1.1}, Own={"up": 1.2})


def test_conditions_ignore_case_without_confusing_two_labels():
    labels = {"HT": np.array([1, 2]), "ht": np.array([2, 1]), "category": "top_bc", "sample": "tw"}
    words = {"category": ["top_bc"], "sample": ["tw"]}
    assert holds("HT == 1 and ht == 2", labels).tolist() == [True, False]
    assert holds("Category in ['TOP_BC']", labels, words)
    for condition, message in (("Ht == 1", "could be HT or ht"), ("sample == 'TW'", "never")):
        with pytest.raises(ConfigError, match=message):
            holds(condition, labels, words)


@pytest.mark.parametrize("name", ["..", "/", "a\0b", "two\nlines"])
def test_a_samples_name_can_be_a_folders(name):
    with pytest.raises(ConfigError, match="cannot be a name"):
        Analysis.parse({"samples": {n: {"files": "a.root"} for n in ("ttbar", name)}}, "file")


@pytest.mark.parametrize(
    "declare",
    [
        lambda: TagPattern(**{"../b": lambda n: n.b == 1}),
        lambda: TagPattern(bb=lambda n: n.b == 2, BB=lambda n: n.B1 == 2),
        lambda: Region({"split": Observable(len, [0, 1])}),
        lambda: Region({"m/j": Observable(len, [0, 1])}),
    ],
)
def test_so_can_those_of_patterns_and_axes(declare):
    with pytest.raises(ConfigError, match="name"):
        declare()


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (1.2, 0.2, "write 1.2 or 0.8"),
        (0.8, 0.2, "write 1.2 or 0.8"),
        (1.2, -0.2, "write 1.2 or 0.8"),
        (1.2, 80, "For 80%, write 0.8"),
        (1.05, 5, "For 5%"),
        (1.2, "20%", "plain number"),
        (1.3, 1.3, "are the same"),
        ([1.02, 0.03], [0.98, 0.97], "write 1.03 or 0.97"),
        ([1.02, 103], [0.98, 0.97], "For 103%, write 1.03"),
    ],
)
def test_a_slip_is_refused_on_either_side(one, other, message):
    bins = {"variable": "met", "boundaries": 50} if isinstance(one, list) else {}
    for up, down in ((one, other), (other, one)):
        with pytest.raises(ConfigError, match=message):
            with_systematics(own={"up": up, "down": down, **bins})


@pytest.mark.parametrize(("one", "other"), [(1.2, 1.18), (2, 0.5), (3, 0.33), (1.8, 0.2), (1.1, 1)])
def test_real_uncertainties_are_accepted_on_either_side(one, other):
    for up, down in ((one, other), (other, one)):
        assert with_systematics(own={"up": up, "down": down}).systematics["own"].down == (down,)


@pytest.mark.parametrize(
    ("systematic", "message"),
    [
        ({"shift": "jet_scale", "size": 1.02}, "For a factor of 1.02, write 0.02"),
        ({"per_bin": "1%"}, "plain number"),
        ({"weights": ["isr_up", "isr_up"]}, "are the same"),
    ],
)
def test_the_other_kinds_have_their_guards(systematic, message):
    with pytest.raises(ConfigError, match=message):
        with_systematics(own=systematic)
