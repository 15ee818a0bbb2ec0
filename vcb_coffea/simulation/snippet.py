"""The `samples` section of an analysis file, from the manifests under a folder."""

import io
import itertools
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from vcb_coffea import files
from vcb_coffea.simulation import manifest
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.processes import HPLUS, PROCESSES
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


def _slices_entry(name: str, records: list[Manifest]) -> dict[str, Any]:
    """Where a sample is enriched for both channels, each slice serves only its own."""
    shared_out = len({record.slice.enrich for record in records} - {None}) > 1
    slices: dict[str, dict[str, Any]] = {}
    for record in records:
        piece = record.slice
        slices[piece.name] = {
            "files": f"{name}/{piece.name}/*.root",
            "cross_section": float(f"{record.cross_section:.6g}"),
        }
        if shared_out and piece.enrich:
            slices[piece.name]["channels"] = piece.enrich
    return slices.get("all", {"slices": slices})


def _gaps(name: str, slices: list[Slice]) -> Iterator[str]:
    channels = sorted({piece.enrich for piece in slices if piece.enrich})
    for channel in channels if len(channels) > 1 else [None]:
        if gap := first_gap([p for p in slices if channel is None or p.enrich in (None, channel)]):
            where = f" in the {channel} channel" if channel else ""
            yield f"INCOMPLETE: {name} has no slice for {gap}{where}."


def snippet(output: Path) -> str:
    """Every sample under `output` that an analysis can use, with paths relative to `output`."""
    by_name = {
        folder.name: records
        for folder in sorted(output.iterdir())
        if (records := [record for record in manifests_of(folder) if record.cross_section])
        and records[0].slice.is_for_analysis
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
        elif records[0].slice.process == HPLUS:
            sample["role"] = "search"
        sample.update(_slices_entry(name, records))
        notes += _gaps(name, [record.slice for record in records])
        if records[0].slice.lhe:
            notes.append(f"{name} has its generator's cross section. Give its k_factor and role.")
    if not samples:
        return ""
    text = io.StringIO()
    YAML().dump({"samples": samples}, text)
    return "".join(f"# {note}\n" for note in notes) + text.getvalue()


def _seal(text: bytes) -> bytes:
    return f"# Written by vcb simulate ({zlib.crc32(text):08x}).\n".encode()


def save(output: Path, text: str) -> Path | None:
    """Write the snippet. If someone has edited the last one, gives the name that it now has."""
    path, kept = output / NAME, None
    if path.exists():
        first_line, newline, rest = path.read_bytes().partition(b"\n")
        if first_line + newline != _seal(rest):
            names = (path.with_suffix(f".{number}.yml") for number in itertools.count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
    files.write_bytes(path, _seal(text.encode()) + text.encode())
    return kept
