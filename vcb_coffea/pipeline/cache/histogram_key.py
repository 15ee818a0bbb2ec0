"""What the histograms depend on."""

from collections.abc import Mapping

from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode


def filling_code() -> str:
    return code_digest("vcb_coffea.pipeline.stages.fill", "vcb_coffea.pipeline.stages.histograms")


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
    # A processor can read any channel's settings.
    sections = [one for _, one in analysis if isinstance(one, ChannelSettings)]
    return digest(
        samples.key(samples.datasets),
        {name: code.key for name, code in codes.items()},
        [one.layout for one in processors],
        [
            one.model_dump(exclude={"classifier"})
            for one in (*sections, *(processor.settings for processor in processors))
        ],
        (systematics, setup.thresholds, [one.text for one in corrections if one]),
        [one.arrays("") for one in responses if one],
        {name: classifier.checksums for name, classifier in setup.classifiers.items()},
        filling_code(),
    )
