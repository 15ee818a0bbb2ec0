"""The thresholds of the small-R jets' tags, from the jets of one sample."""

from dataclasses import dataclass
from functools import partial

import awkward as ak
import numpy as np

from vcb_coffea.channels import tags
from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.selection import select_events
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.execution.subsample import subsample
from vcb_coffea.pipeline.inputs.samples import Samples

# About two million jets, which place each efficiency to better than 0.2% of itself.
_EVENTS = 400_000


@dataclass(frozen=True)
class TagThresholds:
    thresholds: RegionThresholds
    efficiencies: dict[str, dict[str, float]]
    """By flavour and tag, on the sample that `tag_regions` names, if there is one."""


def _preselected(datasets: dict[str, Dataset], topology: str, events: ak.Array) -> ak.Array:
    dataset, selection = datasets[events.attrs["dataset"]], events.attrs["contents"].selection
    events = select_events(events[dataset.counts(events)], selection, [topology])
    return ak.with_field(events, events.weight * dataset.scale[topology], "weight_per_fb")


def find_thresholds(analysis: Analysis, samples: Samples, context: RunContext) -> TagThresholds:
    settings, title = analysis.tag_regions, "Tag regions"
    datasets = [n for n in samples.simulated if samples.datasets[n].sample == settings.sample]
    if not datasets and settings.thresholds is not None:
        return TagThresholds(settings.thresholds, {})
    # The last topology is the least selective, so its jets are the most typical.
    topology = samples.topologies[-1]
    key = digest(samples.key(datasets), settings, topology, code_digest(__name__))
    if (stored := context.folder.finished("tag_regions", key)) is not None:
        context.display.up_to_date(title)
        return TagThresholds(RegionThresholds(**stored["thresholds"]), stored["efficiencies"])

    choose = partial(_preselected, samples.datasets, topology)
    events = subsample(title, choose, [topology], samples, datasets, _EVENTS, context)
    flavour, prob_b, prob_c = (flat(events.jets[f]) for f in ("hadron_flavour", "prob_b", "prob_c"))
    weight = np.repeat(flat(events.weight_per_fb), ak.num(events.jets))
    thresholds = settings.thresholds or tags.derive_thresholds(
        flavour, prob_b, prob_c, weight, settings.efficiencies
    )
    tag = tags.region_of(prob_b, prob_c, thresholds)
    efficiencies = tags.region_efficiencies(flavour, tag, weight)
    value = {"thresholds": thresholds.model_dump(), "efficiencies": efficiencies}
    context.folder.finish("tag_regions", key, value=value)
    return TagThresholds(thresholds, efficiencies)
