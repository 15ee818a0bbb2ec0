"""Check an analysis by running a run's own code on the first events of each input."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from coffea.processor import accumulate

from vcb_coffea import files
from vcb_coffea.channels.processor import finish
from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.errors import InputError, VcbError
from vcb_coffea.events.dataset import as_dataset
from vcb_coffea.events.store import from_parquet
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.cache.tagged_store import TaggedFiles
from vcb_coffea.pipeline.execution.context import RunContext, open_context
from vcb_coffea.pipeline.inputs.detector import card_problems
from vcb_coffea.pipeline.inputs.files import dataset_files, is_tagged
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.prepare import Declared
from vcb_coffea.pipeline.run import declare
from vcb_coffea.pipeline.stages.classifiers import classifier_to_try
from vcb_coffea.pipeline.stages.fill import Processors
from vcb_coffea.pipeline.stages.responses import find_responses
from vcb_coffea.pipeline.stages.tag import tag_inputs
from vcb_coffea.pipeline.stages.thresholds import find_thresholds
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.tagging.cards import resolve_model
from vcb_coffea.tagging.published import reference_problems

FIRST_ENTRIES = 200
_TUNING_EVENTS = 500
_ROWS_FOR_THRESHOLDS, _ENTRIES_FOR_THRESHOLDS = 5_000, 20_000
# Fewer files are read here, which is quicker than starting a cluster.
_FILES_FOR_A_CLUSTER = 50


@dataclass
class DatasetSummary:
    role: str
    cross_section: float | None
    events: int = 0
    formats: Counter[str] = field(default_factory=Counter)


@dataclass
class Checked:
    datasets: dict[str, DatasetSummary]
    problems: list[str]


def _first_files(samples: Samples) -> Samples:
    """Enough of each dataset to derive thresholds from, if its events are typical."""
    first = {}
    for dataset, tagged in samples.files.items():
        before = np.cumsum([0, *(part.header.rows for part in tagged)])
        first[dataset] = tagged[: np.searchsorted(before, _ROWS_FOR_THRESHOLDS)]
    return replace(samples, files=first)


def _try_thresholds(
    declared: Declared, listed: Mapping[str, list[str]], tagged: TaggedFiles, context: RunContext
) -> tuple[Samples, RegionThresholds]:
    analysis, samples = declared.analysis, declared.samples(listed, tagged, context)
    with suppress(InputError):
        return samples, find_thresholds(analysis, _first_files(samples), context).thresholds
    # Few events pass, so more are read before that is called a fault.
    ttbar = [n for n, own in samples.datasets.items() if own.sample == analysis.tag_regions.sample]
    urls = [url for name in ttbar for url in listed[name]]
    entries = max(_ENTRIES_FOR_THRESHOLDS // len(urls), FIRST_ENTRIES)
    more = tag_inputs(urls, TagRecipe.of(analysis), context, entries)
    samples = declared.samples(listed, replace(tagged, files=tagged.files | more.files), context)
    try:
        return samples, find_thresholds(analysis, samples, context).thresholds
    except InputError as error:
        if all(is_tagged(url) or more.entries[url] <= entries for url in urls):
            raise
        raise InputError(f"In the first {entries:,} events of each file: {error}") from error


def _try_processors(
    declared: Declared, setup: Setup, samples: Samples, context: RunContext
) -> None:
    codes = declared.codes_without(declared.unserved(samples))
    one_of_each = {
        dataset: list({one.header.channels: one for one in tagged if one.header.rows}.values())
        for dataset, tagged in samples.files.items()
    }
    samples = replace(samples, files=one_of_each)
    # Efficiency weighting hides the tags from a processor, so it must be tried with that.
    responses = find_responses(setup, codes, samples, context, _TUNING_EVENTS)
    setup = replace(setup, responses=responses)
    classifiers = {
        name: classifier_to_try(setup, name, code, samples)
        for name, code in codes.items()
        if code.make(setup, name).classifier is not None
    }
    processors = Processors(replace(setup, classifiers=classifiers), codes)
    outputs = []
    for dataset, tagged in samples.files.items():
        for one in tagged:
            chunk = from_parquet(files.read_bytes(one.location), one.location)
            chunk = chunk.with_cuts(samples.selection, one.location).rows(0, FIRST_ENTRIES)
            outputs.append(processors.process(as_dataset(chunk, dataset)))
    total, channels = accumulate(outputs, {}), {}
    for name, processor in (processors.made or {}).items():
        with codes[name].blamed():
            channels[name] = finish(processor, total.get(name, {}))
    _try_fit_files(setup.analysis, channels)


def _try_fit_files(analysis: Analysis, channels: dict[str, ChannelHistograms]) -> None:
    histograms = AnalysisHistograms(channels, dict.fromkeys(analysis.processors, ""))
    fits = read_fit_files(analysis.fit.configurations)
    inputs = FitInputs(
        histograms, fits, analysis.fit, analysis.all_systematics, list(analysis.samples)
    )
    for name, channel in channels.items():
        inputs.read(name, next(iter(channel.layout.regions)), False)


def check_analysis(analysis: Analysis, options: RunOptions | None = None) -> Checked:
    """A fault of the analysis itself is raised. Those of its input files are all listed."""
    declared = declare(analysis)
    listed = dataset_files(analysis, allow_missing=True)
    urls = [url for own in listed.values() for url in own]
    options = replace(options or RunOptions(), progress=False)
    is_chosen = (options.workers, options.scheduler, options.client) != (None, None, None)
    if len(urls) < _FILES_FOR_A_CLUSTER and not is_chosen:
        options = replace(options, workers=0)

    with tempfile.TemporaryDirectory() as scratch, open_context(scratch, options) as context:
        recipe = TagRecipe.of(analysis)
        tagged = tag_inputs(urls, recipe, context, FIRST_ENTRIES)
        problems = [r if url in r else f"{url}: {r}" for url, r in tagged.skipped.items()]
        datasets = {}
        parts = [(one, part) for one in analysis.samples.values() for part in one.parts.values()]
        for (sample, part), (name, own) in zip(parts, listed.items(), strict=True):
            read = [url for url in own if url in tagged.files]
            kinds = (
                "tagged" if is_tagged(u) else tagged.files[u][0].header.origin.source for u in read
            )
            events = sum(tagged.entries[url] for url in read)
            datasets[name] = DatasetSummary(sample.role, part.cross_section, events, Counter(kinds))
        problems += card_problems(listed, tagged, context)
        if any("delphes" in dataset.formats for dataset in datasets.values()):
            problems += reference_problems(resolve_model(recipe.models.sophon, "large_r"))
        try:
            if not tagged.skipped:
                samples, thresholds = _try_thresholds(declared, listed, tagged, context)
                for name in samples.simulated:
                    datasets[name].cross_section = samples.cross_sections[name]
                _try_processors(declared, declared.setup(samples, thresholds), samples, context)
        except VcbError as error:
            problems.append(str(error).replace(f"{scratch}/", ""))
    return Checked(datasets, problems)
