"""The statistics stage: histograms to workspaces, results and the report."""

import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from vcb_coffea import extensions
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.stages.histograms import FIT_STAGE
from vcb_coffea.pipeline.stages.histograms import STAGE as HISTOGRAM_STAGE
from vcb_coffea.results.results import Results

RESULTS, RESOLVED_ANALYSIS = "results.json", "analysis.resolved.yml"


def fit_histograms(
    histograms: AnalysisHistograms, analysis: Analysis, context: RunContext
) -> Results:
    provenance = histograms.provenance | {"configuration": analysis.model_dump(mode="json")}
    caveats = [*histograms.caveats, *analysis.notes]
    code = code_digest(__name__, *extensions.module_names("study", "report"))
    key = digest(provenance, caveats, read_fit_files(analysis.fit.configurations), code)
    if context.folder.finished(FIT_STAGE, key) is not None:
        context.display.up_to_date("Fits and report")
        return Results.load(context.folder / RESULTS)
    # These take seconds to import, which a run that is up to date can do without.
    from vcb_coffea.report.page import write_report
    from vcb_coffea.statistics.study import run_fits

    with context.display.bar("Fits and report", 1), tempfile.TemporaryDirectory() as scratch:
        with threadpool_limits(1):
            results = run_fits(histograms, analysis.fit, Path(scratch), analysis.all_systematics)
        described = {
            "provenance": provenance | {"fit_key": key},
            "caveats": caveats,
            "models": {role: model["name"] for role, model in provenance.get("models", {}).items()},
            "energy": provenance.get("energy"),
            "is_trial": provenance.get("max_files") is not None,
        }
        results = results.model_copy(update=described)
        write_report(results, Path(scratch))
        results.save(Path(scratch) / RESULTS)
        context.publish_folder(FIT_STAGE, key, Path(scratch), last=RESULTS)
    return results


def refuse_analysis_folder(context: RunContext) -> None:
    """For results that are not of the folder's own histograms."""
    if context.folder.key_of(HISTOGRAM_STAGE):
        raise ConfigError(
            f"{context.folder.location} holds an analysis's results; choose another folder"
        )


def write_analysis(analysis: Analysis, context: RunContext) -> None:
    """As the results were made."""
    context.publish("analysis", "analysis", {RESOLVED_ANALYSIS: analysis.to_yaml().encode()})
