"""Each kind of network learns what its version did, so trained ones need no training again."""

import awkward as ak
import numpy as np
import pytest
from analyses import DATA, TINY_CLASSIFIER
from channel_helpers import setup_for
from versions import assert_as_pinned, changed, pinned

import vcb_coffea as vcb
from vcb_coffea.channels.classifiers.assignment import AssignmentClassifier
from vcb_coffea.channels.classifiers.assignment_training import AssignmentExamples, train_assignment
from vcb_coffea.channels.classifiers.transformer import TransformerClassifier, TransformerExamples
from vcb_coffea.channels.weighting.features import candidate_examples, jet_examples
from vcb_coffea.channels.weighting.response import train_response
from vcb_coffea.config.channels import AssignmentSettings
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.store import from_parquet
from vcb_coffea.pipeline.stages.training_versions import TRAINING_VERSIONS
from vcb_coffea.tagging.cards import save_model
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.training.classifier import train_fold

# These trainings are so short that rounding has little time to grow. With other vector
# instructions, NumPy's moved by 1e-5 and torch's by up to 0.008.
ROUNDING, TORCH_ROUNDING = 1e-3, 0.03
FILE = next(DATA.glob("release_0_2_0/out/tagged/ttbar_cb.*/*.parquet"))


def preselected(channel, classifier=None):
    chunk = from_parquet(FILE.read_bytes(), FILE)
    setup = setup_for(chunk, changes={channel: {"classifier": classifier}})
    processor = vcb.shipped_processor(channel)(setup, channel)
    events = processor.selected(as_dataset(chunk, "ttbar"))
    return processor, ak.with_field(events, flat(events.entry) % 3, "label")


def assignment_output(settings):
    found = {}
    for channel in ("boosted", "resolved"):
        processor, events = preselected(channel)
        design = processor.classifier
        examples = AssignmentExamples.of(events, design, 5, 2)
        folds = tuple(train_assignment(examples, fold, settings, 1) for fold in (0, 1))
        score = AssignmentClassifier(5, design.sees_candidate, folds).score(events)
        found[channel] = score.tolist()
    return found


def test_assignment():
    output = assignment_output(AssignmentSettings())
    assert_as_pinned("assignment", TRAINING_VERSIONS["assignment"], output, ROUNDING)


def test_the_guard_sees_a_planted_fault(monkeypatch):
    monkeypatch.setattr("vcb_coffea.channels.classifiers.assignment_training._FEWEST_STEPS", 31)
    found = changed(
        assignment_output(AssignmentSettings()), pinned("assignment")["output"], ROUNDING
    )
    assert found == ["boosted", "resolved"]


def test_response():
    _, events = preselected("boosted")
    candidates = candidate_examples(ak.drop_none(events.w_candidate, axis=0), (0, 0.1, 0.5, 1))
    output = {}
    for name, examples, outcomes in (("jets", jet_examples(events), 5), ("d_bc", candidates, 3)):
        response, first = train_response(examples, outcomes, seed=1), examples.features[:10]
        output[name] = response(first).ravel().tolist()
        output[f"{name} errors"] = response.varied(first).std(axis=2).ravel().tolist()
    assert_as_pinned("response", TRAINING_VERSIONS["response"], output, ROUNDING)


@pytest.mark.parametrize("optimiser", ["ranger", "adamw", "muon"])
def test_transformer(tmp_path, optimiser):
    changes = {"mass_features": True, "optimiser": optimiser, "learning_rate": 0.01, "epochs": 6}
    processor, events = preselected("boosted", TINY_CLASSIFIER | changes | {"dropout": 0})
    chances = 0.5 * np.eye(5)[flat(events.jets.region)] + 0.1
    events["jets", "chances"] = ak.unflatten(chances, ak.num(events.jets))
    examples = TransformerExamples(events, processor.classifier, processor.settings, 1)
    trained = train_fold(examples, 0, "boosted", f"{tmp_path}/checkpoint.pt", lambda _: None)
    classifier = TransformerClassifier(5, True, (save_model(tmp_path, *trained),), True)
    output = {"score": classifier.score(events, Backend()).tolist()}
    version = TRAINING_VERSIONS["transformer"]
    assert_as_pinned(f"transformer_{optimiser}", version, output, TORCH_ROUNDING)
