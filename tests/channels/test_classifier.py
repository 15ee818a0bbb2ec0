from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from analyses import TINY_CLASSIFIER
from synthetic_events import THRESHOLDS, random_chunk, setup_for

from vcb_coffea.channels.classifier import FoldedClassifier, fold_folder
from vcb_coffea.channels.classifier_inputs import classifier_inputs
from vcb_coffea.channels.mass_features import mass_features
from vcb_coffea.channels.regions import assign_regions
from vcb_coffea.channels.training_examples import TooFewEventsError, TrainingEvents
from vcb_coffea.config.channels import Classifier
from vcb_coffea.errors import ModelError
from vcb_coffea.events.arrays import as_dataset, flat
from vcb_coffea.events.identity import fold_of
from vcb_coffea.tagging.cards import save_model
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.training.classifier import train_fold


def window_events(n):
    events = assign_regions(as_dataset(random_chunk(n), "ttbar"), THRESHOLDS)
    events["weight_per_fb"] = np.ones(n)
    return events[~ak.is_none(events.w_candidate)]


def test_no_event_is_scored_by_a_network_that_saw_it(tmp_path):
    """Every event of fold 0 is labelled w_qq and none of fold 1, so a leak would show."""
    events = window_events(600)
    fold = fold_of(events, 2)
    events["w_candidate", "category"] = ak.Array(np.where(fold == 0, "w_qq", "non").tolist())
    settings = Classifier(
        **TINY_CLASSIFIER | {"epochs": 8, "learning_rate": 0.02, "optimiser": "adamw"}
    )
    training = TrainingEvents(events, "boosted", setup_for())
    networks = [
        save_model(
            fold_folder(str(tmp_path), index),
            *train_fold(training, index, settings, str(tmp_path / f"{index}.pt"), lambda _: None),
        )
        for index in range(2)
    ]
    classifier = FoldedClassifier("boosted", 5, tuple(networks))
    classifier.save_index(str(tmp_path))
    score = FoldedClassifier.load(str(tmp_path)).score(events, Backend())
    assert score[fold == 0].max() < 0.1
    assert score[fold == 1].min() > 0.8

    replace(classifier, networks=tuple(networks[::-1])).save_index(str(tmp_path))
    with pytest.raises(ModelError, match="trained together"):
        FoldedClassifier.load(str(tmp_path))


def test_folds_follow_identity_and_never_change():
    events = ak.Array({"file_id": np.full(3000, 2**63 + 5, np.uint64), "entry": np.arange(3000)})
    fold = fold_of(events, 5)
    np.testing.assert_array_equal(fold_of(events[::-7], 5), fold[::-7])
    assert np.bincount(fold) == pytest.approx([600] * 5, rel=0.12)
    # Classifiers that users have trained depend on these very values.
    assert fold[:12].tolist() == [3, 1, 1, 1, 3, 2, 1, 1, 0, 3, 4, 3]


def test_classes_weigh_alike_and_too_few_events_are_refused():
    training = TrainingEvents(window_events(2000), "boosted", setup_for())
    _, labels, weights = training.examples(0)
    sums = np.bincount(labels, weights)
    assert sums == pytest.approx([len(flat(training.events.entry)) / 5] * 5, rel=1e-3)
    with pytest.raises(TooFewEventsError, match="too few"):
        training.take(np.arange(3)).require_enough(2)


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
    events = window_events(40)
    together = classifier_inputs(events, "boosted", 5, True)
    shortest = np.argmin(together.lengths, keepdims=True)
    alone = classifier_inputs(events[shortest], "boosted", 5, True)
    np.testing.assert_allclose(alone.features, together.take(shortest).features, atol=1e-5)
    assert len(classifier_inputs(events[:0], "boosted", 5, True)) == 0
