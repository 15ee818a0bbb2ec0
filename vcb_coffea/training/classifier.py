"""Training one fold of an event classifier."""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np

from vcb_coffea.channels.classifiers.transformer import TransformerExamples
from vcb_coffea.channels.classifiers.transformer_inputs import n_features
from vcb_coffea.events.identity import Purpose, uniform
from vcb_coffea.tagging.cards import Inputs, ModelCard
from vcb_coffea.training.batches import Examples, batches_of
from vcb_coffea.training.export import export_onnx
from vcb_coffea.training.loop import Stream, Trainer
from vcb_coffea.training.networks import build_network
from vcb_coffea.training.settings import Optimisation, Transformer

_BLOCK_EVENTS = 100_000
# Fewer would choose the best epoch by chance.
_MIN_VALIDATION_EVENTS = 200


def _stream(events: TransformerExamples, batch_size: int) -> Stream:
    def one_pass(rng: np.random.Generator) -> Iterator[Examples]:
        order = rng.permutation(len(events))
        for block in np.array_split(order, ceil(len(order) / _BLOCK_EVENTS)):
            examples = Examples(*events.take(block).examples(int(rng.integers(2**31))))
            yield from batches_of(examples, batch_size, rng)

    return one_pass


def train_fold(
    events: TransformerExamples,
    fold: int,
    channel: str,
    checkpoint: str,
    advance: Callable[[float], None],
) -> tuple[ModelCard, bytes]:
    """The card and ONNX file of a network that has seen no event of this fold."""
    settings, classes = events.settings.classifier, tuple(events.design.classes)
    training, validation = events.outside_fold(fold, settings.folds), None
    held_out = uniform(training.events, Purpose.VALIDATION) < settings.validation_fraction
    if held_out.sum() >= _MIN_VALIDATION_EVENTS:
        validation = _stream(training.take(held_out), settings.batch_size)
        training = training.take(~held_out)

    architecture = Transformer(
        embed_dims=(settings.width, 4 * settings.width, settings.width),
        pair_embed_dims=(settings.pair_width,) * 3,
        num_heads=settings.heads,
        num_layers=settings.layers,
        num_cls_layers=settings.class_layers,
        dropout=settings.dropout,
    )
    optimisation = Optimisation(
        optimiser=settings.optimiser,
        learning_rate=settings.learning_rate,
        batch_size=settings.batch_size,
        epochs=settings.epochs,
        seed=settings.seed + fold,
    )
    n_inputs = n_features(events.design.sees_candidate, settings.mass_features)
    network = build_network(architecture, n_inputs, len(classes), optimisation.seed)
    Trainer(network, optimisation).fit(
        _stream(training, settings.batch_size),
        min(len(training), settings.epoch_size),
        validation,
        checkpoint,
        report=lambda _: advance(1),
    )
    card = ModelCard(
        name=f"{channel}_classifier_fold_{fold}",
        kind="event",
        inputs=Inputs(features=n_inputs),
        classes=classes,
        origin=f"Trained on {len(training)} events outside fold {fold} of {settings.folds}",
    )
    return card, export_onnx(network, training.thinned_to(1000).examples(0)[0])
