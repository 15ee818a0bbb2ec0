"""A user's function, XGBoost model or ONNX file is a channel's classifier, as the docs show."""

import pickle
import re
import runpy
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import awkward as ak
import numpy as np
import onnx
import pytest
import xgboost
from analyses import DATA, QUICK, write_yaml
from onnx import TensorProto, helper
from ruamel.yaml import YAML

import vcb_coffea as vcb
from vcb_coffea.errors import ModelError
from vcb_coffea.events.arrays import flat
from vcb_coffea.pipeline.check import check_analysis
from vcb_coffea.tagging.inference import Backend

PAGE = (Path(__file__).parents[2] / "docs/classifiers.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S))
KINDS, CHANNELS = map(YAML(typ="safe").load, re.findall(r"```yaml\n(.*?)```", PAGE, re.S))
HERE = vcb.RunOptions(workers=0)
NOMINAL = {"variation": "nominal"}


@pytest.fixture(scope="module")
def playground(tmp_path_factory):
    """With a few events in place of the demo's, after the page's training."""
    folder, samples = tmp_path_factory.mktemp("playground"), {}
    assert len(FILES) == PAGE.count("```python")
    for name in ("tagged", "processors"):
        (folder / name).mkdir()
    for name, cross_section in (("ttbar", 27), ("ttbar_cb", 0.022)):
        file = f"tagged/{name}-resolved.parquet"
        shutil.copy(next(DATA.glob(f"release_0_2_0/out/tagged/{name}.*/*")), folder / file)
        samples[name] = {"slices": {"resolved": {"files": file, "cross_section": cross_section}}}
    samples["ttbar_cb"] |= {"role": "signal", "replaces": "ttbar"}
    write_yaml(
        folder / "analysis.yml", QUICK | {"samples": samples, "processors": {"boosted": None}}
    )
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        runpy.run_path("train.py")
        del sys.modules["processors.features"], sys.modules["processors"]
    return folder


def analysis_with(playground, file, **own):
    processors = {"resolved": None, "own": str(playground / "processors" / file)}
    analysis = vcb.Analysis.load(playground / "analysis.yml")
    return analysis.changed(processors=processors, channels={"own": own})


def selected(playground, processor):
    file = playground / "tagged/ttbar-resolved.parquet"
    return processor.selected(vcb.open_events(file, dataset="ttbar/resolved"))


def test_the_pages_bdt_scores_each_event_with_the_model_that_did_not_see_it(playground, tmp_path):
    tree = YAML(typ="safe").load(playground / "analysis.yml") | CHANNELS
    tree["processors"] |= {"boosted": None, "resolved": None}
    file = write_yaml(playground / "with_bdt.yml", tree)
    assert check_analysis(vcb.Analysis.load(file)).problems == []
    histograms = vcb.fill_analysis(file, tmp_path, vcb.RunOptions(workers=1))
    described = histograms.provenance["classifiers"]["bdt"]
    assert (described["kind"], len(described["sha256"])) == ("xgboost", 2)
    channel = histograms.channels["bdt"]
    assert channel["weighted"].axes["score"].edges.tolist() == [0, 0.2, 0.4, 0.6, 0.8, 1]
    assert channel["weighted"].values().any()

    events = selected(playground, vcb.prepare_analysis(file, tmp_path, HERE).processor("bdt"))
    features = runpy.run_path(playground / "processors/features.py")["features"](events)
    matrix = np.column_stack(list(map(flat, features.values())))
    given = xgboost.DMatrix(matrix, feature_names=list(features))
    models = (xgboost.Booster(model_file=playground / f"processors/bdt_{n}.json") for n in (0, 1))
    scores, fold = [model.predict(given) for model in models], vcb.fold_of(events, 2)
    plot = channel["score"][NOMINAL | {"dataset": "ttbar"}].project("score")
    right, wrong = (
        np.histogram(np.choose(n, scores), plot.axes[0].edges, weights=flat(events.weight_per_fb))[
            0
        ]
        for n in (fold, 1 - fold)
    )
    assert plot.values() == pytest.approx(right)
    assert plot.values() != pytest.approx(wrong)

    (playground / "processors/bdt_0.json").rename(tmp_path / "moved.json")
    with pytest.raises(ModelError, match=r"bdt_0\.json: cannot be read"):
        vcb.fill_analysis(file, tmp_path, HERE)
    shutil.move(tmp_path / "moved.json", playground / "processors/bdt_0.json")


def test_drawn_tags_give_what_the_exact_sum_over_tags_does(playground, tmp_path):
    """A score of 0.75 for two B1 jets is also a pattern of tags, which is summed exactly."""
    (playground / "processors/two.py").write_text(
        "import awkward as ak\nimport vcb_coffea as vcb\n"
        "class Drawn(vcb.shipped_processor('resolved')):\n"
        "    classifier = vcb.FunctionClassifier(\n"
        "        lambda e: 0.75 * (ak.sum(e.jets.region == 0, axis=1) >= 2))\n"
        "    def objects(self, events): return ak.with_field(events, events.jets[:, :6], 'jets')\n"
        "    def regions(self): return {'all': vcb.Region({'x': vcb.Score([0, 0.5, 1])})}\n"
        "    def controls(self): return {}\n"
        "class Summed(Drawn):\n"
        "    classifier = None\n"
        "    def regions(self):\n"
        "        x = vcb.TagPattern(few=lambda n: n.B1 < 2, two=lambda n: True)\n"
        "        return {'all': vcb.Region({'x': x})}\n"
    )
    analysis = analysis_with(playground, "two.py:Drawn", samplings=256)
    analysis = analysis.changed(processors={"summed": f"{playground}/processors/two.py:Summed"})
    channels = vcb.fill_analysis(analysis, tmp_path, HERE).channels
    drawn, summed, direct = (
        channels[name][method][NOMINAL].project("x").values()
        for name, method in (("own", "weighted"), ("summed", "weighted"), ("own", "direct"))
    )
    assert drawn == pytest.approx(summed, rel=0.05)
    assert direct != pytest.approx(summed, rel=0.05)


def test_the_pages_function_runs(playground, tmp_path):
    channel = vcb.fill_analysis(analysis_with(playground, "counting.py"), tmp_path, HERE)
    assert np.count_nonzero(channel.channels["own"]["score"].project("score").values()) > 3


@pytest.mark.parametrize(
    ("score", "message"),
    [
        ("events.jets.prob_b[:, 0]", "their scores only with `samplings: 0`"),
        ("events.met.pt", r"gave the score \d.*not from 0 to 1"),
        ("events.met.pt * float('nan')", "gave the score nan"),
        ("ak.firsts(events.jets[events.jets.pt > 300].eta) ** 2", "None for some events"),
        ("[0.5] * (len(events) + 1)", "one score for each event"),
    ],
)
def test_a_score_that_cannot_be_used_is_refused(playground, refused, score, message):
    text = FILES["processors/counting.py"]
    wrong = text.replace("ak.mean(events.jets.region <= 1, axis=1)", score)
    (playground / "processors/wrong.py").write_text(wrong)
    refused(analysis_with(playground, "wrong.py"), message)


def test_without_drawn_tags_it_may_read_the_taggers_scores(playground, tmp_path):
    text = FILES["processors/counting.py"].replace("region <= 1", "prob_b")
    (playground / "processors/scores.py").write_text(text)
    analysis = analysis_with(playground, "scores.py", samplings=0)
    channel = vcb.fill_analysis(analysis, tmp_path, HERE).channels["own"]
    assert "weighted" not in channel
    assert channel["direct"].values().any()


def test_the_pages_kinds_are_those_that_are_trained(playground, refused):
    analysis = vcb.Analysis.parse({"samples": {"ttbar": {"files": "x.root"}}, **KINDS}, "page")
    assert (analysis.boosted.wanted_kind, analysis.resolved.wanted_kind) == (
        "transformer",
        "assignment",
    )
    default = {"classifier": {"assignment": None, "epochs": 10}}
    unclear = vcb.Analysis.load(playground / "analysis.yml").changed(resolved=default)
    refused(unclear, r"add `kind: transformer`.*write `classifier\.assignment\.epochs`")


EVENTS = ak.Array({"id": np.arange(50, dtype=np.uint64), "x": np.linspace(-2, 2, 50)})
EVENTS["y"] = EVENTS.x**2


def logistic_onnx(path, inputs, weights):
    """The sigmoid of weighted sums of its inputs, beside a label as converters of trees add."""
    nodes = [
        helper.make_node("Concat", list(inputs), ["all"], axis=1),
        helper.make_node("MatMul", ["all", "weights"], ["sum"]),
        helper.make_node("Sigmoid", ["sum"], ["probabilities"]),
        helper.make_node("ArgMax", ["sum"], ["label"], axis=1),
    ]
    port = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "test",
        [port(name, TensorProto.FLOAT, [None, width]) for name, width in inputs.items()],
        [port("label", TensorProto.INT64, None), port("probabilities", TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(np.float32(weights), "weights")],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


def sigmoid(values):
    return 1 / (1 + np.exp(-flat(values)))


@pytest.mark.parametrize(
    ("ports", "inputs"),
    [
        ({"input": 2}, lambda e: {"x": e.x, "y": e.y}),
        ({"input": 2}, lambda e: np.column_stack([flat(e.x), flat(e.y)])),
        ({"input": 2}, lambda e: e[["x", "y"]]),
        ({"x": 1, "y": 1}, lambda e: {"y": e.y, "x": e.x}),
    ],
)
def test_onnx_folds(tmp_path, ports, inputs):
    files = [logistic_onnx(tmp_path / f"{n}.onnx", ports, [[1], [n]]) for n in range(3)]
    classifier = vcb.OnnxClassifier(files, inputs, fold=lambda e: e.id % 3)
    expected = sigmoid(EVENTS.x + np.arange(50) % 3 * EVENTS.y)
    assert classifier.score(EVENTS, Backend()) == pytest.approx(expected, rel=1e-5)


def test_several_classes_need_a_column(tmp_path):
    file = logistic_onnx(tmp_path / "two.onnx", {"x": 1}, [[-1, 1]])
    with pytest.raises(ModelError, match="say which is the signal's"):
        vcb.OnnxClassifier(file, lambda e: e.x).score(EVENTS, Backend())
    score = vcb.OnnxClassifier(file, lambda e: e.x, column=1).score(EVENTS, Backend())
    assert score == pytest.approx(sigmoid(EVENTS.x), rel=1e-5)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_xgboost_matches_features_by_name_and_stops_where_its_training_did(tmp_path, suffix):
    table, truth = ak.to_dataframe(EVENTS[["x", "y"]]), flat(EVENTS.x) > 0.5
    model = xgboost.XGBClassifier(n_estimators=30, early_stopping_rounds=3, n_jobs=1)
    model.fit(table, truth, eval_set=[(table, flat(EVENTS.x) > -0.2)], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model(file := tmp_path / f"model.{suffix}")
    score = vcb.XGBoostClassifier(file, lambda e: {"y": e.y, "x": e.x}).score(EVENTS, Backend())
    assert score == pytest.approx(model.predict_proba(table)[:, 1])
    with pytest.raises(ModelError, match="was trained with x, y, but `inputs` gives x, z"):
        vcb.XGBoostClassifier(file, lambda e: {"x": e.x, "z": e.y}).score(EVENTS, Backend())


@pytest.mark.parametrize("kind", ["XGBoostClassifier", "OnnxClassifier"])
@pytest.mark.parametrize("content", [pickle.dumps({"a": 1}), b"{", b""])
def test_a_file_that_is_no_model_is_named(tmp_path, kind, content):
    (tmp_path / "model.bin").write_bytes(content)
    with pytest.raises(ModelError, match=r"model\.bin: "):
        getattr(vcb, kind)(tmp_path / "model.bin", lambda e: e.x).score(EVENTS, Backend())


def test_folds_that_cannot_be_right_are_refused(tmp_path):
    file = logistic_onnx(tmp_path / "one.onnx", {"x": 1}, [[1]])
    with pytest.raises(ModelError, match="two folds have the same model"):
        vcb.OnnxClassifier([file, file], lambda e: e.x)
    with pytest.raises(ModelError, match="a number from 0 to 1"):
        vcb.FunctionClassifier([sigmoid] * 2, fold=lambda e: e.id % 3).score(EVENTS, Backend())
