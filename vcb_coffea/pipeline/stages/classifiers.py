"""Each channel's classifier: loaded, or trained in the folds that are missing."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import awkward as ak
import numpy as np
from threadpoolctl import threadpool_limits

from vcb_coffea import files
from vcb_coffea.channels.classifiers import store
from vcb_coffea.channels.classifiers.assignment import MAX_JETS
from vcb_coffea.channels.classifiers.assignment_training import AssignmentExamples, train_assignment
from vcb_coffea.channels.classifiers.base import Classifier, Untrained
from vcb_coffea.channels.classifiers.design import ClassifierDesign
from vcb_coffea.channels.classifiers.transformer import TransformerExamples
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Setup
from vcb_coffea.channels.tags import TAGS
from vcb_coffea.channels.weighting.features import jet_features
from vcb_coffea.config.base import flattened
from vcb_coffea.config.channels import AssignmentSettings
from vcb_coffea.config.conditions import holds
from vcb_coffea.errors import ConfigError, ModelError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.cache.histogram_key import channel_settings
from vcb_coffea.pipeline.cache.keys import array_digest, code_digest, digest
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.execution.subsample import subsample
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.pipeline.stages.own_classifier import OwnClassifier
from vcb_coffea.pipeline.stages.training_versions import TRAINING_VERSIONS
from vcb_coffea.tagging.cards import save_model

# Thresholds that are derived again on more events move by less than this.
_SAME_THRESHOLD = 0.02
_TRAINING_ROLES = ("background", "signal", "search")


def _design(processor: ChannelProcessor) -> ClassifierDesign:
    assert isinstance(processor.classifier, ClassifierDesign)
    return processor.classifier


def _context(processor: ChannelProcessor, samples: Samples) -> dict[str, Any]:
    """All that gives a classifier's inputs their meaning."""
    analysis, design = processor.analysis, _design(processor)
    # A wider skim adds other events, and leaves those of this channel as they are.
    unused = {"n_leptons"} if design.sees_candidate else {"n_leptons", "w_candidate"}
    regions = analysis.tag_regions
    return {
        "selection": analysis.selection.model_dump(exclude=unused),
        "sophon_ak4": samples.models.get("sophon_ak4", {}).get("sha256"),
        "stored_scores": samples.models.get("stored_scores", {}).get("name"),
        "efficiencies": None if regions.thresholds else regions.efficiencies.model_dump(),
        "thresholds": processor.setup.thresholds.model_dump(),
        "signal": design.signal.events,
        **processor.settings.model_dump(include={"min_jet_dr"}),
    }


def load_named(
    processor: ChannelProcessor, samples: Samples, knows_thresholds: bool = True
) -> Classifier:
    """The classifier that the settings name, if it was trained for events like these."""
    settings, folder = processor.settings, str(processor.settings.classifier.model)
    stored, again = store.load_classifier(folder), "remove classifier.model to train another"
    found = stored.classifier.sees_candidate, stored.classifier.max_jets
    if found != (_design(processor).sees_candidate, settings.max_jets):
        raise ModelError(
            f"{folder}: a classifier of {found[1]} jets {'and' if found[0] else 'without'} the W "
            f"candidate, which is not what the {processor.name} channel has; {again}"
        )
    if settings.classifier.kind not in ("auto", stored.kind):
        raise ModelError(f"{folder}: is of the kind {stored.kind}, not {settings.classifier.kind}")
    then, now = stored.context or {}, _context(processor, samples)
    # Regions with the same efficiencies are the same. Stored scores cannot be told from our own.
    both_derived = then.get("efficiencies") and now["efficiencies"]
    unknown = {"thresholds" if both_derived else "efficiencies"}
    unknown |= {key for key in ("sophon_ak4", "stored_scores") if not (then.get(key) and now[key])}
    unknown |= set() if knows_thresholds or not now["efficiencies"] else {"thresholds"}
    wanted = flattened(now)
    for key, value in flattened({k: v for k, v in then.items() if k not in unknown}).items():
        is_near = key.startswith("thresholds") and abs(value - wanted[key]) < _SAME_THRESHOLD
        if value != wanted.get(key) and not is_near:
            raise ModelError(
                f"{folder}: was trained with {key} = {value}, but the analysis has "
                f"{wanted.get(key)}; {again}"
            )
    return stored.classifier


