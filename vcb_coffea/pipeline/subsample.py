"""Bring a bounded, reproducible part of a channel's simulated events to this process."""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from vcb_coffea.channels.setup import Dataset, preselected
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.events.arrays import flat, with_vectors
from vcb_coffea.events.identity import Purpose, uniform
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.kept import KeptEvents
from vcb_coffea.pipeline.sweep import sweep
from vcb_coffea.pipeline.workbench import Workbench


@dataclass(frozen=True)
class _Request:
    analysis: Analysis
    channel: str
    datasets: dict[str, Dataset]
    fractions: dict[str, float]


def even_shares(available: dict[str, int], budget: int) -> dict[str, float]:
    """The fraction to take of each, so that small datasets are whole and large ones equal."""
    fractions, left = {}, float(budget)
    for position, name in enumerate(sorted(available, key=lambda name: available[name])):
        taken = min(available[name], left / (len(available) - position))
        fractions[name] = taken / available[name] if available[name] else 1.0
        left -= taken
    return fractions


def _take(request: _Request, events: ak.Array) -> dict[str, list[ak.Array]]:
    if request.channel not in events.attrs["channels"]:
        return {}
    name = events.attrs["dataset"]
    dataset, fraction = request.datasets[name], request.fractions[name]
    keep = dataset.counts(events) & preselected(events, request.channel, request.analysis)
    events = events[keep & (uniform(events, Purpose.SUBSAMPLE) < fraction)]
    events["weight_per_fb"] = events.weight * (dataset.scale[request.channel] / fraction)
    return {"events": [ak.Array(ak.to_packed(events).layout)]}


def subsample(
    title: str,
    analysis: Analysis,
    channel: str,
    kept: KeptEvents,
    datasets: list[str],
    max_events: int,
    bench: Workbench,
) -> ak.Array:
    """Preselected events, in an order of their own, with a `weight_per_fb` that stands for all."""
    available = {
        name: kept.totals(name, channel).events_at(TOPOLOGIES[channel].last_step)
        for name in datasets
    }
    request = _Request(analysis, channel, kept.datasets, even_shares(available, max_events))
    events = ak.concatenate(sweep(title, _take, request, kept, datasets, bench)["events"])
    order = np.lexsort((flat(events.entry), flat(events.file_id)))
    return with_vectors(ak.to_packed(events[order]))
