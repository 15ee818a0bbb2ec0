"""Bring a bounded, reproducible part of the simulated events to this process."""

from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import concatenate, flat, with_vectors
from vcb_coffea.events.identity import Purpose, uniform
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.execution.map_reduce import map_reduce
from vcb_coffea.pipeline.inputs.samples import Samples

Chooser = Callable[[ak.Array], ak.Array]
"""From events of one dataset to those that are wanted, with `weight_per_fb` and `id`."""


def even_shares(available: dict[str, int], budget: int) -> dict[str, float]:
    """The fraction to take of each, so that small datasets are whole and large ones equal."""
    fractions, left = {}, float(budget)
    for position, name in enumerate(sorted(available, key=lambda name: available[name])):
        taken = min(available[name], left / (len(available) - position))
        fractions[name] = taken / available[name] if available[name] else 1.0
        left -= taken
    return fractions


def _take(
    request: tuple[Chooser, Sequence[str], dict[str, float]], events: ak.Array
) -> dict[str, Any]:
    choose, topologies, fractions = request
    if set(topologies).isdisjoint(events.attrs["channels"]):
        return {}
    fraction = fractions[events.attrs["dataset"]]
    events = choose(events[uniform(events, Purpose.SUBSAMPLE) < fraction])
    events = ak.with_field(events, events.weight_per_fb / fraction, "weight_per_fb")
    return {"events": [ak.Array(ak.to_packed(events).layout)]}


def subsample(
    title: str,
    choose: Chooser,
    topologies: Sequence[str],
    samples: Samples,
    datasets: Sequence[str],
    max_events: int,
    context: RunContext,
) -> ak.Array:
    """In an order of their own, with a `weight_per_fb` that makes them stand for all."""
    datasets = [n for n in datasets if not set(topologies).isdisjoint(samples.datasets[n].scale)]
    available = {
        name: max(samples.totals(name, t).events_at(TOPOLOGIES[t].last_step) for t in topologies)
        for name in datasets
    }
    request = choose, topologies, even_shares(available, max_events)
    parts = map_reduce(title, _take, request, samples, datasets, context).get("events")
    if parts is None:
        raise InputError(f"{title}: no simulated event was kept, in any of {', '.join(datasets)}")
    events = concatenate([part for part in parts if len(part)] or parts[:1])
    return with_vectors(ak.to_packed(events[np.argsort(flat(events.id), kind="stable")]))
