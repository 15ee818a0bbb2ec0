"""What the histograms depend on."""

from collections.abc import Mapping
from typing import Any

from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode


def filling_code() -> str:
    return code_digest("vcb_coffea.pipeline.stages.fill", "vcb_coffea.pipeline.stages.histograms")


def channel_settings(analysis: Analysis) -> list[Any]:
    """Of all channels, as a processor can read any. A classifier's act only through it."""
    sections = [one.model_dump() for _, one in analysis if isinstance(one, ChannelSettings)]
    own = [{"name": name, **settings} for name, settings in sorted(analysis.channels.items())]
    return [settings | {"classifier": None} for settings in (*sections, *own)]


def histogram_key(setup: Setup, codes: Mapping[str, ProcessorCode], samples: Samples) -> str:
    analysis, processors = setup.analysis, [code.make(setup, name) for name, code in codes.items()]
    systematics = {
        name: one.model_dump(exclude={"file", "smooth", "only"})
        for name, one in analysis.all_systematics.items()
        if one.per_bin is None
    }
    shifts = (shift for plan in setup.variations.values() for shift in plan.shifts.values())
    corrections = (setup.uncertainties.correction, *(shift.correction for shift in shifts))
    responses = (setup.responses.jets, *setup.responses.candidates.values())
    return digest(
        samples.key(samples.datasets),
        {name: code.key for name, code in codes.items()},
        [one.layout for one in processors],
        channel_settings(analysis),
        (systematics, setup.thresholds, [one.text for one in corrections if one]),
        [one.arrays("") for one in responses if one],
        {name: classifier.checksums for name, classifier in setup.classifiers.items()},
        filling_code(),
    )
