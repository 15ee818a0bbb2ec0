"""From the tagged files of an analysis to samples that are checked and normalised."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.samples import Sample, Slice, dataset_name
from vcb_coffea.errors import InputError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.inputs import nanoaod, recorded, repeats
from vcb_coffea.pipeline.inputs.consistency import (
    check_coverage,
    check_role,
    check_truth,
    check_units,
    refuse_mixed_scores,
)
from vcb_coffea.pipeline.inputs.paper_yields import unfiltered_weights
from vcb_coffea.pipeline.inputs.samples import Samples, files_serving, totals_of

_FB_PER_PB = 1000.0


def _scales(
    name: str, sample: Sample, part: Slice, tagged: list[TaggedFile], caveats: list[str]
) -> tuple[dict[str, float], float, dict[str, dict[str, float]]]:
    """Each topology has its own sum of weights, as the authors' ntuples are separate files.

    Gives the scales, the cross section, and by topology each variation's factor on that.
    """
    scales, cross_section, varied_rates = {}, 0.0, {}
    for topology in [part.channels] if part.channels else TOPOLOGIES:
        own, totals = files_serving(tagged, topology), totals_of(tagged, topology)
        if not own:
            continue
        if sample.role == "data":
            scales[topology] = 1.0
            continue
        with_empty = [file for file in tagged if topology in file.header.channels]
        choice = part.sum_weights or sample.sum_weights
        weights, varied = nanoaod.sums_of_weights(name, choice, with_empty)
        if weights <= 0:
            raise InputError(f"{name}: its generator weights add up to {weights:g}")
        varied_rates[topology] = {key: total / weights for key, total in varied.items()}
        cross_section = recorded.cross_section_of(name, part.cross_section, own, totals)
        if own[0].header.origin.source == "ntuples":
            weights, caveat = unfiltered_weights(
                name, topology, own[0].header, totals, cross_section
            )
            caveats += filter(None, [caveat])
        scales[topology] = sample.k_factor * cross_section * _FB_PER_PB / weights
    if not scales:
        kind = f"{part.channels} " if part.channels else ""
        raise InputError(
            f"{name}: none of its files has any {kind}events, so it cannot be normalised"
        )
    for one in files_serving(tagged, None):
        if scales.keys().isdisjoint(one.header.channels):
            raise InputError(
                f"{name}: has `channels: {part.channels}`, but {one.header.origin.entries[0].file} "
                "has no such events"
            )
    return scales, sample.k_factor * cross_section, varied_rates


def _without_repeats(samples: Samples, folder: OutputFolder) -> Samples:
    """Simulated events that come twice are refused. Data count once, as their streams overlap."""
    key = digest(samples.key(samples.datasets), code_digest(repeats.__name__))
    if (found := folder.finished("repeats", key)) is None:
        together = [samples.named("background", "signal", "search")]
        together += [[name] for name in samples.named("alternative")]
        entries: dict[int, list[int]] = {}
        for names in together:
            each = (samples.serving(names, topology) for topology in TOPOLOGIES)
            for own in {tuple(one.location for one in own): own for own in each}.values():
                repeats.refuse_same_events(own)
        for topology in TOPOLOGIES:
            of_data = samples.serving(samples.named("data"), topology)
            for file, again in repeats.repeated_entries(of_data).items():
                entries[file] = sorted({*entries.get(file, ()), *again})
        folder.finish(
            "repeats", key, value=(found := {str(file): e for file, e in entries.items()})
        )
    if not found:
        return samples
    twice = {int(file): np.array(entries) for file, entries in found.items()}
    data = {name: replace(samples.datasets[name], repeats=twice) for name in samples.named("data")}
    caveat = f"{sum(map(len, twice.values())):,} events of the data were repeats, and count once."
    return replace(samples, datasets=samples.datasets | data, caveats=[*samples.caveats, caveat])


def normalise(
    analysis: Analysis,
    tagged: Mapping[str, list[TaggedFile]],
    topologies: Sequence[str],
    folder: OutputFolder,
) -> Samples:
    """`tagged` has the files of each dataset, and `topologies` are those that a processor wants."""
    everything = [one for own in tagged.values() for one in own]
    repeats.refuse_same_entries(everything)
    refuse_mixed_scores(files_serving(everything, None))
    for one in files_serving(everything, None):
        one.header.contents.require_cuts(analysis.selection, one.header.origin.entries[0].file)
    replaced = {sample.replaces for sample in analysis.samples.values() if sample.role == "signal"}
    datasets, cross_sections, made, varied_rates = {}, {}, {}, {}
    caveats = list(nanoaod.identification_caveats(analysis.nanoaod, everything))
    for sample_name, sample in analysis.samples.items():
        # An alternative supplies the same events as the sample that it stands in for.
        like = str(sample.replaces) if sample.role == "alternative" else sample_name
        for part_name, part in sample.parts.items():
            own = tagged[name := dataset_name(sample_name, part_name)]
            scale, cross_sections[name], varied_rates[name] = _scales(
                name, sample, part, own, caveats
            )
            datasets[name] = Dataset(
                sample=sample_name,
                scale=scale,
                role=sample.role,
                keeps_wcb=like not in replaced,
                keeps_others=analysis.samples[like].role != "signal",
                truth_needs_selection=own[0].header.origin.source == "ntuples",
            )
            check_truth(name, datasets[name], own)
            check_role(name, analysis.samples[like].role, own)
            if sample.role == "data":
                continue
            if not all(one.header.contents.is_simulated for one in files_serving(own, None)):
                raise InputError(
                    f"{name}: has no generator truth; if it is data, give it `role: data`"
                )
            for job in recorded.jobs_of(name, own)[:1]:
                made[name] = recorded.Made(job.sample, sample.role, sample_name, frozenset(scale))
    recorded.check_made(made, analysis.selection)
    recorded.check_k_factors(made, analysis.samples)
    energy = next((one.how.energy for one in made.values()), None)
    data = [file for name, own in tagged.items() if datasets[name].is_data for file in own]
    caveats += nanoaod.data_caveats(analysis.nanoaod, data)
    samples = Samples(
        dict(tagged), datasets, analysis.selection, cross_sections, energy, caveats, varied_rates
    )
    check_coverage(analysis, samples, topologies)
    check_units(analysis, samples)
    return _without_repeats(samples, folder)
