"""What made a result, and what a reader must know before trusting it."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.pipeline.calibrate import TagRegions
from vcb_coffea.pipeline.kept import KeptEvents
from vcb_coffea.pipeline.keys import digest
from vcb_coffea.pipeline.processors import ProcessorCode

_PACKAGES = (
    "vcb-coffea",
    "coffea",
    "awkward",
    "uproot",
    "hist",
    "numpy",
    "onnxruntime",
    "distributed",
    "cabinetry",
    "pyhf",
    "iminuit",
)
_SMALL_SAMPLE = 10_000_000
# Working taggers put under 1% of light jets in B1. Guessing puts as many as of b jets.
_UNTRAINED_MISTAG_RATIO = 0.2


def settings_key(analysis: Analysis, codes: Mapping[str, ProcessorCode], table: str) -> str:
    """Of all that the user wrote which acts before the statistics."""
    sources = {name: code.key for name, code in codes.items()}
    return digest(analysis.model_dump(mode="json", exclude={"fit", "notes"}), sources, table)


def describe(
    setup: Setup,
    codes: Mapping[str, ProcessorCode],
    kept: KeptEvents,
    regions: TagRegions,
    used: Mapping[str, list[str]],
    skipped: Mapping[str, str],
) -> dict[str, Any]:
    classifiers = {
        network.card.name: {"name": network.card.name, "sha256": network.sha256}
        for classifier in setup.classifiers.values()
        for network in classifier.networks
    }
    described = {
        "models": kept.models,
        "classifiers": classifiers,
        "processors": {name: {"file": c.location, "digest": c.key} for name, c in codes.items()},
        "files": {name: [url for url in urls if url not in skipped] for name, urls in used.items()},
        "skipped_files": dict(sorted(skipped.items())),
        "events_read": {name: kept.totals(name).n_events for name in kept.datasets},
        "tag_regions": {
            "thresholds": regions.thresholds.model_dump(),
            "efficiencies": regions.efficiencies,
        },
        "versions": {package: version(package) for package in _PACKAGES},
        "settings_key": settings_key(setup.analysis, codes, setup.uncertainties.text),
    }
    as_stored: dict[str, Any] = json.loads(json.dumps(described))
    return as_stored


def caveats(
    kept: KeptEvents, regions: TagRegions, n_skipped: int, max_files: int | None
) -> list[str]:
    found = []
    in_b1 = {flavour: shares["B1"] for flavour, shares in regions.efficiencies.items()}
    if "b" in in_b1 and in_b1.get("light", 0) > _UNTRAINED_MISTAG_RATIO * in_b1["b"]:
        found.append(
            f"Not a physics result: the small-R tagger acts as if untrained, putting "
            f"{in_b1['light']:.0%} of light jets and {in_b1['b']:.0%} of b jets in B1."
        )
    if any(model["name"].startswith("compact_") for model in kept.models.values()):
        found.append("Compact taggers, which are weaker than the paper's.")
    events = sum(kept.totals(name).n_events for name in kept.simulated)
    if events < _SMALL_SAMPLE:
        found.append(f"Small samples: {events:,} simulated events, against the paper's 1e8.")
    if max_files is not None:
        found.append(f"A trial on at most {max_files} file(s) of each slice, without any data.")
    if n_skipped:
        found.append(
            f"{n_skipped} bad file(s) were skipped; the samples are normalised without them."
        )
    return found
