"""The stages of an analysis in order. Each is skipped if it is up to date."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from vcb_coffea import files
from vcb_coffea.channels.classifiers.design import TooFewEventsError
from vcb_coffea.channels.flavour_tagging import FlavourUncertainties
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Setup
from vcb_coffea.channels.variations import Variations
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline import provenance
from vcb_coffea.pipeline.cache.histogram_key import histogram_key
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFiles
from vcb_coffea.pipeline.execution.context import RunContext, open_context
from vcb_coffea.pipeline.inputs.detector import card_problems
from vcb_coffea.pipeline.inputs.files import dataset_files
from vcb_coffea.pipeline.inputs.normalise import normalise
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.processors import ProcessorCode, read_processors
from vcb_coffea.pipeline.stages import fill
from vcb_coffea.pipeline.stages.blinding import find_blinding
from vcb_coffea.pipeline.stages.classifiers import find_classifier
from vcb_coffea.pipeline.stages.fit import (
    RESOLVED_ANALYSIS,
    fit_histograms,
    refuse_analysis_folder,
    write_analysis,
)
from vcb_coffea.pipeline.stages.histograms import HISTOGRAMS, STAGE, Filled
from vcb_coffea.pipeline.stages.responses import find_responses
from vcb_coffea.pipeline.stages.tag import tag_inputs
from vcb_coffea.pipeline.stages.thresholds import find_thresholds
from vcb_coffea.pipeline.staleness import refuse_damaged, refuse_stale
from vcb_coffea.resources import bundled
from vcb_coffea.results.results import Results
from vcb_coffea.statistics.model.validation import check_fit_files
from vcb_coffea.tagging.inference import Backend

AnalysisOrPath = Analysis | files.Location
# Until the real ones are derived, for looking at what the processors declare.
_ANY_THRESHOLDS = RegionThresholds(b1=0.9, b2=0.7, c1=0.7, c2=0.4)


@dataclass(frozen=True)
class Prepared:
    """An analysis that is ready for its processors."""

    setup: Setup
    samples: Samples
    codes: dict[str, ProcessorCode]
    """The processors that can run."""
    absent: dict[str, str]
    provenance: dict[str, Any]
    caveats: list[str]

    def processor(self, name: str) -> ChannelProcessor:
        """One of them, by its name under `processors`."""
        if name not in self.codes:
            reason = self.absent.get(name, "the analysis names no such processor")
            raise InputError(f"{name}: {reason}")
        return self.codes[name].make(self.setup, name)


def _loaded(analysis: AnalysisOrPath, options: RunOptions | None = None) -> Analysis:
    loaded = analysis if isinstance(analysis, Analysis) else Analysis.load(analysis)
    if options and options.max_files is not None:
        # Part of the data, at the luminosity of all of it, would give a wrong |Vcb|.
        simulated = {name: s for name, s in loaded.samples.items() if s.role != "data"}
        fit = loaded.fit.model_copy(update={"observed": None})
        loaded = loaded.model_copy(update={"samples": simulated, "fit": fit})
    if options and options.unblind and loaded.fit.observed is None:
        why = (
            "a trial with --max-files uses none" if options.max_files else "this analysis has none"
        )
        raise ConfigError(f"--unblind needs data, and {why}")
    return loaded


def declared(analysis: Analysis) -> tuple[Setup, dict[str, ProcessorCode]]:
    """All that can be read and checked without the input files, so that no fault waits for them."""
    codes, uncertainties = read_processors(analysis), analysis.flavour_tag_uncertainties
    thresholds = analysis.tag_regions.thresholds or _ANY_THRESHOLDS
    variations = dict.fromkeys(TOPOLOGIES, Variations.plan(analysis, {}))
    setup = Setup(analysis, {}, thresholds, FlavourUncertainties.load(uncertainties), variations)
    layouts = {name: code.make(setup, name).layout for name, code in codes.items()}
    fits = read_fit_files(analysis.fit.configurations)
    check_fit_files(fits, layouts, analysis.processors, analysis.all_systematics)
    return setup, codes


def with_samples(
    setup: Setup,
    codes: Mapping[str, ProcessorCode],
    used: Mapping[str, list[str]],
    tagged: TaggedFiles,
    context: RunContext,
) -> tuple[Setup, Samples]:
    """Check the tagged inputs against each other, normalise them, and plan their variations."""
    analysis = setup.analysis
    own = {
        name: [f for url in urls for f in tagged.files.get(url, ())] for name, urls in used.items()
    }
    headers = [one.header for some in own.values() for one in some]
    TagRecipe.of(analysis).refuse_training_files(headers)
    wanted = sorted({code.load().topology for code in codes.values()})
    samples = normalise(analysis, own, wanted, context.folder)
    for name in samples.named("data"):
        if lost := [url for url in used[name] if url in tagged.skipped]:
            raise InputError(
                f"{lost[0]}: a data file cannot be skipped, as the luminosity counts it"
            )
    variations = {
        topology: Variations.plan(analysis, samples.contents(topology))
        for topology in wanted
        if topology in samples.topologies
    }
    return replace(setup, datasets=samples.datasets, variations=variations), samples


def _prepare(analysis: Analysis, context: RunContext) -> Prepared:
    options, (setup, named) = context.options, declared(analysis)
    listed = dataset_files(analysis, allow_missing=options.skip_bad_files)
    used = {name: urls[: options.max_files] for name, urls in listed.items()}
    tagged = tag_inputs(
        [u for urls in used.values() for u in urls], TagRecipe.of(analysis), context
    )
    setup, samples = with_samples(setup, named, used, tagged, context)

    absent = {
        name: "its processor is turned off" for name in analysis.processors if name not in named
    }
    for name, code in named.items():
        if (topology := code.load().topology) not in samples.topologies:
            absent[name] = f"the input files have no events for it{TOPOLOGIES[topology].hint}"
    codes = {name: code for name, code in named.items() if name not in absent}
    tags = find_thresholds(analysis, samples, context)
    setup = replace(setup, thresholds=tags.thresholds)
    setup = replace(setup, responses=find_responses(setup, codes, samples, context))
    classifiers = {}
    for name, code in codes.items():
        try:
            if code.make(setup, name).classifier is not None:
                classifiers[name] = find_classifier(setup, name, code, samples, context)
        except TooFewEventsError as error:
            absent[name] = str(error)
    setup = replace(
        setup,
        classifiers={name: stored.classifier for name, stored in classifiers.items()},
        backend=Backend(triton=options.triton if options.triton_classifiers else None),
        unblind=options.unblind,
    )
    kinds = {one.kind for one in classifiers.values()}
    if options.triton_classifiers and "transformer" not in kinds:
        raise ConfigError("--triton-classifiers is for transformers, and this analysis has none")
    codes = {name: code for name, code in codes.items() if name not in absent}
    blinding = find_blinding(setup, codes, samples, context)
    known = samples, tags, classifiers
    return Prepared(
        setup=replace(setup, masks=blinding.masks),
        samples=samples,
        codes=codes,
        absent=absent,
        provenance=provenance.describe(setup, named, *known, used, tagged, options.max_files),
        caveats=[
            *provenance.caveats(setup, *known, len(tagged.skipped), options.max_files),
            *card_problems(used, tagged, context),
            *blinding.caveats,
        ],
    )


def _histograms(prepared: Prepared, context: RunContext) -> AnalysisHistograms:
    folder, inputs = context.folder, (prepared.setup, prepared.codes, prepared.samples)
    key = histogram_key(*inputs)
    if masks := prepared.setup.masks:
        key = digest(key, [mask.states for _, mask in sorted(masks.items())])
    if folder.finished(STAGE, key) is not None:
        context.display.up_to_date("Histograms")
        filled = Filled.stored_in(folder)
    else:
        filled = Filled.new(*fill.fill_histograms(*inputs, context))
    described = replace(
        filled.histograms,
        absent=prepared.absent,
        provenance=prepared.provenance | {"histogram_key": key},
        caveats=prepared.caveats,
    )
    return filled.publish(described, context)


def _fit(
    histograms: AnalysisHistograms, analysis: Analysis, given: AnalysisOrPath, context: RunContext
) -> Results:
    results = fit_histograms(histograms, analysis, context)
    # A user may be editing that copy and running it.
    is_that_copy = (
        not isinstance(given, Analysis)
        and files.absolute(given) == context.folder / RESOLVED_ANALYSIS
    )
    if not is_that_copy or _loaded(given) != analysis:
        write_analysis(analysis, context)
    return results


def prepare_analysis(
    analysis: AnalysisOrPath, out: files.Location, options: RunOptions | None = None
) -> Prepared:
    """Tag, calibrate and train: every stage before the processors.

    Args:
        analysis: An `Analysis`, or the path of its file.
        out: The output folder or URL. Stages that are up to date in it are skipped.
        options: Workers, Triton, trials and unblinding.
    """
    loaded = _loaded(analysis, options)
    with open_context(out, options) as context:
        return _prepare(loaded, context)


def fill_analysis(
    analysis: AnalysisOrPath, out: files.Location, options: RunOptions | None = None
) -> AnalysisHistograms:
    """Every stage up to the histograms.

    Args:
        analysis: An `Analysis`, or the path of its file.
        out: The output folder or URL. Stages that are up to date in it are skipped.
        options: Workers, Triton, trials and unblinding.
    """
    loaded = _loaded(analysis, options)
    with open_context(out, options) as context:
        return _histograms(_prepare(loaded, context), context)


def run_analysis(
    analysis: AnalysisOrPath, out: files.Location, options: RunOptions | None = None
) -> Results:
    """Every stage, from the input files to the report.

    Args:
        analysis: An `Analysis`, or the path of its file.
        out: The output folder or URL. Stages that are up to date in it are skipped.
        options: Workers, Triton, trials and unblinding.
    """
    loaded = _loaded(analysis, options)
    with open_context(out, options) as context:
        histograms = _histograms(_prepare(loaded, context), context)
        context.cluster.close()  # the fits run here, and can use the workers' memory
        return _fit(histograms, loaded, analysis, context)


def fit_reference(
    out: files.Location, overrides: dict[str, Any] | None = None, options: RunOptions | None = None
) -> Results:
    """The fits and the report of the reference production, from its stored histograms.

    Args:
        out: The output folder or URL.
        overrides: Settings of `fit` to replace, as for `fit_analysis`, or a floor for each bin.
        options: Only `progress` matters here.
    """
    stored = Analysis.load(bundled("reference") / "analysis.yml")
    analysis = stored.changed(**overrides or {})
    codes = read_processors(stored)
    if provenance.settings_key(analysis, codes) != provenance.settings_key(stored, codes):
        raise ConfigError("the reference histograms are filled, so only the fits can be changed")
    with open_context(out, options) as context:
        refuse_analysis_folder(context)
        histograms = AnalysisHistograms.load(bundled("reference") / HISTOGRAMS)
        return fit_histograms(histograms, analysis, context)


def fit_analysis(
    analysis: AnalysisOrPath,
    out: files.Location,
    overrides: dict[str, Any] | None = None,
    options: RunOptions | None = None,
) -> Results:
    """The statistics alone, on histograms that are up to date.

    Args:
        analysis: An `Analysis`, or the path of its file.
        out: The output folder of an earlier run.
        overrides: Settings to replace, as `{"fit": {"luminosities": [300]}}`.
        options: Only `unblind` and `progress` matter here.
    """
    loaded = _loaded(analysis).changed(**overrides or {})
    with open_context(out, options) as context:
        refuse_damaged(context.folder)
        filled = Filled.stored_in(context.folder)
        max_files = filled.histograms.provenance.get("max_files")
        loaded = _loaded(loaded, replace(context.options, max_files=max_files))
        refuse_stale(filled.histograms, loaded, context.folder)
        return _fit(filled.publish(filled.histograms, context), loaded, analysis, context)
