"""What the histograms depend on.

`vcb fit` compares their `settings_key`, input files and taggers. The key of `vcb run` is made of
those and of what its stages found, so a run fills again whatever a fit refuses.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

from vcb_coffea import files
from vcb_coffea.channels.classifiers.store import INDEX_FILE
from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.pipeline.stages.blinded_signals import Signals

# With what they import, this is every stage up to the histograms.
_STAGES = ("prepare", "stages.fill", "stages.histograms")
# What the first three name is compared by its content.
_LEFT_OUT = {"models", "processors", "samples", "systematics", "fit", "notes"}
_FIT_SETTING = re.compile(r"\.fit\.(\w+)")
# Its first line, and all that are blank or indented further.
_REGIONS_METHOD = re.compile(r"^( +)def regions\(.*\n(?:\1 .*\n|\n)*", re.MULTILINE)


def channel_settings(analysis: Analysis) -> list[Any]:
    """Of all channels, as a processor can read any. A classifier's act only through it."""
    sections = [part.model_dump() for _, part in analysis if isinstance(part, ChannelSettings)]
    own = [{"name": name, **settings} for name, settings in sorted(analysis.channels.items())]
    return [settings | {"classifier": None} for settings in (*sections, *own)]


def _by_content(value: Any) -> Any:
    """Settings, with a checksum in place of the path of each file or trained classifier."""
    if isinstance(value, dict):
        return {key: _by_content(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_by_content, value))
    if isinstance(value, str) and ("/" in value or "." in value):
        is_file = files.exists if files.is_url(value) else os.path.isfile
        for location in filter(is_file, (f"{value}/{INDEX_FILE}", value)):
            return files.checksum(location)
    return value


def _read_of_fit(analysis: Analysis, codes: Mapping[str, ProcessorCode]) -> dict[str, Any]:
    """The settings of `fit` that a processor reads. Thresholds that it reads in `regions` alone
    show in its bins, so pinning a cut on an edge that is there fills nothing again."""
    text = "\n".join(module.text for one in codes.values() for module in one.code.modules.values())
    named = set(_FIT_SETTING.findall(text)) - {"thresholds"}
    named.update(_FIT_SETTING.findall(_REGIONS_METHOD.sub("", text)))
    return analysis.fit.model_dump(mode="json", include=named)


def settings_key(analysis: Analysis, codes: Mapping[str, ProcessorCode]) -> str:
    """Of all that the user wrote which acts before the statistics, and of the code that it runs."""
    every = analysis.changed(fit={"measurement": {"enabled": True}}).all_systematics
    systematics = {
        name: systematic.model_dump(mode="json", exclude={"smooth", "only"})
        for name, systematic in every.items()
        if systematic.per_bin is None
    }
    without_files: Any = {"files": True, "slices": {"__all__": {"files"}}}
    samples = [
        (name, sample.model_dump(mode="json", exclude=without_files))
        for name, sample in analysis.samples.items()
    ]
    has_data = any(sample.role == "data" for sample in analysis.samples.values())
    return digest(
        _by_content([analysis.model_dump(mode="json", exclude=_LEFT_OUT), samples, systematics]),
        {name: code.key for name, code in codes.items()},
        _read_of_fit(analysis, codes),
        has_data and Signals.of_analysis(analysis).w_to_bc is None,
        code_digest(*(f"vcb_coffea.pipeline.{module}" for module in _STAGES)),
    )


def histogram_key(
    settings: str, setup: Setup, codes: Mapping[str, ProcessorCode], samples: Samples
) -> str:
    shifts = (shift for plan in setup.variations.values() for shift in plan.shifts.values())
    corrections = (setup.uncertainties.correction, *(shift.correction for shift in shifts))
    responses = (setup.responses.jets, *setup.responses.candidates.values())
    return digest(
        settings,
        samples.key(samples.datasets),
        {name: code.make(setup, name).layout for name, code in codes.items()},
        (setup.thresholds, [correction.text for correction in corrections if correction]),
        [response.arrays("") for response in responses if response],
        {name: classifier.checksums for name, classifier in setup.classifiers.items()},
    )
