"""Makes the fits that the studies ask for, and keeps a record of their bins and failures."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import BinYields, Kind
from vcb_coffea.statistics.inference.fit import Fit, NoResult, predict, run_fit
from vcb_coffea.statistics.inference.minimise import FitError
from vcb_coffea.statistics.inputs import FitInputs, method_of
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.studies.bins import bin_records


class Fitter:
    def __init__(self, inputs: FitInputs, out: Path) -> None:
        self.inputs, self.settings, self.out = inputs, inputs.settings, out
        self.kinds: list[Kind] = ["count"]
        if self.settings.measurement.enabled:
            self.kinds.append("measurement")
        self.bins: dict[Hashable, BinYields] = {}
        self.predictions: dict[tuple[str, Kind], list[Prediction]] = defaultdict(list)
        """By fit and kind, those of the workspaces that are kept."""
        self.warnings: list[str] = []
        limits = {name: f.General.Limit for name, f in inputs.files.items() if f.General.Limit}
        self.searches = dict(sorted(limits.items(), key=lambda pair: pair[1].Point or 0))
        """The fits that set limits, in the order of their scan."""

    def names(self, kind: Kind) -> list[str]:
        """Of the fits that measure their POI with regions of this kind."""
        named = (name for name, f in self.inputs.files.items() if f.regions_of(method_of(kind)))
        return [name for name in named if name not in self.searches]

    @contextlib.contextmanager
    def warning(self, consequence: str) -> Iterator[None]:
        """Turn a failed fit into a warning."""
        try:
            yield
        except FitError as error:
            self.warnings.append(f"{consequence}: {error}.")

    def predict(self, name: str, kind: Kind, luminosity: float, **choices: Any) -> Prediction:
        """Its bins are recorded unless there are `choices`, which go to `FitInputs.parts`."""
        model = self.inputs.models[name, method_of(kind)]
        parts = self.inputs.parts(name, kind, luminosity, **choices)
        for record in () if choices else bin_records(model, parts, kind, luminosity):
            # Counting regions are the same in every fit that has them.
            self.bins[kind, record.fit, luminosity, record.region, record.number] = record
        return predict(model, parts, luminosity, self.settings)

    def fit(
        self, kind: Kind, prediction: Prediction, label: str = "", data: Array | None = None
    ) -> Fit:
        """Of Asimov data unless there are `data`. Its workspace is kept if it has a label."""
        name = f"{prediction.model.name}_{label}" + ("" if kind == "count" else f"_{kind}")
        if label:
            self.predictions[prediction.model.name, kind].append(prediction)
        least = self.settings.min_effective_events
        return run_fit(kind, prediction, least, data, self.out if label else None, name)


def outcome_of(error: FitError, fit: Fit | None) -> dict[str, Any]:
    """The fields of an `Outcome`. `fit` is there if only a step after the minimum failed."""
    if isinstance(error, NoResult):
        return error.outcome
    return NoResult("failed", str(error), fit.workspace if fit else None).outcome
