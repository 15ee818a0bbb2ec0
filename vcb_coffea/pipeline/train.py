"""The training stage: load each channel's classifier, or train the folds that are missing."""

from importlib.util import find_spec

import awkward as ak

from vcb_coffea.channels.classifier import INDEX_FILE, FoldedClassifier, fold_folder
from vcb_coffea.channels.regions import assign_regions
from vcb_coffea.channels.setup import Setup
from vcb_coffea.channels.training_examples import TrainingEvents
from vcb_coffea.errors import ModelError
from vcb_coffea.pipeline.kept import KeptEvents
from vcb_coffea.pipeline.keys import code_digest, digest
from vcb_coffea.pipeline.subsample import subsample
from vcb_coffea.pipeline.workbench import Workbench
from vcb_coffea.tagging.cards import CARD_FILE, ONNX_FILE, load_model, save_model


def load_named(folder: str, channel: str, max_jets: int) -> FoldedClassifier:
    classifier = FoldedClassifier.load(folder)
    if (classifier.channel, classifier.max_jets) != (channel, max_jets):
        raise ModelError(
            f"{folder}: a {classifier.channel} classifier of {classifier.max_jets} jets, where "
            f"{channel}.classifier.model needs a {channel} one of {max_jets}"
        )
    return classifier


def _key(setup: Setup, channel: str, kept: KeptEvents) -> str:
    settings = getattr(setup.analysis, channel).model_dump(
        exclude={"d_bc_edges", "score_edges", "samplings"}
    )
    tag_map = setup.maps.get("resolved")
    sampling = (tag_map.counts, setup.analysis.tuning_fraction) if tag_map else ()
    code = code_digest(
        "channels/classifier_inputs.py",
        "channels/mass_features.py",
        "channels/training_examples.py",
    )
    events = kept.key(kept.simulated)
    return digest(events, setup.regions, settings, sampling, code)


def _training_events(setup: Setup, channel: str, kept: KeptEvents, bench: Workbench) -> ak.Array:
    if find_spec("torch") is None or find_spec("weaver") is None:
        raise ModelError(
            f"training the {channel} classifier needs torch: install vcb-coffea's `train` extra, "
            f"or name a trained one in {channel}.classifier.model"
        )
    limit = getattr(setup.analysis, channel).classifier.max_events
    title = f"Events to train on ({channel})"
    events = subsample(title, setup.analysis, channel, kept, kept.simulated, limit, bench)
    return assign_regions(events, setup.regions)


def find_classifier(
    setup: Setup, channel: str, kept: KeptEvents, bench: Workbench
) -> FoldedClassifier:
    """Raises `TooFewEventsError` if there is too little to train on."""
    section = getattr(setup.analysis, channel)
    settings, title = section.classifier, f"Classifier ({channel})"
    if settings.model is not None:
        return load_named(settings.model, channel, section.max_jets)

    folder, place, key = bench.folder, f"classifiers/{channel}", _key(setup, channel, kept)
    folds = range(settings.folds)
    missing = [fold for fold in folds if folder.finished(f"{channel}_fold_{fold}", key) is None]
    if missing:
        events = TrainingEvents(_training_events(setup, channel, kept, bench), channel, setup)
        events.require_enough(settings.folds)
        from vcb_coffea.training.classifier import train_fold

        folder.remove(f"{place}/{INDEX_FILE}")
        with bench.display.bar(title, len(missing) * settings.epochs) as advance:
            for fold in missing:
                stage, checkpoint = f"{channel}_fold_{fold}", f"stages/{channel}_{fold}_{key}.pt"
                card, onnx = train_fold(events, fold, settings, folder / checkpoint, advance)
                folder.begin(stage)
                save_model(folder / fold_folder(place, fold), card, onnx)
                outputs = [f"{fold_folder(place, fold)}/{name}" for name in (CARD_FILE, ONNX_FILE)]
                folder.finish(stage, key, outputs)
                folder.remove(checkpoint)
    else:
        bench.display.up_to_date(title)
    networks = tuple(load_model(folder / fold_folder(place, fold)) for fold in folds)
    classifier = FoldedClassifier(channel, section.max_jets, networks, settings.mass_features)
    classifier.save_index(folder / place)
    return classifier
