"""The stages of an analysis in order. Each is skipped if it is up to date."""

from dataclasses import dataclass, replace
from typing import Any

from vcb_coffea import files
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Setup
from vcb_coffea.channels.training_examples import TooFewEventsError
from vcb_coffea.channels.variations import FlavourUncertainties
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import InputError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.root_file import to_root
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline import provenance
from vcb_coffea.pipeline.calibrate import find_maps, find_regions
from vcb_coffea.pipeline.detector import card_problems
from vcb_coffea.pipeline.fill import fill_histograms, histogram_key
from vcb_coffea.pipeline.fit import (
    HISTOGRAMS,
    check_fits_histograms,
    fit_configurations,
    fit_histograms,
)
from vcb_coffea.pipeline.inputs import dataset_files
from vcb_coffea.pipeline.kept import KeptEvents, normalise
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.processors import ProcessorCode, read_processors
from vcb_coffea.pipeline.recipe import TagRecipe
from vcb_coffea.pipeline.tag import tag_inputs
from vcb_coffea.pipeline.train import find_classifier
from vcb_coffea.pipeline.workbench import Workbench, open_workbench
from vcb_coffea.statistics.results import Results
from vcb_coffea.tagging.inference import Backend

AnalysisOrPath = Analysis | files.Location
RESOLVED_ANALYSIS = "analysis.resolved.yml"
_ROOT_FILE = "histograms.root"
_NO_EVENTS = {
    "boosted": "the input files have no large-R jets with a bc score (standard NanoAOD has no "
    "such score; name your own branches under `nanoaod`)",
    "resolved": "the input files have no events for it",
}


@dataclass(frozen=True)
class Prepared:
    """An analysis that is ready for its processors."""

    setup: Setup
    kept: KeptEvents
    codes: dict[str, ProcessorCode]
    """The processors that can run."""
    absent: dict[str, str]
    provenance: dict[str, Any]
    caveats: list[str]

    def processor(self, name: str) -> ChannelProcessor:
        if name not in self.codes:
            reason = self.absent.get(name, "the analysis names no such processor")
            raise InputError(f"{name}: {reason}")
        return self.codes[name].load()(self.setup)


def _loaded(analysis: AnalysisOrPath, options: RunOptions | None = None) -> Analysis:
    loaded = analysis if isinstance(analysis, Analysis) else Analysis.load(analysis)
    if options is None or options.max_files is None:
        return loaded
    # Part of the data, at the luminosity of all of it, would give a wrong |Vcb|.
    simulated = {name: s for name, s in loaded.samples.items() if s.role != "data"}
    fit = loaded.fit.model_copy(update={"observed": None})
    return loaded.model_copy(update={"samples": simulated, "fit": fit})


def _prepare(analysis: Analysis, bench: Workbench) -> Prepared:
    options = bench.options
    codes = read_processors(analysis)
    fit_configurations(analysis)  # a fault there should not wait for the tagging to end
    uncertainties = FlavourUncertainties.load(analysis.flavour_tag_uncertainties)
    listed = dataset_files(analysis, allow_missing=options.skip_bad_files)
    used = {name: urls[: options.max_files] for name, urls in listed.items()}

    recipe = TagRecipe.of(analysis)
    tagged = tag_inputs([url for urls in used.values() for url in urls], recipe, bench)
    pieces = {
        n: [p for url in urls for p in tagged.pieces.get(url, ())] for n, urls in used.items()
    }
    recipe.refuse_training_files(piece.header for group in pieces.values() for piece in group)
    kept = normalise(analysis, pieces)
    for name in set(used).difference(kept.simulated):
        if lost := [url for url in used[name] if url in tagged.skipped]:
            raise InputError(
                f"{lost[0]}: a data file cannot be skipped, as the luminosity counts it"
            )

    regions = find_regions(analysis, kept, bench)
    maps = find_maps(analysis, kept, regions.thresholds, bench)
    setup = Setup(analysis, kept.datasets, regions.thresholds, uncertainties, maps)
    classifiers, reasons = {}, {c: _NO_EVENTS[c] for c in TOPOLOGIES if c not in kept.channels}
    for channel in sorted({code.load().channel for code in codes.values()}.difference(reasons)):
        try:
            classifiers[channel] = find_classifier(setup, channel, kept, bench)
        except TooFewEventsError as error:
            reasons[channel] = str(error)
    setup = replace(
        setup,
        classifiers=classifiers,
        maps=maps if analysis.fit.weighting.enabled else {},
        backend=Backend(triton=options.triton if options.triton_classifiers else None),
    )

    absent = {name: "its processor is turned off" for name in TOPOLOGIES if name not in codes}
    absent |= {
        n: reasons[c.load().channel] for n, c in codes.items() if c.load().channel in reasons
    }
    return Prepared(
        setup=setup,
        kept=kept,
        codes={name: code for name, code in codes.items() if name not in absent},
        absent=absent,
        provenance=provenance.describe(setup, codes, kept, regions, used, tagged.skipped),
        caveats=provenance.caveats(kept, regions, len(tagged.skipped), options.max_files)
        + card_problems(used, tagged, bench),
    )


