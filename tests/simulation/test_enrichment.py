"""Once weighted, enriched ttbar is plain ttbar."""

import awkward as ak
import numpy as np
import pytest

import vcb_coffea
from vcb_coffea.simulation import jobs
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce

EVENTS = {None: 900, "resolved": 500, "boosted": 500}
LIMIT = 3
"""In standard errors."""


@pytest.fixture(scope="module")
def samples(environment, tmp_path_factory):
    """Tagged events, their job, and the share of the slice that its weights stand for."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "CROSS_SECTION_EVENTS", 100)
        for enrich, count in EVENTS.items():
            output = tmp_path_factory.mktemp("enrichment")
            # Hard tops, so that a small plain sample has W candidates.
            slices = slices_from("ttbar", pt="300,inf", enrich=enrich)
            (record,) = produce(slices, output, count, environment)
            paths = list(output.glob("*/*/*.root"))
            events = vcb_coffea.open_events(paths, sophon="compact", sophon_ak4="compact")
            share = record.cross_section / record.unfiltered_cross_section
            found[enrich] = events, record.jobs[0], share
    return found


def quantities(sample, channel, weighted=True):
    """Yields and means, each with its standard error."""
    events, job, share = sample
    weight = ak.to_numpy(events.weight) * share / job.weight
    if not weighted:
        weight = np.full(len(events), share / job.events)

    def total(passed):
        chosen = weight[ak.to_numpy(passed)]
        return chosen.sum(), np.linalg.norm(chosen)

    def mean(values, among):
        values, chosen = ak.to_numpy(values[among]), weight[ak.to_numpy(among)]
        value = np.average(values, weights=chosen)
        return value, np.linalg.norm(chosen * (values - value)) / chosen.sum()

    jets = ak.num(events.jets)
    if channel == "resolved":
        selected = (events.n_leptons == 1) & (jets >= 4)
        return {
            "four jets": total(selected),
            "tt+b": total(selected & (events.extra_flavour == 5)),
            "W → cq": total(selected & (events.w_up_flavour == 4)),
            "jets": mean(jets, selected),
            "sum of jet pT": mean(ak.sum(events.jets.pt, axis=1), selected),
        }
    selected, candidate = ~ak.is_none(events.w_candidate), events.w_candidate
    return {
        "window": total(selected),
        "W → cq": total(selected & (events.w_up_flavour == 4)),
        "jets": mean(jets, selected),
        "pT": mean(candidate.pt, selected),
        "m_SD": mean(candidate.msd, selected),
    }


def pulls(samples, channel, **options):
    plain = quantities(samples[None], channel)
    return {
        name: abs(value - plain[name][0]) / np.hypot(error, plain[name][1])
        for name, (value, error) in quantities(samples[channel], channel, **options).items()
    }


@pytest.mark.parametrize("channel", ["resolved", "boosted"])
def test_enriched_and_plain_samples_agree(samples, channel):
    found = pulls(samples, channel)
    assert max(found.values()) < LIMIT, found


@pytest.mark.parametrize("channel", ["resolved", "boosted"])
def test_they_disagree_without_their_weights(samples, channel):
    found = pulls(samples, channel, weighted=False)
    assert max(found.values()) > LIMIT, found
