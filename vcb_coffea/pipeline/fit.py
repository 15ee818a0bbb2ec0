"""The statistics stage: histograms to workspaces, results and the report."""

import tempfile
from pathlib import Path

from vcb_coffea import files
from vcb_coffea.channels.setup import channel_layout
from vcb_coffea.channels.variations import FlavourUncertainties
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.folder import OutputFolder
from vcb_coffea.pipeline.keys import code_digest, digest
from vcb_coffea.pipeline.processors import read_processors
from vcb_coffea.pipeline.provenance import settings_key
from vcb_coffea.pipeline.workbench import Workbench
from vcb_coffea.resources import bundled
from vcb_coffea.statistics.results import Results

HISTOGRAMS = "histograms.zip"
RESULTS = "results.json"


def fit_configurations(analysis: Analysis) -> list[str]:
    """The text of the three cabinetry configurations."""
    folder = analysis.fit.configurations or bundled("fits")
    return [files.read_text(f"{folder}/{name}.yml") for name in (*TOPOLOGIES, "combined")]


def check_fits_histograms(
    histograms: AnalysisHistograms, analysis: Analysis, folder: OutputFolder
) -> None:
    """Refuse histograms that this analysis would not have filled."""
    table = FlavourUncertainties.load(analysis.flavour_tag_uncertainties).text
    refill = "`vcb run` redoes only what is needed"
    if histograms.provenance["settings_key"] != settings_key(
        analysis, read_processors(analysis), table
    ):
        raise ConfigError(
            f"{folder / HISTOGRAMS} was filled with other samples, cuts or processors; {refill}"
        )
    for name in set(TOPOLOGIES).intersection(histograms.channels):
        channel, layout = histograms.channels[name], channel_layout(analysis, name)
        for wanted, edges in (
            (layout.d_bc_edges, channel.d_bc_edges),
            (layout.score_edges, channel.score_edges),
        ):
            for cut in set(wanted).difference(edges):
                raise ConfigError(
                    f"fit.thresholds: {cut} is not a bin edge of the histograms. Take "
                    f"{edges[edges < cut][-1]:g} or {edges[edges > cut][0]:g}, or pin it in the "
                    "analysis file and use `vcb run`."
                )
        if analysis.fit.weighting.enabled and "weighted" not in channel:
            raise ConfigError(f"fit.weighting: the histograms were filled without it; {refill}")


def fit_histograms(histograms: AnalysisHistograms, analysis: Analysis, bench: Workbench) -> Results:
    provenance = histograms.provenance | {"configuration": analysis.model_dump(mode="json")}
    caveats = [*histograms.caveats, *analysis.notes]
    key = digest(
        provenance,
        caveats,
        fit_configurations(analysis),
        code_digest("statistics/**/*.py", "report/**/*.py", "histograms/channel.py"),
    )
    if bench.folder.finished("fits", key) is not None:
        bench.display.up_to_date("Fits and report")
        return Results.load(bench.folder / RESULTS)
    from vcb_coffea.statistics.study import run_study

    with bench.display.bar("Fits and report", 1), tempfile.TemporaryDirectory() as scratch:
        results = run_study(histograms, analysis.fit, Path(scratch), provenance, caveats)
        bench.folder.publish("fits", key, Path(scratch), last=RESULTS)
    return results
