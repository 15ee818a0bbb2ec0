from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from analyses import DATA, TINY_CLASSIFIER
from channel_helpers import setup_for, trained_assignment
from synthetic_events import random_chunk

import vcb_coffea as vcb
from vcb_coffea.channels.classifiers import assignment_training, kinematics, store
from vcb_coffea.channels.classifiers.design import TooFewEventsError, balanced
from vcb_coffea.channels.classifiers.mass_features import mass_features
from vcb_coffea.channels.classifiers.transformer import TransformerClassifier, TransformerExamples
from vcb_coffea.channels.classifiers.transformer_inputs import transformer_inputs
from vcb_coffea.channels.perceptron import Perceptron
from vcb_coffea.channels.tags import with_tags
from vcb_coffea.errors import ModelError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.identity import fold_by_entry, fold_of
from vcb_coffea.events.schema import Quark
from vcb_coffea.tagging.cards import save_model
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.training.classifier import train_fold


def preselected(channel, n, **changes):
    chunk = random_chunk(n)
    processor = vcb.shipped_processor(channel)(setup_for(chunk, changes=changes), channel)
    return processor, processor.selected(as_dataset(chunk, "ttbar"))


def transformer_examples(processor, events, label):
    own = ak.unflatten(np.eye(5)[flat(events.jets.region)], ak.num(events.jets))
    events = ak.with_field(ak.with_field(events, own, ("jets", "chances")), label, "label")
    return TransformerExamples(events, processor.classifier, processor.settings, 0)


def test_no_event_is_scored_by_a_transformer_that_saw_it(tmp_path):
    """Every event of fold 0 is labelled w_qq and none of fold 1, so a leak would show."""
    settings = TINY_CLASSIFIER | {"epochs": 8, "learning_rate": 0.02, "optimiser": "adamw"}
    processor, events = preselected("boosted", 600, boosted={"classifier": settings})
    fold, folder = fold_of(events, 2), str(tmp_path)
    examples = transformer_examples(processor, events, 3 * fold)
    networks = tuple(
        save_model(
            store.fold_folder(folder, n),
            *train_fold(examples, n, "boosted", f"{folder}/{n}.pt", lambda _: None),
        )
        for n in range(2)
    )
    classifier = TransformerClassifier(5, True, networks)
    store.StoredClassifier(classifier, {}).save_index(folder)
    score = store.load_classifier(folder).classifier.score(events, Backend())
    assert score[fold == 0].max() < 0.1
    assert score[fold == 1].min() > 0.8

    store.StoredClassifier(replace(classifier, networks=networks[::-1]), {}).save_index(folder)
    with pytest.raises(ModelError, match="trained together"):
        store.load_classifier(folder)


def test_no_event_is_scored_by_an_assignment_network_that_saw_it():
    """The folds have opposite rules, so each is scored wrongly unless its own rule leaks in."""
    processor, events = preselected("boosted", 3000)
    is_signal = (flat(events.w_candidate.pt) > 240) ^ (fold_of(events, 2) == 1)
    score = trained_assignment(processor, events, 1 - is_signal, epochs=20).score(events)
    assert np.median(score[is_signal]) < 0.3 * np.median(score[~is_signal])


def test_folds_follow_identity_and_never_change():
    events = ak.Array({"file_id": np.full(3000, 2**63 + 5, np.uint64), "entry": np.arange(3000)})
    events["id"] = np.arange(3000, dtype=np.uint64)
    fold = fold_of(events, 5)
    np.testing.assert_array_equal(fold_of(events[::-7], 5), fold[::-7])
    assert np.bincount(fold) == pytest.approx([600] * 5, rel=0.12)
    # Classifiers that users have trained depend on these very values.
    assert fold[:12].tolist() == [2, 4, 0, 2, 1, 2, 1, 3, 3, 3, 1, 0]
    assert fold_by_entry(events, 5)[:12].tolist() == [3, 1, 1, 1, 3, 2, 1, 1, 0, 3, 4, 3]


def test_classifiers_of_format_version_1_open():
    for channel, sees_candidate in (("boosted", True), ("resolved", False)):
        stored = store.load_classifier(str(DATA / "release_0_1_0/classifiers" / channel))
        assert (stored.kind, stored.context) == ("transformer", None)
        assert stored.classifier.sees_candidate == sees_candidate
        assert stored.classifier.folds_by_entry


def test_classes_weigh_alike_and_too_few_events_are_refused():
    label = np.arange(1000) % 7 // 3
    weights = balanced(label, np.random.default_rng(1).uniform(1, 5, 1000))
    assert np.bincount(label, weights) == pytest.approx([1000 / 3] * 3, rel=1e-3)
    processor, events = preselected("boosted", 8)
    label = np.arange(len(events)) % 2
    labelled = ak.with_field(events, label, "label")
    for examples in (
        transformer_examples(processor, events, label),
        assignment_training.AssignmentExamples.of(labelled, processor.classifier, 5, 2),
    ):
        with pytest.raises(TooFewEventsError, match="too few"):
            examples.require_enough(2)


