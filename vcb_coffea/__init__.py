"""Measure |Vcb| from W → bc decays at the LHC.

The names below are imported on first use, which keeps the `vcb` command quick to start.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vcb_coffea.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name in _API:
        return getattr(importlib.import_module("vcb_coffea.api"), name)
    raise AttributeError(f"module 'vcb_coffea' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(_API)


_API = frozenset(
    {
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
    }
)
