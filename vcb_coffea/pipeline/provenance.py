"""What made a result, and what a reader must know before trusting it."""

import json
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from vcb_coffea import files
from vcb_coffea.channels.classifiers.store import INDEX_FILE, StoredClassifier
from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.events.origin import Lack
from vcb_coffea.pipeline.cache.histogram_key import filling_code
from vcb_coffea.pipeline.cache.keys import digest, library_digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFiles
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.pipeline.stages.thresholds import TagThresholds

_PACKAGES = (
    *("vcb-coffea", "coffea", "awkward", "uproot", "hist", "numpy", "onnxruntime"),
    *("distributed", "cabinetry", "pyhf", "iminuit"),
)
_SMALL_SAMPLE = 100_000
# Working taggers put under 1% of light jets in B1. Guessing puts as many as of b jets.
_UNTRAINED_MISTAG_RATIO = 0.2
_STAND_INS: dict[Lack, str] = {
    "hadrons": "no B and D hadrons: the jets' own flavour labels stand in for them",
    "generator_jets": "no generator jets: a resolution is varied by random smearing",
    "decay_quarks": "no quarks matched to its jets: tt+b and tt+c are judged by counting jets",
}


def settings_key(analysis: Analysis, codes: Mapping[str, ProcessorCode]) -> str:
    """Of all that the user wrote which acts before the statistics, and of the code that it ran."""
    written = analysis.model_dump(mode="json", exclude={"fit", "notes", "systematics"})
    filled = [
        (name, one.model_dump(exclude={"smooth", "only"}))
        for name, one in (
            analysis.changed(fit={"measurement": {"enabled": True}})
        ).all_systematics.items()
        if one.per_bin is None
    ]
    named = [analysis.flavour_tag_uncertainties, *(one["file"] for _, one in filled)]
    folders = [one.classifier.model for _, one in analysis if isinstance(one, ChannelSettings)]
    folders += [own.get("classifier", {}).get("model") for own in analysis.channels.values()]
    named += [f"{folder}/{INDEX_FILE}" for folder in folders if folder]
    contents = [files.checksum(name) for name in named if name and files.exists(name)]
    return digest(
        written, filled, contents, {n: code.key for n, code in codes.items()}, filling_code()
    )


def describe(
    setup: Setup,
    codes: Mapping[str, ProcessorCode],
    samples: Samples,
    tags: TagThresholds,
    classifiers: Mapping[str, StoredClassifier],
    used: Mapping[str, list[str]],
    tagged: TaggedFiles,
    max_files: int | None,
) -> dict[str, Any]:
    read = {name: [url for url in urls if url in tagged.files] for name, urls in used.items()}
    described = {
        "models": samples.models,
        "classifiers": {
            name: {"kind": one.kind, "sha256": one.classifier.checksums}
            for name, one in classifiers.items()
        },
        "processors": {name: {"file": c.location, "digest": c.key} for name, c in codes.items()},
        "files": read,
        "file_checksums": {
            name: digest([tagged.files[url][0].checksum for url in urls])
            for name, urls in read.items()
        },
        "skipped_files": dict(sorted(tagged.skipped.items())),
        "max_files": max_files,
        "events_read": {name: samples.totals(name).n_events for name in samples.datasets},
        "cross_sections": {
            name: float(f"{samples.cross_sections[name]:.8g}") for name in samples.simulated
        },
        "energy": samples.energy,
        "tag_regions": {
            "thresholds": tags.thresholds.model_dump(),
            "efficiencies": tags.efficiencies,
        },
        "versions": {package: version(package) for package in _PACKAGES},
        "code": library_digest(),
        "settings_key": settings_key(setup.analysis, codes),
        "with_measurement": setup.analysis.fit.measurement.enabled,
        "with_weighting": setup.analysis.fit.weighting.enabled,
        **({"blind": True} if samples.named("data") else {}),
    }
    as_stored: dict[str, Any] = json.loads(json.dumps(described))
    return as_stored


def caveats(
    setup: Setup,
    samples: Samples,
    tags: TagThresholds,
    classifiers: Mapping[str, StoredClassifier],
    n_skipped: int,
    max_files: int | None,
) -> Iterator[str]:
    in_b1 = {flavour: shares["B1"] for flavour, shares in tags.efficiencies.items()}
    if "b" in in_b1 and in_b1.get("light", 0) > _UNTRAINED_MISTAG_RATIO * in_b1["b"]:
        yield (
            f"Not a physics result: the small-R tagger acts as if untrained, putting "
            f"{in_b1['light']:.0%} of light jets and {in_b1['b']:.0%} of b jets in B1."
        )
    if any(model["name"].startswith("compact_") for model in samples.models.values()):
        yield "Compact taggers, which are weaker than the paper's."
    events = sum(samples.totals(name).n_events for name in samples.simulated)
    if events < _SMALL_SAMPLE:
        yield f"Small samples: {events:,} simulated events."
    if max_files is not None:
        yield f"A trial on at most {max_files} file(s) of each slice, without any data."
    if n_skipped:
        yield f"{n_skipped} bad file(s) were skipped; the samples are normalised without them."
    yield from samples.caveats
    sources = {one.header.origin.source for own in samples.files.values() for one in own}
    for section, source in (("models", "delphes"), ("nanoaod", "nanoaod")):
        if source not in sources and getattr(setup.analysis, section).model_dump(
            exclude_defaults=True
        ):
            yield f"`{section}` is not used: it is for {source} files, and the analysis has none."
    contents = [
        pair for topology in setup.variations for pair in samples.contents(topology).items()
    ]
    for lack, text in _STAND_INS.items():
        if lacking := sorted({sample for sample, has in contents if lack in has.lacks}):
            yield f"{', '.join(lacking)}: {text}."
    yield from dict.fromkeys(text for plan in setup.variations.values() for text in plan.caveats)
    for name in (name for name, one in classifiers.items() if one.context is None):
        yield (
            f"The {name} classifier is of release 0.1.0. It does not record its cuts or tagger, "
            "and it recognises its training events only in their original files."
        )