def kind_of(processor: ChannelProcessor, samples: Samples) -> str:
    settings, name = processor.settings, processor.name
    contents = samples.contents(processor.topology)
    lacking = [sample for sample, has in contents.items() if "decay_quarks" in has.lacks]
    kind = settings.wanted_kind or ("transformer" if lacking else "assignment")
    if (unclear := settings.unclear_key) and not lacking:
        is_shared = unclear in AssignmentSettings.model_fields
        raise ConfigError(
            f"{name}: `{unclear}` there is the Particle Transformer's. To train that, add "
            "`kind: transformer` to `classifier`. For the default network, "
            + (f"write `classifier.assignment.{unclear}`" if is_shared else "remove it")
        )
    if kind == "assignment" and lacking:
        raise ModelError(f"{name}: {lacking[0]} lacks the truth for an assignment; tag it again")
    if kind == "assignment" and not 1 <= settings.max_jets <= MAX_JETS:
        raise ConfigError(f"{name}.max_jets: the assignment network takes 1 to {MAX_JETS} jets")
    if kind == "transformer" and not (find_spec("torch") and find_spec("weaver")):
        raise ModelError(
            f"training the {name} transformer needs torch: install vcb-coffea's `train` extra, or "
            f"name a trained one in {name}.classifier.model"
        )
    return kind


def _labelled(
    setup: Setup, name: str, code: ProcessorCode, kind: str, events: ak.Array
) -> ak.Array:
    """Preselected events that a hypothesis or class describes, with its position as `label`."""
    processor = code.make(setup, name)
    design, dataset = _design(processor), processor.dataset(events)
    with code.blamed():
        events = processor.selected(events)
        truth = processor.truth(events) | {
            n: flat(events[n]) for n in ("w_up_flavour", "w_down_flavour")
        }
    conditions = [one.events for one in design.hypotheses]
    words = {"category": CATEGORIES, "sample": list(setup.analysis.samples)}
    met = [
        np.broadcast_to(holds(condition, truth | {"sample": dataset.sample}, words), len(events))
        for condition in (conditions if kind == "assignment" else design.classes.values())
    ]
    label = np.select(met, range(len(met)), -1)
    # A new process is no background to anything.
    wanted = label == 0 if dataset.role == "search" else label >= 0
    return ak.with_field(events, label, "label")[wanted]


def _examples(
    processor: ChannelProcessor,
    code: ProcessorCode,
    kind: str,
    samples: Samples,
    context: RunContext,
) -> AssignmentExamples | TransformerExamples:
    setup, name, settings = processor.setup, processor.name, processor.settings
    sizes, design = settings.classifier, _design(processor)
    events = subsample(
        f"Events to train on ({name})",
        partial(_labelled, setup, name, code, kind),
        [processor.topology],
        samples,
        samples.named(*_TRAINING_ROLES, topology=processor.topology),
        sizes.assignment.max_events if kind == "assignment" else sizes.max_events,
        context,
    )
    examples: AssignmentExamples | TransformerExamples
    if kind == "assignment":
        examples = AssignmentExamples.of(events, design, settings.max_jets, sizes.folds)
    else:
        response = setup.responses.jets
        own = np.eye(len(TAGS))[flat(events.jets.region, np.int64)]
        flat_chances = response(jet_features(events)) if response else own
        chances = ak.unflatten(flat_chances, ak.num(events.jets))
        events = ak.with_field(events, chances, ("jets", "chances"))
        examples = TransformerExamples(events, design, settings, processor.min_tags)
    examples.require_enough(sizes.folds)
    return examples


def _training_key(
    processor: ChannelProcessor, kind: str, examples: AssignmentExamples | TransformerExamples
) -> str:
    """Of the examples themselves, so that code which leaves them as they are trains nothing."""
    design, sizes = _design(processor), processor.settings.classifier
    if kind == "assignment":
        hypotheses = [(one.share, one.kinematics) for one in design.hypotheses]
        chosen = sizes.folds, sizes.seed, sizes.assignment, len(design.quarks), hypotheses
        return digest(array_digest(examples.arrays()), chosen, kind, TRAINING_VERSIONS[kind])
    own = sizes.model_dump(exclude={"kind", "assignment"}), list(design.classes), processor.min_tags
    return digest(array_digest(examples.arrays()), own, kind, TRAINING_VERSIONS[kind])


def _train_assignment(*arguments: Any) -> bytes:
    with threadpool_limits(1):
        return train_assignment(*arguments)


