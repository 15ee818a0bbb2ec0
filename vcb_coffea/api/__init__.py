"""The Python interface. Its names are also those of the `vcb_coffea` package itself."""

from vcb_coffea.api.display import cutflow, plot
from vcb_coffea.api.events import demo_analysis, jet_constituents, open_events
from vcb_coffea.api.processing import TagThenProcess, run_processor
from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.classifiers.design import ClassifierDesign, Hypothesis
from vcb_coffea.channels.classifiers.own import (
    FunctionClassifier,
    OnnxClassifier,
    XGBoostClassifier,
)
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.regions import Observable, Region, Score, TagPattern
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.events.identity import fold_of
from vcb_coffea.events.schema import Quark
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.processors import shipped_processor
from vcb_coffea.pipeline.run import (
    fill_analysis,
    fit_analysis,
    fit_reference,
    prepare_analysis,
    run_analysis,
)
from vcb_coffea.pipeline.stages.tag import tag_files
from vcb_coffea.results.results import Results
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.wcb.axes import DBc, Overlap

__all__ = [
    "Analysis",
    "AnalysisHistograms",
    "ChannelProcessor",
    "Classifier",
    "ClassifierDesign",
    "DBc",
    "FunctionClassifier",
    "Hypothesis",
    "Observable",
    "OnnxClassifier",
    "Overlap",
    "Quark",
    "Region",
    "Results",
    "RunOptions",
    "Score",
    "TagPattern",
    "TagThenProcess",
    "TritonSettings",
    "XGBoostClassifier",
    "cutflow",
    "demo_analysis",
    "fill_analysis",
    "fit_analysis",
    "fit_reference",
    "fold_of",
    "jet_constituents",
    "open_events",
    "plot",
    "prepare_analysis",
    "run_analysis",
    "run_processor",
    "shipped_processor",
    "tag_files",
]
