"""The stages before the histograms, in order. Each gives a value that the later ones take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.classifiers.design import TooFewEventsError
from vcb_coffea.channels.flavour_tagging import FlavourUncertainties
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Setup
from vcb_coffea.channels.variations import Variations
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.layout import ChannelLayout
from vcb_coffea.pipeline import provenance
from vcb_coffea.pipeline.cache.histogram_key import histogram_key, settings_key
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFiles
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.inputs.detector import card_problems
from vcb_coffea.pipeline.inputs.files import dataset_files
from vcb_coffea.pipeline.inputs.normalise import normalise
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode, read_processors
from vcb_coffea.pipeline.stages.blinding import find_blinding
from vcb_coffea.pipeline.stages.classifiers import find_classifier
from vcb_coffea.pipeline.stages.responses import find_responses
from vcb_coffea.pipeline.stages.tag import tag_inputs
from vcb_coffea.pipeline.stages.thresholds import find_thresholds
from vcb_coffea.tagging.inference import Backend

# The axes of a channel's histograms do not depend on the thresholds.
_ANY_THRESHOLDS = RegionThresholds(b1=0.9, b2=0.7, c1=0.7, c2=0.4)


@dataclass(frozen=True)
class Declared:
    """An analysis with the processors and corrections that it names, but not its input files."""

    analysis: Analysis
    codes: dict[str, ProcessorCode]
    uncertainties: FlavourUncertainties
    key: str

    @classmethod
    def read(cls, analysis: Analysis) -> Self:
        codes = read_processors(analysis)
        uncertainties = FlavourUncertainties.load(analysis.flavour_tag_uncertainties)
        return cls(analysis, codes, uncertainties, settings_key(analysis, codes))

    def layouts(self) -> dict[str, ChannelLayout]:
        """Each channel's histograms, as far as they are known before any event is read."""
        variations = dict.fromkeys(TOPOLOGIES, Variations.plan(self.analysis, {}))
        setup = Setup(self.analysis, {}, _ANY_THRESHOLDS, self.uncertainties, variations)
        return {name: code.make(setup, name).layout for name, code in self.codes.items()}

    @property
    def topologies(self) -> list[str]:
        return sorted({code.load().topology for code in self.codes.values()})

    def samples(
        self, used: Mapping[str, list[str]], tagged: TaggedFiles, context: RunContext
    ) -> Samples:
        """The tagged inputs, checked against each other and normalised."""
        parts = {
            name: [part for url in urls for part in tagged.files.get(url, ())]
            for name, urls in used.items()
        }
        headers = [part.header for own in parts.values() for part in own]
        TagRecipe.of(self.analysis).refuse_training_files(headers)
        samples = normalise(self.analysis, parts, self.topologies, context.folder)
        for name in samples.named("data"):
            if lost := [url for url in used[name] if url in tagged.skipped]:
                raise InputError(
                    f"{lost[0]}: a data file cannot be skipped, as the luminosity counts it"
                )
        return samples

    def unserved(self, samples: Samples) -> dict[str, str]:
        """Why each channel that has no events has none."""
        turned_off = (name for name in self.analysis.processors if name not in self.codes)
        absent = dict.fromkeys(turned_off, "its processor is turned off")
        for name, code in self.codes.items():
            if (topology := code.load().topology) not in samples.topologies:
                absent[name] = f"the input files have no events for it{TOPOLOGIES[topology].hint}"
        return absent

    def codes_without(self, absent: Mapping[str, str]) -> dict[str, ProcessorCode]:
        return {name: code for name, code in self.codes.items() if name not in absent}

    def setup(self, samples: Samples, thresholds: RegionThresholds) -> Setup:
        """All that a processor needs to select events, as training does."""
        variations = {
            topology: Variations.plan(self.analysis, samples.contents(topology))
            for topology in self.topologies
            if topology in samples.topologies
        }
        return Setup(self.analysis, samples.datasets, thresholds, self.uncertainties, variations)


@dataclass(frozen=True)
class Prepared:
    """An analysis that is ready for its processors."""

    setup: Setup
    samples: Samples
    codes: dict[str, ProcessorCode]
    """The processors that can run."""
    absent: dict[str, str]
    provenance: dict[str, Any]
    caveats: list[str]
    key: str
    """Of the histograms that it would fill."""

    def processor(self, name: str) -> ChannelProcessor:
        """One of them, by its name under `processors`."""
        if name not in self.codes:
            reason = self.absent.get(name, "the analysis names no such processor")
            raise InputError(f"{name}: {reason}")
        return self.codes[name].make(self.setup, name)


def _classifiers(
    setup: Setup, codes: Mapping[str, ProcessorCode], samples: Samples, context: RunContext
) -> tuple[dict[str, Classifier], dict[str, str]]:
    """By channel, and why a channel's could not be trained."""
    classifiers, untrained = {}, {}
    for name, code in codes.items():
        try:
            if code.make(setup, name).classifier is not None:
                classifiers[name] = find_classifier(setup, name, code, samples, context)
        except TooFewEventsError as error:
            untrained[name] = str(error)
    kinds = {classifier.kind for classifier in classifiers.values()}
    if context.options.triton_classifiers and "transformer" not in kinds:
        raise ConfigError("--triton-classifiers is for transformers, and this analysis has none")
    return classifiers, untrained


def prepare(declared: Declared, context: RunContext) -> Prepared:
    analysis, options = declared.analysis, context.options
    listed = dataset_files(analysis, allow_missing=options.skip_bad_files)
    used = {name: urls[: options.max_files] for name, urls in listed.items()}
    every_url = [url for urls in used.values() for url in urls]
    tagged = tag_inputs(every_url, TagRecipe.of(analysis), context)
    samples = declared.samples(used, tagged, context)
    tags = find_thresholds(analysis, samples, context)

    unserved = declared.unserved(samples)
    served, selecting = declared.codes_without(unserved), declared.setup(samples, tags.thresholds)
    weighting = replace(selecting, responses=find_responses(selecting, served, samples, context))
    classifiers, untrained = _classifiers(weighting, served, samples, context)
    backend = Backend(triton=options.triton if options.triton_classifiers else None)
    setup = replace(weighting, classifiers=classifiers, backend=backend, unblind=options.unblind)

    absent = unserved | untrained
    codes = declared.codes_without(absent)
    key = histogram_key(declared.key, setup, codes, samples)
    blinding = find_blinding(key, setup, codes, samples, context)
    described = provenance.describe(
        setup, declared.codes, samples, tags, used, tagged, options.max_files
    )
    return Prepared(
        setup=replace(setup, masks=blinding.masks),
        samples=samples,
        codes=codes,
        absent=absent,
        provenance=described | {"settings_key": declared.key},
        caveats=[
            *provenance.caveats(setup, samples, tags, len(tagged.skipped), options.max_files),
            *card_problems(used, tagged, context),
            *blinding.caveats,
        ],
        key=digest(key, [mask.states for _, mask in sorted(blinding.masks.items())]),
    )
