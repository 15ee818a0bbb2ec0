"""Train a network on B mesons, calibrate it, and measure it beside the classical tagger."""

import json
import posixpath
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field
from rich.table import Table

from vcb_coffea import files
from vcb_coffea.b_flavour import TASK
from vcb_coffea.b_flavour.baseline import OppositeSide
from vcb_coffea.b_flavour.power import Calibration, Estimate, Floats, Performance, compare
from vcb_coffea.b_flavour.tracks import CLASSES, FEATURES, Mesons, read_mesons
from vcb_coffea.config.base import Section
from vcb_coffea.errors import InputError
from vcb_coffea.sources.patterns import expand_given
from vcb_coffea.tagging.cards import Inputs, Model, ModelCard, save_model
from vcb_coffea.tagging.inference import Backend, predict
from vcb_coffea.training.batches import Examples
from vcb_coffea.training.loop import Epoch, train_classifier
from vcb_coffea.training.settings import Architecture, DeepSet, Optimisation

FORMAT_VERSION = 1
RESULTS = "tagging_power.json"
MIN_EVENTS = 200
MAX_TRACKS = 128


class FlavourRecipe(Section):
    task: Literal["b_flavour"] = "b_flavour"
    architecture: Architecture = DeepSet(phi_dims=(32, 32), rho_dims=(32,))
    optimisation: Optimisation = Optimisation(learning_rate=3e-3, batch_size=256, epochs=12)
    calibration_fraction: float = Field(default=0.15, ge=0.05, le=0.4)
    """The share of events that chooses the best epoch and calibrates the mistag."""
    test_fraction: float = Field(default=0.25, ge=0.05, le=0.5)
    """The share of events on which all figures are measured."""

    @classmethod
    def named(cls, spec: str) -> Self:
        return cls() if spec.strip().casefold() == TASK else cls.read(spec)


@dataclass(frozen=True)
class Study:
    events: dict[str, int]
    calibration: Calibration
    network: Performance
    opposite_side: Performance
    gain: Estimate
    microseconds_per_event: float

    def table(self) -> Table:
        def percent(estimate: Estimate) -> str:
            return f"{100 * estimate.value:.2f} ± {100 * estimate.error:.2f}"

        table = Table(
            *("%", "Efficiency", "Mistag", "Power", "Claimed power"),
            title=f"On {self.events['test']} held-out events",
            caption=f"Gain in power: {percent(self.gain)}%. "
            f"The network takes {self.microseconds_per_event:.1f} µs an event.",
        )
        for name, found in (("Network", self.network), ("Opposite side", self.opposite_side)):
            table.add_row(name, *map(percent, vars(found).values()))
        return table


def network_tags(model: Model, mesons: Mesons) -> Floats:
    """Uncalibrated. An event with no tracks gets no tag."""
    has_tracks = mesons.tracks.lengths > 0
    scores = predict(model, mesons.tracks.take(has_tracks), Backend(threads=1))
    tags = np.zeros(len(mesons))
    tags[has_tracks] = scores[:, 0] - scores[:, 1]
    return tags


def _examples(mesons: Mesons) -> Examples:
    # The simulation treats both charges alike, so each event teaches twice and no bias is learnt.
    both = Mesons.concatenate([mesons, mesons.conjugated()])
    both = both.take(both.tracks.lengths > 0)
    tracks = both.tracks.take(slice(None), MAX_TRACKS)
    return Examples(tracks, both.is_anti.astype(np.int64), np.ones(len(both), np.float32))


def train_flavour_tagger(
    recipe: FlavourRecipe,
    inputs: Sequence[files.Location],
    output: files.Location,
    report: Callable[[Epoch], None] | None = None,
) -> Study:
    """Write a model folder, with the measured figures in `tagging_power.json`."""
    mesons = Mesons.concatenate([read_mesons(url) for url in expand_given(inputs)])
    if len(mesons) < MIN_EVENTS:
        raise InputError(f"{len(mesons)} events are too few; give {MIN_EVENTS} or more")
    place = np.random.default_rng(recipe.optimisation.seed).permutation(len(mesons)) / len(mesons)
    edges = np.cumsum([recipe.test_fraction, recipe.calibration_fraction])
    test, control, training = (mesons.take(np.digitize(place, edges) == part) for part in range(3))

    onnx, _ = train_classifier(
        recipe.architecture,
        len(CLASSES),
        _examples(training),
        recipe.optimisation,
        _examples(control),
        report,
    )
    card = ModelCard(
        name="b_flavour",
        kind="event",
        inputs=Inputs(features=len(FEATURES), max_particles=MAX_TRACKS),
        classes=CLASSES,
        origin=f"A {recipe.architecture.kind} trained on {len(training)} simulated B mesons",
    )
    model = save_model(output, card, onnx)
    calibration = Calibration.fit(network_tags(model, control), control.is_anti)
    start = time.process_time()
    tags = network_tags(model, test)
    seconds = time.process_time() - start

    classical = OppositeSide.fit(training)
    baseline = Calibration.fit(classical(control), control.is_anti)(classical(test))
    study = Study(
        {"training": len(training), "calibration": len(control), "test": len(test)},
        calibration,
        *compare(calibration(tags), baseline, test.is_anti),
        microseconds_per_event=1e6 * seconds / len(test),
    )
    content = json.dumps({"format_version": FORMAT_VERSION} | asdict(study), indent=1)
    files.write_text(posixpath.join(files.absolute(output), RESULTS), content + "\n")
    return study
