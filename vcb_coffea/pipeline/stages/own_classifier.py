"""A classifier that a processor brings with it, as the rest of a run sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.setup import Setup
from vcb_coffea.errors import ModelError
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.tagging.inference import Backend


@dataclass(frozen=True)
class OwnClassifier(Classifier):
    """It is made again from the processor's code on each worker, and its scores are checked."""

    code: ProcessorCode
    setup: Setup
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, replace(self.setup, classifiers={}), self.name)

    @cached_property
    def _declared(self) -> Classifier:
        with self.code.blamed():
            declared: Any = self.code.make(self.setup, self.name).classifier
        return declared  # type: ignore[no-any-return]

    @cached_property
    def _hidden(self) -> list[tuple[str, str]]:
        """Efficiency weighting draws tags and not scores, so to read those would bias it."""
        processor = self.code.make(self.setup, self.name)
        weighted = [region for region in processor.regions().values() if region.weighted]
        if not weighted or self.setup.responses.jets is None:
            return []
        hidden = [("jets", score) for score in JET_SCORES if processor.settings.samplings]
        if any(region.edges_of("d_bc") for region in weighted):
            hidden += [("w_candidate", "d_bc"), ("large_jets", "d_bc")]
        return hidden

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self._declared.kind

    @property
    def n_folds(self) -> int:
        return self._declared.n_folds

    @property
    def checksums(self) -> list[str]:
        return self._declared.checksums

    def fold(self, events: ak.Array) -> NDArray[np.int64]:
        return self._declared.fold(events)

    def score(self, events: ak.Array, backend: Backend) -> NDArray[Any]:
        if not len(events):
            return np.zeros(0)
        for field in self._hidden:
            events = ak.without_field(events, field)
        with self.code.blamed():
            score = np.asarray(self._declared.score(events, backend), dtype=float)
        where = f"{self.code.location}: the classifier of {self.name}"
        if score.shape != (len(events),):
            raise ModelError(f"{where} gave an array of {score.shape} for {len(events)} events")
        if len(outside := score[~((score >= 0) & (score <= 1))]):
            raise ModelError(f"{where} gave the score {outside[0]:g}, which is not from 0 to 1")
        return score
