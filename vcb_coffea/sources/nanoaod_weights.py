"""NanoAOD's generator weights: what each one means, and their sums in the `Runs` tree."""

import re
from itertools import product
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.origin import Generated
from vcb_coffea.sources.branches import Branches, branch_names

_PREFIXES = {"PSWeight": "shower", "LHEScaleWeight": "lhe_scale", "LHEPdfWeight": "lhe_pdf"}
_SUMS = {"LHEScaleWeight": "LHEScaleSumw", "LHEPdfWeight": "LHEPdfSumw"}
# By the factors on two scales, in NanoAOD's standard order. "Up" doubles a scale.
_MEANINGS: dict[str, dict[tuple[float, ...], str]] = {
    "PSWeight": {(2, 1): "isr_up", (1, 2): "fsr_up", (0.5, 1): "isr_down", (1, 0.5): "fsr_down"},
    "LHEScaleWeight": {
        factors: f"lhe_scale_{n}" for n, factors in enumerate(product((0.5, 1, 2), repeat=2))
    },
}
_SCALES = {"PSWeight": ("isr", "fsr"), "LHEScaleWeight": ("mur|renscfact", "muf|facscfact")}
_NOMINAL_SCALE = "lhe_scale_4"


def _factors(description: str, scales: tuple[str, ...]) -> tuple[float, ...]:
    """From text such as `muR=0.50000E+00 muF=0.1d1` or `MUF="2.0" MUR="0.5"`."""
    number = r"\s*=\s*\"?(\d+\.?\d*(?:[ed][-+]?\d+)?)"
    found = (re.search(f"(?:{scale}){number}", description.lower()) for scale in scales)
    return tuple(float(match[1].replace("d", "e")) for match in found if match)


def _names(branch: str, title: str, count: int) -> list[str]:
    """By meaning. The branch's own description prevails over the standard order."""
    meanings = _MEANINGS.get(branch, {})
    if meanings and (described := re.split(r"\[\d+\] is", title)[1:]):
        names = [meanings.get(_factors(text, _SCALES[branch]), "") for text in described]
    else:
        names = list(meanings.values())
    if len(names) == count + 1 and _NOMINAL_SCALE in names:
        names.remove(_NOMINAL_SCALE)
    if len(names) == len(set(names) - {""}) == count:
        return names
    # Scale weights of unknown meaning must not be joined with those of the standard nine.
    suffix = f"_of_{count}" if branch == "LHEScaleWeight" else ""
    return [f"{_PREFIXES[branch]}_{index}{suffix}" for index in range(count)]


def variations(stored: Branches) -> dict[str, NDArray[Any]]:
    """NanoAOD stores these as ratios already."""
    found: dict[str, NDArray[Any]] = {}
    for branch in _PREFIXES:
        if branch in stored and len(counts := np.unique(stored[branch].counts)) == 1:
            columns = stored[branch].values.reshape(len(stored), counts[0]).T
            found |= zip(_names(branch, stored.title(branch), len(columns)), columns, strict=True)
    return found


def generated(runs: Any, events: Any) -> Generated | None:
    """What a `Runs` tree says of the events before any skim. That of data says nothing."""
    # Older files end these names with an underscore.
    keys = {name.removesuffix("_"): key for name, key in branch_names(runs).items()}
    if "genEventSumw" not in keys:
        return None
    weights = runs[keys["genEventSumw"]].array().to_numpy().astype(np.float64)
    varied: dict[str, float] = {}
    for branch, sums in _SUMS.items():
        if sums in keys and branch in branch_names(events):
            ratios = runs[keys[sums]].array()
            if len(counts := np.unique(ak.num(ratios).to_numpy())) == 1:
                names = _names(branch, getattr(events[branch], "title", ""), counts[0])
                varied |= dict(zip(names, (weights @ ratios.to_numpy()).tolist(), strict=True))
    has_count = "genEventCount" in keys
    return Generated(
        events=int(ak.sum(runs[keys["genEventCount"]].array())) if has_count else None,
        sum_weights=weights.sum(),
        varied_weights=varied,
    )