def test_the_assignment_networks_gradients_equal_finite_differences():
    _, events = preselected("resolved", 30)
    rng, rows = np.random.default_rng(1), np.arange(6)
    batch = kinematics.kinematics_of(events, 4, False).take(rows, 4, np.float64)
    inputs = assignment_training._inputs(batch, 3)
    networks = [Perceptron.untrained(x, 4, n, rng) for x, n in zip(inputs, (2, 1), strict=True)]
    for network in networks:
        network.parameters[:] = [rng.normal(0, 0.3, one.shape) for one in network.parameters]
    truth = np.array([rng.permutation(5)[:4] for _ in rows])
    kind, weight = rows % 2, rng.random(6)
    chosen, free = kinematics.choices(4, 3)

    def loss():
        hadronic, leptonic = (net(x) for net, x in zip(networks, inputs, strict=True))
        logits = hadronic.reshape(6, -1, 1, 2) + leptonic.reshape(6, 1, 5, 1)
        total = (np.exp(logits) * free[..., None]).sum(axis=(1, 2, 3))
        choice = [chosen.tolist().index(list(one[:3])) for one in truth]
        return weight @ (np.log(total) - logits[rows, choice, truth[:, 3], kind])

    found = assignment_training._gradients(networks, batch, truth, kind, weight)
    parameters = [values for network in networks for values in network.parameters]
    for values, gradient in zip(parameters, found, strict=True):
        step, before = 1e-6 * rng.normal(size=values.shape), loss()
        values += step
        assert loss() - before == pytest.approx((gradient * step).sum(), rel=1e-3, abs=1e-9)
        values -= step


def test_the_likelihood_ratio_wants_a_b_tag_on_the_jet_of_the_ws_down_quark():
    """Here the jets are, by falling pT, the two top b's and then the W's c and down quarks."""
    processor, events = preselected("resolved", 4000)
    events["jets"] = events.jets[:, :4]
    is_wcb, rng = flat(events.is_wcb), np.random.default_rng(1)
    quarks = [Quark.HADRONIC_TOP_B, Quark.LEPTONIC_TOP_B, Quark.W_UP, Quark.W_DOWN]
    flavour = np.where(is_wcb[:, None], [5, 5, 4, 5], [5, 5, 4, 0])
    events["jets", "quarks"] = ak.from_regular(np.tile(quarks, (len(events), 1)))
    events["jets", "hadron_flavour"] = ak.from_regular(flavour)
    tags = np.where(
        rng.random(flavour.shape) < 0.6, np.select([flavour == 5, flavour == 4], [0, 2], 4), 4
    )
    events = with_tags(events, tags.ravel())
    classifier = trained_assignment(
        processor, events, np.where(is_wcb, 0, 1 + flat(events.entry) % 2), epochs=8
    )

    def score(*tags):
        return np.median(classifier.score(with_tags(events[:200], np.tile(tags, 200))))

    assert score(0, 0, 2, 0) > 0.9
    assert score(0, 0, 2, 4) < 0.1
    assert score(4, 4, 2, 0) > 3 * score(0, 4, 2, 4)


def test_the_boosted_classifiers_see_nothing_of_the_candidates_content():
    processor, events = preselected("boosted", 200)
    bare = ak.with_field(events, events.w_candidate[["pt", "eta", "phi", "mass"]], "w_candidate")
    bare = ak.without_field(bare, "large_jets")
    classifier = trained_assignment(processor, events, flat(events.entry) % 3)
    np.testing.assert_array_equal(classifier.score(bare), classifier.score(events))
    full, blind = (transformer_inputs(e, True, 5) for e in (events, bare))
    np.testing.assert_array_equal(full.features, blind.features)
    np.testing.assert_array_equal(full.lengths, 3 + np.minimum(flat(ak.num(events.jets)), 5))
    np.testing.assert_allclose(full.vectors[full.offsets[:-1] + 2, 3], events.w_candidate.E, 1e-5)


def test_a_score_does_not_depend_on_the_other_events():
    processor, events = preselected("resolved", 300)
    classifier = trained_assignment(processor, events, flat(events.entry) % 3)
    np.testing.assert_allclose(
        classifier.score(events[5::9]), classifier.score(events)[5::9], 1e-12
    )


def test_mass_features_find_the_w_and_the_top():
    w_mass, top_mass = 80, 170
    b_energy = (top_mass**2 - w_mass**2) / (2 * w_mass)
    # A lepton, then the b and the two quarks of a top in its W's rest frame, then a stray jet.
    objects = [
        [0, 0, 9, 9],
        [0, b_energy, 0, b_energy],
        [40, 0, 0, 40],
        [-40, 0, 0, 40],
        [1, 0, 0, 1],
    ]
    is_jet = np.array([[False, True, True, True, True]])
    kinds = [
        is_jet & (np.arange(5) == 1),
        is_jet & (np.arange(5) == 2),
        is_jet & (np.arange(5) > 2),
    ]
    (found,) = mass_features(np.array([objects], np.float32), is_jet, kinds, None) / 2
    assert found[3, 2] == found[2, 3] == pytest.approx(1)
    assert found[[0, 1, 4], 4] == pytest.approx([0, 1, 0], abs=0.05)
    assert found[2:4, 4].max() < 0.2
    assert found[[0, 2, 3, 4], 5] == pytest.approx([0, 1, 1, 0], abs=0.05)


def test_mass_features_of_an_event_do_not_depend_on_the_others():
    events = preselected("boosted", 40)[1]
    together = transformer_inputs(events, True, 5, True)
    shortest = np.argmin(together.lengths, keepdims=True)
    alone = transformer_inputs(events[shortest], True, 5, True)
    np.testing.assert_allclose(alone.features, together.take(shortest).features, atol=1e-5)
    assert len(transformer_inputs(events[:0], True, 5, True)) == 0
