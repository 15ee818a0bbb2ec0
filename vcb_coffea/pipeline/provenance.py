"""What made a result, and what a reader must know before trusting it."""

import json
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from vcb_coffea.channels.setup import Setup
from vcb_coffea.events.origin import Lack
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


def describe(
    setup: Setup,
    codes: Mapping[str, ProcessorCode],
    samples: Samples,
    tags: TagThresholds,
    used: Mapping[str, list[str]],
    tagged: TaggedFiles,
    max_files: int | None,
) -> dict[str, Any]:
    read = {name: [url for url in urls if url in tagged.files] for name, urls in used.items()}
    described = {
        "models": samples.models,
        "classifiers": {
            name: {"kind": classifier.kind, "sha256": classifier.checksums}
            for name, classifier in setup.classifiers.items()
        },
        "processors": {name: {"file": c.location, "digest": c.key} for name, c in codes.items()},
        "files": read,
        "file_checksums": {
            name: digest(sorted(tagged.files[url][0].checksum for url in urls))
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
    for name, classifier in setup.classifiers.items():
        if classifier.caveat:
            yield f"The {name} classifier {classifier.caveat}."
