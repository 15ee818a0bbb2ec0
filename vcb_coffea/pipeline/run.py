"""Running an analysis, or a part of it. Each stage is skipped if it is up to date."""

from dataclasses import replace
from typing import Any

from vcb_coffea import files
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.cache.histogram_key import settings_key
from vcb_coffea.pipeline.execution.context import RunContext, open_context
from vcb_coffea.pipeline.inputs.unblinding import refuse_unvetted_data
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.prepare import Declared, Prepared, prepare
from vcb_coffea.pipeline.processors import read_processors
from vcb_coffea.pipeline.stages.fill import fill_histograms
from vcb_coffea.pipeline.stages.fit import (
    RESOLVED_ANALYSIS,
    fit_histograms,
    refuse_analysis_folder,
    write_analysis,
)
from vcb_coffea.pipeline.stages.histograms import HISTOGRAMS, STAGE, Filled
from vcb_coffea.pipeline.staleness import refuse_damaged, refuse_stale
from vcb_coffea.resources import bundled
from vcb_coffea.results.results import Results
from vcb_coffea.statistics.model.validation import check_fit_files

AnalysisOrPath = Analysis | files.Location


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
    if options and options.unblind:
        refuse_unvetted_data(loaded)
    return loaded


def declare(analysis: Analysis) -> Declared:
    """All that can be read and checked without the input files, so that no fault waits for them."""
    declared = Declared.read(analysis)
    layouts, fits = declared.layouts(), read_fit_files(analysis.fit.configurations)
    check_fit_files(fits, layouts, analysis.processors, analysis.all_systematics)
    return declared


def _histograms(prepared: Prepared, context: RunContext) -> AnalysisHistograms:
    folder, key = context.folder, prepared.key
    if folder.finished(STAGE, key) is not None:
        context.display.up_to_date("Histograms")
        filled = Filled.stored_in(folder)
    else:
        filled = Filled.new(
            *fill_histograms(prepared.setup, prepared.codes, prepared.samples, context)
        )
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
        return prepare(declare(loaded), context)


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
        return _histograms(prepare(declare(loaded), context), context)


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
        histograms = _histograms(prepare(declare(loaded), context), context)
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
    inputs = {"samples", "models", "processors"}
    has_same_inputs = analysis.model_dump(include=inputs) == stored.model_dump(include=inputs)
    if not has_same_inputs or settings_key(analysis, codes) != settings_key(stored, codes):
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