def _train_assignments(
    processor: ChannelProcessor,
    examples: AssignmentExamples,
    missing: list[int],
    place: str,
    context: RunContext,
) -> Iterator[int]:
    settings = processor.settings.classifier
    task = partial(context.cluster.submit, _train_assignment, examples)
    futures = [task(fold, settings.assignment, settings.seed) for fold in missing]
    for fold, future in zip(missing, futures, strict=True):
        location = context.folder / f"{store.fold_folder(place, fold)}/{store.WEIGHTS_FILE}"
        files.write_bytes(location, future.result())
        yield fold


def _train_transformers(
    processor: ChannelProcessor,
    examples: TransformerExamples,
    missing: list[int],
    place: str,
    context: RunContext,
    checkpoint: Callable[[int], str],
) -> Iterator[int]:
    from vcb_coffea.training.classifier import train_fold

    for fold in missing:
        card, onnx = train_fold(
            examples, fold, processor.name, context.folder / checkpoint(fold), lambda _: None
        )
        save_model(context.folder / store.fold_folder(place, fold), card, onnx)
        context.folder.remove(checkpoint(fold))
        yield fold


def _set_aside(folder: OutputFolder, place: str, name: str) -> None:
    """A trained network may have made a published number, so none is ever overwritten."""
    names = {file: f"{place}/{file}" for file in folder.files_in(place)}
    folder.keep_copy(names, f"classifiers/earlier/{name}.")
    folder.remove(place)


def classifier_to_try(setup: Setup, name: str, code: ProcessorCode, samples: Samples) -> Classifier:
    """For a check, which trains nothing, and derives thresholds from too few events to compare."""
    processor = code.make(setup, name)
    if isinstance(processor.classifier, Classifier):
        return OwnClassifier(code, setup, name)
    if processor.settings.classifier.model is not None:
        return load_named(processor, samples, knows_thresholds=False)
    kind_of(processor, samples)
    return Untrained()


def find_classifier(
    setup: Setup, name: str, code: ProcessorCode, samples: Samples, context: RunContext
) -> Classifier:
    """Raises `TooFewEventsError` if there is too little to train on."""
    processor = code.make(setup, name)
    settings, title, folder = processor.settings, f"Classifier ({name})", context.folder
    if isinstance(processor.classifier, Classifier):
        return OwnClassifier(code, setup, name)
    if settings.classifier.model is not None:
        return load_named(processor, samples)

    kind, design = kind_of(processor, samples), _design(processor)
    place = f"classifiers/{'trial/' * bool(context.options.max_files)}{name}"
    stage, sizes = place.replace("/", "."), settings.classifier
    examples = cache(partial(_examples, processor, code, kind, samples, context))
    # Gathering the examples is cheap, and is done again whenever they may have changed.
    examples_key = digest(
        samples.key(samples.named(*_TRAINING_ROLES, topology=processor.topology)),
        (setup.thresholds, code.key, channel_settings(setup.analysis), sizes),
        setup.responses.jets.arrays("") if kind == "transformer" and setup.responses.jets else None,
        (kind, TRAINING_VERSIONS[kind], code_digest(__name__)),
    )
    key = folder.remembered(
        f"{stage}.examples", examples_key, lambda: _training_key(processor, kind, examples())
    )
    if folder.key_of(stage) != key:
        _set_aside(folder, place, name)
        folder.finish(stage, key)

    missing = [n for n in range(sizes.folds) if folder.finished(f"{stage}.{n}", key) is None]
    if missing:
        for fold in missing:
            _set_aside(folder, store.fold_folder(place, fold), f"{name}.fold_{fold}")
        if isinstance(found := examples(), AssignmentExamples):
            trained = _train_assignments(processor, found, missing, place, context)
        else:
            trained = _train_transformers(
                processor, found, missing, place, context, lambda n: f"stages/{stage}.{n}.{key}.pt"
            )
        with context.display.bar(title, len(missing)) as advance:
            for fold in trained:
                inside = store.fold_folder(place, fold)
                outputs = [f"{inside}/{f}" for f in folder.names(inside) if not f.startswith(".")]
                folder.finish(f"{stage}.{fold}", key, outputs)
                advance(1)
    else:
        context.display.up_to_date(title)
    index = {"kind": kind, "max_jets": settings.max_jets, "sees_candidate": design.sees_candidate}
    classifier = store.read_folds(
        folder / place, sizes.folds, index | {"mass_features": sizes.mass_features}
    )
    store.StoredClassifier(classifier, _context(processor, samples)).save_index(folder / place)
    return classifier
