"""Any channel can have settings of its own."""

import pytest
from analyses import DATA, write_yaml
from ruamel.yaml import YAML

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import ConfigError

BASE = {
    "samples": {"ttbar": {"files": "x.root"}},
    "processors": {"Muon": "own.py"},
    "resolved": {
        "min_tags": 2,
        "parameters": {"flavour": 11, "min_pt": 30},
        "classifier": {"folds": 3, "model": "trained", "assignment": {"width": 8}},
    },
}


def settings_of(own):
    analysis = Analysis.parse(BASE | {"channels": {"MUON": own}}, "test")
    return analysis.for_channel("muon", "resolved").resolved


def test_what_a_channel_leaves_out_comes_from_its_topologys_section():
    found = settings_of({"Max_Jets": 4, "parameters": {"flavour": 13}})
    assert (found.max_jets, found.min_tags, found.samplings) == (4, 2, 16)
    assert found.parameters == {"flavour": 13, "min_pt": 30}
    assert found.classifier.model == "trained"
    assert settings_of({"min_tags": 3}).min_tags == 3  # although that is the default
    assert settings_of(None).min_tags == 2


def test_a_classifier_of_its_own_is_trained_and_may_be_of_the_other_kind():
    same = settings_of({"classifier": {"assignment": {"epochs": 9}}}).classifier
    assert (same.folds, same.model, same.assignment.width, same.assignment.epochs) == (
        3,
        None,
        8,
        9,
    )
    other = settings_of({"classifier": {"kind": "transformer", "epochs": 9}})
    assert (other.wanted_kind, other.classifier.folds) == ("transformer", 3)


def test_they_survive_being_written_and_changed(tmp_path):
    own = {"muon": {"score_edges": [0, 0.5, 1], "classifier": {"model": "mine"}}}
    analysis = Analysis.load(write_yaml(tmp_path / "analysis.yml", BASE | {"channels": own}))
    (tmp_path / "again.yml").write_text(analysis.to_yaml())
    assert Analysis.load(tmp_path / "again.yml") == analysis
    found = analysis.changed(resolved={"min_tags": 1}).for_channel("muon", "resolved").resolved
    assert (found.min_tags, found.classifier.model) == (1, str(tmp_path / "mine"))
    assert analysis.for_channel("resolved", "resolved") == analysis


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({"muons": {}}, "nothing under `processors` is named 'muons'"),
        ({"resolved": {}}, "go under the top-level key `resolved`"),
        ({"muon": {"min_tag": 1}}, r"channels\.muon: unknown key 'min_tag'; did you mean"),
        ({"muon": {"max_jets": 99}}, r"channels\.muon\.max_jets"),
        ({"muon": {"min_jet_dr": 1}}, r"channels\.muon: unknown key 'min_jet_dr'"),
    ],
)
def test_mistakes_are_named(channels, message):
    with pytest.raises(ConfigError, match=message):
        Analysis.parse(BASE | {"channels": channels}, "test").for_channel("muon", "resolved")


def test_a_resolved_file_of_release_0_2_0_keeps_the_transformer_that_epochs_chose():
    stored = YAML(typ="safe").load(DATA / "release_0_2_0/out/analysis.resolved.yml")
    defaults = {"assignment": None, "epochs": 10}
    stored["resolved"]["classifier"] |= defaults
    assert Analysis.parse(stored, "test").resolved.classifier.kind == "transformer"
    typed = Analysis.parse(BASE, "test").changed(resolved={"classifier": defaults})
    assert typed.resolved.unclear_key == "epochs"
