"""Processors that are ready to run on events in memory, with no pipeline."""

from dataclasses import replace

import awkward as ak
import numpy as np
from synthetic_events import THRESHOLDS

import vcb_coffea as vcb
from vcb_coffea.channels.classifiers.assignment import AssignmentClassifier
from vcb_coffea.channels.classifiers.assignment_training import AssignmentExamples, train_assignment
from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.flavour_tagging import FlavourUncertainties
from vcb_coffea.channels.setup import Dataset, Responses, Setup
from vcb_coffea.channels.variations import Variations
from vcb_coffea.channels.weighting.features import candidate_examples, jet_examples
from vcb_coffea.channels.weighting.response import train_response
from vcb_coffea.config.channels import AssignmentSettings
from vcb_coffea.config.systematics import DEFAULT_SYSTEMATICS
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.dataset import as_dataset

EDGES = [0, 0.05, 0.1, 0.25, 0.5, 0.75, 1]


def setup_for(chunk, systematics=None, changes=None, scale=1e9, **dataset):
    """One dataset, `ttbar`, with coarse bins and only the systematics that are given."""
    tree = {
        "samples": {"ttbar": {"files": "unused.root"}, "other": {"files": "unused.root"}},
        "systematics": dict.fromkeys(DEFAULT_SYSTEMATICS) | (systematics or {}),
        "boosted": {"d_bc_edges": EDGES, "score_edges": EDGES},
        "resolved": {"score_edges": EDGES},
    }
    analysis = vcb.Analysis.parse(tree, "test").changed(**changes or {})
    datasets = {"ttbar": Dataset("ttbar", dict.fromkeys(("boosted", "resolved"), scale), **dataset)}
    plan = Variations.plan(analysis, {"ttbar": chunk.contents})
    variations = dict.fromkeys(("boosted", "resolved"), plan)
    return Setup(analysis, datasets, THRESHOLDS, FlavourUncertainties.load(None), variations)


class ByB1Jets(Classifier):
    """A classifier whose score is known: a quarter for each jet in B1."""

    def score(self, events, backend):
        return np.minimum(flat(ak.sum(events.jets.region == 0, axis=1)), 4) / 4


class ByKinematics(Classifier):
    """One that any shift of a jet or of missing pT moves."""

    def score(self, events, backend):
        return flat(np.tanh((ak.sum(events.jets.pt, axis=1) + 3 * events.met.pt) / 1500))


def with_responses(setup, chunk):
    events = vcb.shipped_processor("boosted")(setup, "boosted").prepared(as_dataset(chunk, "ttbar"))
    edges = setup.analysis.boosted.d_bc_edges
    candidates = candidate_examples(ak.drop_none(events.w_candidate, axis=0), edges)
    jets = train_response(jet_examples(events), 5, seed=1, most_steps=150)
    d_bc = train_response(candidates, len(edges) - 1, seed=1, most_steps=150)
    return replace(setup, responses=Responses(jets, {edges: d_bc}))


def trained_assignment(processor, events, label, folds=2, epochs=1):
    design, max_jets = processor.classifier, processor.settings.max_jets
    examples = AssignmentExamples.of(ak.with_field(events, label, "label"), design, max_jets, folds)
    settings = AssignmentSettings(width=8, epochs=epochs)
    contents = tuple(train_assignment(examples, fold, settings, 1) for fold in range(folds))
    return AssignmentClassifier(max_jets, design.sees_candidate, contents)


def run(channel, chunk, setup=None, classifier=None, processor=None):
    setup = replace(setup or setup_for(chunk), classifiers={channel: classifier or ByB1Jets()})
    made = (processor or vcb.shipped_processor(channel))(setup, channel)
    return vcb.run_processor(made, as_dataset(chunk, "ttbar"))
