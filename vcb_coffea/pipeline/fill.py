"""The histogram stage: every processor over every kept event."""

import traceback
from collections.abc import Mapping

import awkward as ak
import hist

from vcb_coffea.channels.processor import Histograms
from vcb_coffea.channels.setup import Setup, channel_layout
from vcb_coffea.errors import ConfigError, VcbError
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.pipeline.kept import KeptEvents
from vcb_coffea.pipeline.keys import code_digest, digest
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.pipeline.sweep import sweep
from vcb_coffea.pipeline.workbench import Workbench

Codes = Mapping[str, ProcessorCode]


def histogram_key(setup: Setup, codes: Codes, kept: KeptEvents) -> str:
    analysis = setup.analysis
    return digest(
        kept.key(kept.datasets),
        {name: code.key for name, code in codes.items()},
        [vars(channel_layout(analysis, channel)) for channel in kept.channels],
        [s.model_dump(exclude={"classifier"}) for s in (analysis.boosted, analysis.resolved)],
        (analysis.systematics, analysis.tuning_fraction, setup.regions, setup.uncertainties.text),
        {channel: efficiencies.counts for channel, efficiencies in setup.maps.items()},
        {c: [n.sha256 for n in folds.networks] for c, folds in setup.classifiers.items()},
        code_digest(
            "channels/*.py", "events/arrays.py", "histograms/fill.py", "histograms/layout.py"
        ),
    )


def _process_one(code: ProcessorCode, setup: Setup, events: ak.Array) -> Histograms:
    try:
        output: Histograms = code.load()(setup).process(events)
    except (VcbError, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == code.location), "?")
        reason = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"{code.location}, line {line}: {type(error).__name__}: {reason}"
        ) from error
    if not isinstance(output, dict) or not all(isinstance(h, hist.Hist) for h in output.values()):
        raise ConfigError(f"{code.location}: `process` must return a dict of hist.Hist")
    return output


def _process(shared: tuple[Setup, Codes], events: ak.Array) -> dict[str, Histograms]:
    setup, codes = shared
    return {
        # A copy, so that one processor's new fields do not reach the next.
        name: _process_one(code, setup, events[:])
        for name, code in codes.items()
        if code.load().channel in events.attrs["channels"]
    }


def fill_histograms(
    setup: Setup, codes: Codes, kept: KeptEvents, bench: Workbench
) -> dict[str, ChannelHistograms]:
    sums = sweep("Histograms", _process, (setup, codes), kept, kept.datasets, bench)
    channels = {}
    for name, code in codes.items():
        finished = code.load()(setup).postprocess(sums[name])
        # coffea also lets `postprocess` work in place and return nothing.
        channels[name] = ChannelHistograms(finished or sums[name], setup.analysis.tuning_fraction)
    return channels
