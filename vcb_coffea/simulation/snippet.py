"""The `samples` section of an analysis file, from the manifests under a folder."""

import io
import math
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from vcb_coffea.simulation import manifest
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.processes import PROCESSES
from vcb_coffea.simulation.settings import Slice

NAME = "samples.yml"


def manifests_of(sample_folder: Path) -> list[Manifest]:
    found = [Manifest.load(path.parent) for path in sample_folder.glob(f"*/{manifest.NAME}")]
    return sorted(found, key=lambda record: (record.slice.pt_min, record.slice.w_decay))


def first_gap(slices: list[Slice]) -> str | None:
    """The first part of the process that none of these non-overlapping slices covers."""
    process = PROCESSES[slices[0].process]
    split = any(piece.w_decay in ("cq", "uq") for piece in slices)
    for decay in ("cq", "uq") if split else (slices[0].w_decay,):
        reached = process.pt[0]
        covering = [piece for piece in slices if piece.w_decay in (decay, "all")]
        ranges = sorted((piece.pt_min, piece.pt_max or math.inf) for piece in covering)
        for low, high in [*ranges, (math.inf, math.inf)]:
            if low > reached:
                return f"pT from {reached:g} to {low:g} GeV" + (f" with W → {decay}" * split)
            reached = high
    return None


def snippet(output: Path) -> str:
    """Every sample under `output` that an analysis can use, with paths relative to `output`."""
    by_name = {
        folder.name: records
        for folder in sorted(output.iterdir())
        if (records := [record for record in manifests_of(folder) if record.cross_section])
        and (records[0].slice.lhe or PROCESSES[records[0].slice.process].total)
    }
    samples: dict[str, dict[str, Any]] = {}
    notes = ["Paths start from this file's folder. Cross sections are in pb, after filters."]
    for name, records in by_name.items():
        sample = samples[name] = {}
        if inclusive := PROCESSES[records[0].slice.process].replaces:
            sample["role"] = "signal"
            twins = [key for key, other in by_name.items() if other[0].slice.process == inclusive]
            sample["replaces"] = twins[0] if twins and inclusive not in twins else inclusive
            if not twins:
                notes.append(f"INCOMPLETE: {name} needs an inclusive {inclusive} sample beside it.")
        slices = {
            record.slice.name: {
                "files": f"{name}/{record.slice.name}/*.root",
                "cross_section": float(f"{record.cross_section:.6g}"),
            }
            for record in records
        }
        sample.update(slices.get("all", {"slices": slices}))
        if gap := first_gap([record.slice for record in records]):
            notes.append(f"INCOMPLETE: {name} has no slice for {gap}.")
        if records[0].slice.lhe:
            notes.append(f"{name} has its generator's cross section. Apply your K factor and role.")
    if not samples:
        return ""
    text = io.StringIO()
    YAML().dump({"samples": samples}, text)
    return "".join(f"# {note}\n" for note in notes) + text.getvalue()
