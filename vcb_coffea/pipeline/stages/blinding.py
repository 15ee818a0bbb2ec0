"""The blinding stage: one pass over the simulation, which decides where data are hidden."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Responses, Setup
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.blinding import Mask
from vcb_coffea.histograms.fill import OUTSIDE, Indices
from vcb_coffea.histograms.mask_choice import Simulated, choose_states
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.execution.map_reduce import map_reduce
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.pipeline.stages.blinded_signals import NO_SIGNAL, Signals, TooThinError

_STAGE = "blinding"

Table = dict[str, NDArray[Any]]
"""For each event: its `cells` in every histogram, `weight`, `signal`, `implied` and `serves`."""


@dataclass(frozen=True)
class Blinding:
    masks: dict[str, Mask] = field(default_factory=dict)
    """By the `identity` of each processor."""
    caveats: list[str] = field(default_factory=list)


@dataclass
class _Placer:
    """Made once on each worker."""

    setup: Setup
    codes: Mapping[str, ProcessorCode]
    signals: Signals

    @cached_property
    def processors(self) -> dict[str, ChannelProcessor]:
        """With no variations, and for all events: data do not keep to a slice's `channels`."""
        datasets = {
            name: replace(own, scale=dict.fromkeys(TOPOLOGIES, max(own.scale.values())) | own.scale)
            for name, own in self.setup.datasets.items()
        }
        plain = replace(self.setup, datasets=datasets, variations={}, responses=Responses())
        return {name: code.make(plain, name) for name, code in self.codes.items()}

    @cached_property
    def columns(self) -> list[tuple[str, str]]:
        """Each histogram's channel and name."""
        return [(name, region) for name, own in self.processors.items() for region in own.declared]

    def place(self, events: ak.Array) -> dict[str, list[Table]]:
        notes: list[tuple[str, ak.Array, dict[str, Indices]]] = []
        for name, processor in self.processors.items():
            if processor.has_events_in(events):
                with self.codes[name].blamed():
                    _, placements = processor.process_and_place(events)
                notes += [(name, *placement) for placement in placements]
        if not notes:
            return {}
        dataset = self.setup.datasets[events.attrs["dataset"]]
        ids = np.unique(np.concatenate([flat(own.id) for _, own, _ in notes]))
        table: Table = {
            "cells": np.full((len(ids), len(self.columns)), OUTSIDE, np.int16),
            "weight": np.zeros(len(ids)),
            "signal": np.zeros(len(ids), np.int16),
            "implied": np.zeros(len(ids), np.float32),
            "serves": np.tile([name in dataset.scale for name in TOPOLOGIES], (len(ids), 1)),
        }
        for channel, own, cells in notes:
            rows = np.searchsorted(ids, flat(own.id))
            table["weight"][rows] = flat(own.weight_per_fb)
            table["signal"][rows], table["implied"][rows] = self.signals.of(own, dataset)
            for region, cell in cells.items():
                table["cells"][rows, self.columns.index((channel, region))] = cell
        return {"tables": [table]}


def _accounts(table: Table, topologies: Indices, judged: NDArray[np.bool_]) -> Iterator[Simulated]:
    """The simulation as it fills the histograms. Then, if topologies have slices of their own, as
    the data do: an event is in all of its channels, and comes from its first topology's slice."""
    cells, serves = table["cells"], table["serves"][:, topologies]
    every = Simulated(
        np.where(judged, cells, OUTSIDE), table["weight"], table["signal"] != NO_SIGNAL
    )
    yield replace(every, cells=np.where(serves, every.cells, OUTSIDE))
    inside = every.cells != OUTSIDE
    if (inside & ~serves).any():
        first = np.where(inside, topologies, len(TOPOLOGIES)).argmin(axis=1)
        yield every[serves[np.arange(len(cells)), first]]


def _choose(placer: _Placer, tables: list[Table]) -> dict[str, Any]:
    states: dict[str, dict[str, list[int]]] = {name: {} for name in placer.codes}
    if not tables:
        return {"states": states, "caveats": []}
    table = {name: np.concatenate([part[name] for part in tables]) for name in tables[0]}
    channels = np.array([channel for channel, _ in placer.columns])
    topologies = np.array([list(TOPOLOGIES).index(placer.processors[c].topology) for c in channels])
    fills = (table["cells"] != OUTSIDE) & table["serves"][:, topologies]
    weights, caveats = np.full(len(channels), np.inf), []
    for name in placer.codes:
        rows = fills[:, channels == name].any(axis=1)
        try:
            own = (table[column][rows] for column in ("weight", "signal", "implied"))
            weights[channels == name] = placer.signals.event_weight(*own)
        except TooThinError as error:
            caveats.append(f"While blind, the {name} channel shows no data: {error}.")
    layouts = [placer.processors[name].layout.regions[region] for name, region in placer.columns]
    accounts = list(_accounts(table, topologies, np.isfinite(weights)))
    chosen = choose_states(layouts, accounts, weights.tolist())
    for (name, region), state in zip(placer.columns, chosen, strict=True):
        states[name][region] = state.tolist()
    return {"states": states, "caveats": caveats}


def find_blinding(
    histogram_key: str,
    setup: Setup,
    codes: Mapping[str, ProcessorCode],
    samples: Samples,
    context: RunContext,
) -> Blinding:
    if not samples.named("data"):
        return Blinding()
    signals = Signals.of_analysis(setup.analysis)
    key = digest(histogram_key, vars(signals))
    if (found := context.folder.finished(_STAGE, key)) is None:
        nominal = samples.named("background", "signal", "search")
        placer = _Placer(setup, codes, signals)
        placed = map_reduce("Blinding", _Placer.place, placer, samples, nominal, context)
        found = _choose(placer, placed.get("tables", []))
        context.folder.finish(_STAGE, key, value=found)
    masks = {
        codes[name].make(setup, name).identity: Mask(
            {region: np.array(state, np.int8) for region, state in states.items()}
        )
        for name, states in found["states"].items()
    }
    return Blinding(masks, found["caveats"])