def _histograms(prepared: Prepared, bench: Workbench) -> AnalysisHistograms:
    folder, setup = bench.folder, prepared.setup
    key = histogram_key(setup, prepared.codes, prepared.kept)
    described = prepared.absent, prepared.provenance | {"histogram_key": key}, prepared.caveats
    if folder.finished("histograms", key) is not None:
        bench.display.up_to_date("Histograms")
        stored = AnalysisHistograms.load(folder / HISTOGRAMS)
        if (stored.absent, stored.provenance, stored.caveats) == described:
            return stored
        histograms = AnalysisHistograms(stored.channels, *described)
    else:
        channels = fill_histograms(setup, prepared.codes, prepared.kept, bench)
        histograms = AnalysisHistograms(channels, *described)
        folder.begin("histograms")
        files.write_bytes(folder / _ROOT_FILE, to_root(channels))
    histograms.save(folder / HISTOGRAMS)
    folder.finish("histograms", key, [HISTOGRAMS, _ROOT_FILE])
    return histograms


def prepare_analysis(
    analysis: AnalysisOrPath, out: files.Location, options: RunOptions | None = None
) -> Prepared:
    """Tag, calibrate and train: every stage before the processors."""
    loaded = _loaded(analysis, options)
    with open_workbench(out, options) as bench:
        return _prepare(loaded, bench)


def fill_analysis(
    analysis: AnalysisOrPath, out: files.Location, options: RunOptions | None = None
) -> AnalysisHistograms:
    """Every stage up to the histograms."""
    loaded = _loaded(analysis, options)
    with open_workbench(out, options) as bench:
        return _histograms(_prepare(loaded, bench), bench)


def run_analysis(
    analysis: AnalysisOrPath, out: files.Location, options: RunOptions | None = None
) -> Results:
    """Every stage, from the input files to the report."""
    loaded = _loaded(analysis, options)
    with open_workbench(out, options) as bench:
        histograms = _histograms(_prepare(loaded, bench), bench)
        results = fit_histograms(histograms, loaded, bench)
        # A user may be editing that copy and running it.
        resolved = bench.folder / RESOLVED_ANALYSIS
        if isinstance(analysis, Analysis) or files.absolute(analysis) != resolved:
            files.write_text(resolved, loaded.to_yaml())
        return results


def fit_analysis(
    analysis: AnalysisOrPath,
    out: files.Location,
    overrides: dict[str, Any] | None = None,
    options: RunOptions | None = None,
) -> Results:
    """The statistics alone, on the histograms in `out`. `overrides` is as `{"fit": {...}}`."""
    loaded = _loaded(analysis).changed(**overrides or {})
    with open_workbench(out, options) as bench:
        histograms = AnalysisHistograms.load(bench.folder / HISTOGRAMS)
        check_fits_histograms(histograms, loaded, bench.folder)
        return fit_histograms(histograms, loaded, bench)
