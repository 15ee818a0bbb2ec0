"""From a recipe and files, or from a state dict, to a model folder."""

import hashlib
import multiprocessing
import posixpath
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial

import numpy as np
from rich.console import Console
from rich.progress import track

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.tagging.cards import ONNX_FILE, Model, save_model
from vcb_coffea.tagging.inputs import FEATURES, Particles
from vcb_coffea.tagging.provenance import EventSources, trained_on, write_provenance
from vcb_coffea.training.companion import folder_of
from vcb_coffea.training.dataset import Dataset
from vcb_coffea.training.export import export_onnx
from vcb_coffea.training.head_layout import HeadLayout
from vcb_coffea.training.loop import Epoch, Trainer
from vcb_coffea.training.networks import Network, build_network
from vcb_coffea.training.random_jets import random_jets
from vcb_coffea.training.readers import identify, sources_of
from vcb_coffea.training.recipe import Recipe
from vcb_coffea.training.shards import Shard, shards_of
from vcb_coffea.training.state import load_as_trained, load_weights, write_weights

WEIGHTS_FILE = "model.pt"


def train_tagger(
    recipe: Recipe,
    locations: Sequence[files.Location],
    out: files.Location,
    *,
    start_from: files.Location | None = None,
    cache: files.Location | None = None,
    workers: int = 1,
    console: Console | None = None,
) -> Model:
    """Train and write a model folder. The same call after an interruption goes on from there.

    `start_from` is a model folder or state dict, whose weights are taken but for the last layer.
    Decoded jets are kept in `cache`, by default under `out`, and serve any recipe of one truth.
    """
    console = console or Console(quiet=True)
    folder = files.absolute(out)
    sources = identify(locations)
    network = _network(recipe)
    seen = sources_of(sources)
    identity = hashlib.sha256(f"{recipe.model_dump_json()} {sorted(sources)}".encode())
    if start_from is not None:
        weights = files.absolute(start_from)
        if files.filesystem(weights)[0].isdir(weights):
            weights = f"{weights}/{WEIGHTS_FILE}"
        load_weights(network, weights, new_output=True)
        identity.update(files.read_bytes(weights))
        seen |= trained_on(posixpath.dirname(weights))

    cache = files.absolute(cache or f"{folder}/work/jets")
    decoded = _decode(sources, recipe, cache, workers)
    progress = track(decoded, "Reading jets", total=len(sources), console=console)
    dataset = Dataset(recipe, [shard for shards in progress for shard in shards])
    say = partial(console.print, markup=False, highlight=False)
    say(f"{dataset.n_training} jets to train on and {dataset.n_validation} to validate on")
    empty = [name for name, count in dataset.class_counts.items() if count == 0]
    if empty:
        listed = ", ".join(empty[:8]) + (f" and {len(empty) - 8} more" if len(empty) > 8 else "")
        say(f"Warning: no jets in the classes {listed}. Their scores will mean nothing.")

    def report(epoch: Epoch) -> None:
        say(
            f"Epoch {epoch.number}/{recipe.optimisation.epochs}: loss {epoch.loss:.4f}, "
            f"validation {epoch.validation_loss:.4f}, {epoch.cpu_seconds:.0f} s of CPU"
        )

    # An epoch's size is meant for a large sample, and would only repeat a small one.
    per_epoch = min(
        recipe.optimisation.examples_per_epoch or dataset.n_training, dataset.n_training
    )
    settings = recipe.optimisation.model_copy(update={"examples_per_epoch": per_epoch})
    trainer = Trainer(network, settings, recipe.adversary, recipe.regression_weight)
    checkpoint = f"{folder}/work/checkpoint-{identity.hexdigest()[:16]}.pt"
    history = trainer.fit(
        dataset.training, dataset.n_training, dataset.validation, checkpoint, report
    )
    details = {
        "recipe": recipe.model_dump(mode="json"),
        "started_from_weights": start_from is not None,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "training_jets": dataset.class_counts,
        "history": [asdict(epoch) for epoch in history],
    }
    origin = f"Trained by vcb train on {dataset.n_training} jets."
    if empty:
        origin += f" {len(empty)} of its classes had none."
    examples = next(dataset.validation(np.random.default_rng(0))).particles
    return _write(folder, recipe, network, examples, origin, seen, details)


def import_tagger(
    recipe: Recipe,
    weights: files.Location,
    out: files.Location,
    *,
    head_layout: HeadLayout | None = None,
) -> Model:
    """A model folder from a weaver state dict with the recipe's architecture and classes.

    An ONNX file beside the weights shows their `head_layout`, and its scores must be reproduced.
    """
    folder = files.absolute(out)
    if folder == folder_of(weights):
        for name in (WEIGHTS_FILE, ONNX_FILE):
            if files.exists(f"{folder}/{name}"):
                raise ConfigError(f"{out}: the import would replace its {name}; use another folder")
    network = _network(recipe)
    companion = load_as_trained(network, weights, len(recipe.card().regression), head_layout)
    digest = hashlib.sha256(files.read_bytes(weights)).hexdigest()
    origin = f"Imported from {posixpath.basename(files.absolute(weights))} (sha256 {digest})."
    if companion is not None:
        origin += f" It gives the scores of {posixpath.basename(companion.location)}."
    elif head_layout is not None:
        origin += f" Its heads were said to be {head_layout}."
    examples = random_jets(16, recipe.card().scale_to_pt, np.random.default_rng(0))
    imported = recipe.model_copy(update={"description": ""})
    return _write(folder, imported, network, examples, origin, EventSources(), {})


def _network(recipe: Recipe) -> Network:
    n_outputs = len(recipe.card().outputs)
    return build_network(recipe.architecture, len(FEATURES), n_outputs, recipe.optimisation.seed)


def _decode(
    sources: dict[int, str], recipe: Recipe, cache: str, workers: int
) -> Iterator[list[Shard]]:
    decode = partial(shards_of, truth=recipe.truth, cache=cache)
    identities = sorted(sources)
    urls = [sources[identity] for identity in identities]
    if workers == 1:
        yield from map(decode, urls, identities)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(decode, urls, identities)


def _write(
    folder: str,
    recipe: Recipe,
    network: Network,
    examples: Particles,
    origin: str,
    seen: EventSources,
    details: dict[str, object],
) -> Model:
    card = recipe.card(f"{recipe.description} {origin}".strip())
    onnx = export_onnx(network, examples, len(card.regression))
    write_weights(f"{folder}/{WEIGHTS_FILE}", network)
    write_provenance(folder, seen, details)
    return save_model(folder, card, onnx)
