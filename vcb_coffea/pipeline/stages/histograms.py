"""The histograms of an output folder: kept while they are up to date, and blind or not."""

import hashlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from vcb_coffea import files
from vcb_coffea.histograms.root_file import to_root
from vcb_coffea.histograms.sealed import Sealed
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.execution.context import RunContext

STAGE, HISTOGRAMS, ROOT_FILE = "histograms", "histograms.zip", "histograms.root"
FIT_STAGE = "fits"
SEALED_DATA = "stages/data.sealed"
"""The data and their masks, so that unblinding needs no second pass."""


def _scrambled(content: bytes) -> bytes:
    """Its own inverse. It is no secret: it only keeps every tool from showing the counts."""
    stream = hashlib.shake_128(b"vcb").digest(len(content))
    return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()


def _zipped(histograms: AnalysisHistograms) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        histograms.save(path := Path(scratch, HISTOGRAMS))
        return path.read_bytes()


def _unzipped(content: bytes) -> AnalysisHistograms:
    with tempfile.TemporaryDirectory() as scratch:
        files.write_bytes(path := Path(scratch, HISTOGRAMS), content)
        return AnalysisHistograms.load(path)


@dataclass(frozen=True)
class Filled:
    histograms: AnalysisHistograms
    sealed_data: bytes
    is_stored: bool

    @classmethod
    def new(cls, blind: AnalysisHistograms, data: Mapping[str, Sealed]) -> Self:
        sealed = AnalysisHistograms({name: own.stored for name, own in data.items()})
        return cls(blind, _scrambled(_zipped(sealed)) if data else b"", False)

    @classmethod
    def stored_in(cls, folder: OutputFolder) -> Self:
        histograms = AnalysisHistograms.load(folder / HISTOGRAMS)
        has_data = "blind" in histograms.provenance
        return cls(histograms, files.read_bytes(folder / SEALED_DATA) if has_data else b"", True)

    def publish(self, described: AnalysisHistograms, context: RunContext) -> AnalysisHistograms:
        """Write these histograms as they are now `described`, as blind as the options ask."""
        if "blind" in described.provenance:
            described = self._with_data(described, context.options.unblind)
        now, then = ((h.absent, h.provenance, h.caveats) for h in (described, self.histograms))
        if self.is_stored and now == then:
            return described
        if self.is_stored and now[1].get("blind") == then[1].get("blind"):
            contents = {ROOT_FILE: files.read_bytes(context.folder / ROOT_FILE)}
        else:
            contents = {ROOT_FILE: to_root(described.channels)}
            # Results must not outlast their counts, least of all unblinded ones.
            context.publish(FIT_STAGE, None, {})
        contents |= {SEALED_DATA: self.sealed_data} if "blind" in described.provenance else {}
        key = described.provenance["histogram_key"]
        context.publish(STAGE, key, contents | {HISTOGRAMS: _zipped(described)})
        return described

    def _with_data(self, histograms: AnalysisHistograms, unblind: bool) -> AnalysisHistograms:
        stored = _unzipped(_scrambled(self.sealed_data)).channels if histograms.channels else {}
        channels = {
            name: Sealed.among(stored, name).published(channel, unblind)
            for name, channel in histograms.channels.items()
        }
        provenance = histograms.provenance | {"blind": not unblind}
        return replace(histograms, channels=channels, provenance=provenance)
