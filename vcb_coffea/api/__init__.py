"""The Python interface. Its names are also those of the `vcb_coffea` package itself."""

from vcb_coffea.api.display import cutflow, plot
from vcb_coffea.api.events import demo_analysis, jet_constituents, open_events
from vcb_coffea.api.processing import TagThenProcess, run_processor
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.run import fill_analysis, fit_analysis, prepare_analysis, run_analysis
from vcb_coffea.pipeline.tag import tag_files
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.statistics.results import Results

__all__ = [
    "Analysis",
    "AnalysisHistograms",
    "ChannelProcessor",
    "Results",
    "RunOptions",
    "TagThenProcess",
    "TritonSettings",
    "cutflow",
    "demo_analysis",
    "fill_analysis",
    "fit_analysis",
    "jet_constituents",
    "open_events",
    "plot",
    "prepare_analysis",
    "run_analysis",
    "run_processor",
    "tag_files",
]
