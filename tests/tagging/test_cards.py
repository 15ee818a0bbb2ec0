import pickle

import numpy as np
import pytest
from tagging_helpers import pooling_onnx, pooling_tagger

from vcb_coffea.errors import ConfigError, FormatError, ModelError
from vcb_coffea.tagging.cards import (
    Model,
    ModelCard,
    load_model,
    published_card,
    resolve_model,
    save_model,
)

CARD = {
    "name": "three",
    "kind": "small_r",
    "classes": ["b", "c", "light_q", "light_g"],
    "groups": {"light": ["light_*", "light_q"]},
}
SCORES = np.array([[0.4, 0.3, 0.2, 0.1], [0, 0, 1, 0]], dtype=np.float32)


def card_with(**changes):
    return ModelCard.parse(CARD | changes, "card.yml")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("light", [0.3, 1]),
        ("b + b + c * 2", [1.4, 0]),
        ("b / (b + c)", [4 / 7, 0]),
        ("b / (2e-1 * c +\n 0.8 * (light_q + light_g))", [0.4 / 0.3, 0]),
    ],
)
def test_discriminants(formula, expected):
    card = card_with(discriminants={"d": formula})
    assert card.discriminant("d", SCORES) == pytest.approx(expected)


def test_an_infinite_ratio_is_an_error():
    with pytest.raises(ModelError, match="not finite"):
        card_with().evaluate("light / b", SCORES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discriminants": {"d": "b / (b + s)"}}, "'s' is not a group or a class"),
        ({"discriminants": {"d": "b / b + c"}}, "cannot read"),
        ({"discriminants": {"d": "b - c"}}, "cannot read"),
        ({"discriminants": {"d": "max(b, c)"}}, "cannot read"),
        ({"discriminants": {"d": "1e999 * b"}}, "cannot read"),
        ({"discriminants": {"d": "b + " * 300 + "b"}}, "limit"),
        ({"groups": {"tau": ["tau_*"]}}, "no class matches"),
        ({"groups": {"tau": []}}, "is empty"),
        ({"regression": ["b"]}, "repeated"),
        ({"name": "../up"}, "name"),
    ],
)
def test_faults_in_a_card_are_named(changes, message):
    with pytest.raises(ConfigError, match=f"card.yml.*{message}"):
        card_with(**changes)


def test_published_cards_group_the_documented_outputs():
    sophon, small = published_card("large_r"), published_card("small_r")
    assert [sophon.members(name) for name in ("bc", "cs", "bq", "bqq")] == [
        [4],
        [5],
        [6],
        [70, 127],
    ]
    assert sophon.members("qcd") == list(range(161, 188))
    assert [small.members(name) for name in "bc"] == [[0, 1, 17], [2, 3, 18]]
    assert small.members("udsg") == [*range(4, 11), *range(19, 23)]
    uniform = np.full((1, 188), 1 / 188)
    assert sophon.discriminant("t_hvv", uniform) == pytest.approx(9 / (9 + 27 + 2))


def test_sophons_classes_are_in_the_published_order(shared):
    names = (shared / "sophon_classes.txt").read_text().split()
    assert list(published_card("large_r").classes) == names


def test_a_model_survives_saving_and_pickling(tmp_path):
    model = pooling_tagger()
    saved = save_model(tmp_path / "my model", model.card, model.onnx)
    assert resolve_model("my model", "small_r", base=tmp_path) == saved
    assert pickle.loads(pickle.dumps(saved)).fingerprint == model.fingerprint


def test_the_fingerprint_follows_weights_and_meaning_but_not_the_name():
    model = pooling_tagger()
    regrouped = model.card.model_copy(update={"groups": model.card.groups | {"b": ("b",)}})
    assert pooling_tagger(name="other").fingerprint == model.fingerprint
    assert pooling_tagger(seed=1).fingerprint != model.fingerprint
    assert Model(regrouped, model.onnx).fingerprint != model.fingerprint


def test_a_card_typed_on_windows(tmp_path):
    text = "Name: mine\r\nKind: Small_R \r\nclasses: [b, c]\r\ninputs: {max_particles: 1e2}\r\n"
    (tmp_path / "card.yml").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "model.onnx").write_bytes(pooling_onnx(2))
    card = load_model(tmp_path).card
    assert (card.kind, card.inputs.max_particles) == ("small_r", 100)


def test_faults_in_a_model_folder(tmp_path):
    with pytest.raises(ModelError, match="no such model; use published, compact"):
        resolve_model(tmp_path / "absent.onnx", "small_r")
    with pytest.raises(ModelError, match=r"no card\.yml"):
        resolve_model(tmp_path, "small_r")
    save_model(tmp_path, card_with(), pooling_onnx(4))
    with pytest.raises(ModelError, match="small_r model, where a large_r"):
        resolve_model(tmp_path, "large_r")
    (tmp_path / "model.onnx").write_bytes(pooling_onnx(4, seed=1))
    with pytest.raises(ModelError, match="sha256"):
        load_model(tmp_path)
    (tmp_path / "card.yml").write_text("format_version: 2\nnew_key: 1\n")
    with pytest.raises(FormatError, match="version 2"):
        load_model(tmp_path)
