"""The calibration stage: tag-region thresholds and efficiency maps from the kept events."""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from vcb_coffea.channels import maps, regions
from vcb_coffea.channels.setup import channel_layout, preselected
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.identity import split_of
from vcb_coffea.histograms.fill import bin_index
from vcb_coffea.pipeline.kept import KeptEvents
from vcb_coffea.pipeline.keys import code_digest, digest
from vcb_coffea.pipeline.subsample import subsample
from vcb_coffea.pipeline.sweep import sweep
from vcb_coffea.pipeline.workbench import Workbench

# About two million jets, which place each efficiency to better than 0.2% of itself.
_REGION_EVENTS = 400_000


@dataclass(frozen=True)
class TagRegions:
    thresholds: RegionThresholds
    efficiencies: dict[str, dict[str, float]]
    """By flavour and region, on the sample that `tag_regions` names, if there is one."""


def find_regions(analysis: Analysis, kept: KeptEvents, bench: Workbench) -> TagRegions:
    settings, title = analysis.tag_regions, "Tag regions"
    datasets = [name for name in kept.simulated if kept.datasets[name].sample == settings.sample]
    if not datasets and settings.thresholds is not None:
        return TagRegions(settings.thresholds, {})
    channel = "resolved" if "resolved" in kept.channels else "boosted"
    code = code_digest("channels/regions.py", "pipeline/calibrate.py", "pipeline/subsample.py")
    key = digest(kept.key(datasets), settings, channel, code)
    if (stored := bench.folder.finished("tag_regions", key)) is not None:
        bench.display.up_to_date(title)
        return TagRegions(RegionThresholds(**stored["thresholds"]), stored["efficiencies"])

    events = subsample(title, analysis, channel, kept, datasets, _REGION_EVENTS, bench)
    flavour, prob_b, prob_c = (flat(events.jets[f]) for f in ("hadron_flavour", "prob_b", "prob_c"))
    weight = np.repeat(flat(events.weight_per_fb), ak.num(events.jets))
    thresholds = settings.thresholds or regions.derive_thresholds(
        flavour, prob_b, prob_c, weight, settings.efficiencies
    )
    region = regions.region_of(prob_b, prob_c, thresholds)
    efficiencies = regions.region_efficiencies(flavour, region, weight)
    value = {"thresholds": thresholds.model_dump(), "efficiencies": efficiencies}
    bench.folder.finish("tag_regions", key, [], value)
    return TagRegions(thresholds, efficiencies)


def count_outcomes(shared: tuple[Analysis, RegionThresholds], events: ak.Array) -> dict[str, Any]:
    analysis, thresholds = shared
    counted = {}
    for channel in events.attrs["channels"]:
        chosen = events[preselected(events, channel, analysis)]
        split = split_of(chosen, analysis.tuning_fraction)
        if channel == "boosted":
            edges = channel_layout(analysis, channel).d_bc_edges
            outcome = bin_index(edges, flat(chosen.w_candidate.d_bc), "d_bc")
            cells, shape = (
                maps.candidate_cells(chosen, split),
                (maps.N_CANDIDATE_CELLS, len(edges) - 1),
            )
        else:
            chosen = regions.assign_regions(chosen, thresholds)
            outcome = flat(chosen.jets.region, np.int64)
            cells, shape = maps.jet_cells(chosen, split), (maps.N_JET_CELLS, len(regions.REGIONS))
        counted[channel] = maps.EfficiencyMap.count(cells, outcome, *shape)
    return counted


def find_maps(
    analysis: Analysis, kept: KeptEvents, thresholds: RegionThresholds, bench: Workbench
) -> dict[str, maps.EfficiencyMap]:
    """By channel: of D_bc bins for the boosted one, and of tag regions for the resolved one."""
    title, edges = "Efficiency maps", channel_layout(analysis, "boosted").d_bc_edges
    code = code_digest("channels/maps.py", "events/identity.py", "pipeline/calibrate.py")
    key = digest(kept.key(kept.simulated), thresholds, edges, analysis.tuning_fraction, code)
    if (stored := bench.folder.finished("efficiency_maps", key)) is not None:
        bench.display.up_to_date(title)
        return {channel: maps.EfficiencyMap(np.array(counts)) for channel, counts in stored.items()}
    found = sweep(title, count_outcomes, (analysis, thresholds), kept, kept.simulated, bench)
    bench.folder.finish(
        "efficiency_maps", key, [], {c: m.counts.tolist() for c, m in found.items()}
    )
    return found
