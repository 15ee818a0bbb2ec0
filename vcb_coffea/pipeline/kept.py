"""The tagged events of an analysis, checked for consistency and normalised."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.samples import dataset_name
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import STEPS, Totals
from vcb_coffea.pipeline.keys import digest
from vcb_coffea.pipeline.paper_yields import refuse_filtered
from vcb_coffea.pipeline.recipe import recipe_key
from vcb_coffea.pipeline.shelf import Piece

_FB_PER_PB = 1000.0


def _spans(pieces: Iterable[Piece]) -> list[tuple[int, int, int, str]]:
    """File, first entry, end and location of every range of entries that is not empty."""
    return sorted(
        (span.file_id, span.start, span.stop, piece.location)
        for piece in pieces
        for span in piece.header.origin.entries
        if span.stop > span.start
    )


def refuse_repeats(pieces: Iterable[Piece]) -> None:
    for (file, _, stop, one), (next_file, start, _, other) in pairwise(_spans(pieces)):
        if file == next_file and start < stop:
            raise InputError(f"{one} and {other} hold the same events, which would count twice")


@dataclass(frozen=True)
class KeptEvents:
    pieces: dict[str, list[Piece]]
    """By dataset."""
    datasets: dict[str, Dataset]
    channels: tuple[str, ...]
    """Those for which every sample has events."""
    selection: Selection

    @property
    def simulated(self) -> list[str]:
        return [name for name, dataset in self.datasets.items() if not dataset.is_data]

    def totals(self, dataset: str, channel: str | None = None) -> Totals:
        return _totals(self.pieces[dataset], channel)

    @cached_property
    def models(self) -> dict[str, dict[str, str]]:
        """What made the scores, which is the same for all events."""
        header = next(p.header for pieces in self.pieces.values() for p in pieces if _has_events(p))
        if header.stored_scores is not None:
            return {"stored_scores": {"name": header.stored_scores, "sha256": ""}}
        return {role: model.model_dump() for role, model in header.origin.recipe.models.items()}

    def key(self, datasets: Iterable[str]) -> str:
        """Of these datasets' events and weights, however they were cut into chunks."""
        return digest({name: self._keys[name] for name in datasets})

    @cached_property
    def _keys(self) -> dict[str, Any]:
        keys = {}
        for name, pieces in self.pieces.items():
            joined: list[list[int]] = []
            for file, start, stop, _ in _spans(pieces):
                if joined and joined[-1][0] == file and joined[-1][2] == start:
                    joined[-1][2] = stop
                else:
                    joined.append([file, start, stop])
            recipes = sorted({recipe_key(piece.header.origin.recipe) for piece in pieces})
            dataset = self.datasets[name]
            scale = {channel: f"{value:.10g}" for channel, value in dataset.scale.items()}
            keys[name] = digest(joined, recipes, self.selection, vars(dataset) | {"scale": scale})
        return keys


def _has_events(piece: Piece) -> bool:
    return piece.header.totals.n_events > 0


def _totals(pieces: Iterable[Piece], channel: str | None) -> Totals:
    headers = (piece.header for piece in pieces)
    return sum((h.totals for h in headers if channel is None or channel in h.channels), Totals())


def _refuse_mixed_scores(pieces: Iterable[Piece]) -> None:
    origins = {p.header.stored_scores or "our own inference": p.location for p in pieces}
    if len(origins) > 1:
        (one, here), (other, there) = list(origins.items())[:2]
        raise InputError(
            f"scores of different taggers cannot be fitted together: {here} has those of {one}, "
            f"and {there} those of {other}"
        )


def _scales(name: str, pieces: list[Piece], cross_section: float | None) -> dict[str, float]:
    """Each channel has its own sum of weights, as the authors' ntuples are separate files."""
    scales = {}
    for channel in TOPOLOGIES:
        totals = _totals(pieces, channel)
        if totals.n_events == 0:
            continue
        if cross_section is None:
            scales[channel] = 1.0
        elif totals.sum_weights <= 0:
            raise InputError(f"{name}: its generator weights add up to {totals.sum_weights:g}")
        else:
            if pieces[0].header.origin.source == "ntuples":
                refuse_filtered(name, channel, totals, cross_section)
            scales[channel] = cross_section * _FB_PER_PB / totals.sum_weights
    if not scales:
        raise InputError(f"{name}: none of its files has any events, so it cannot be normalised")
    return scales


def _refuse_missing_signal(name: str, pieces: list[Piece]) -> None:
    # Only selected events are sure to have their truth, in every source.
    selected = _totals(pieces, None).table[STEPS.index("mass_window") :, ..., 0]
    if selected.any() and not selected[:, 1].any():
        raise InputError(f"{name}: has `role: signal`, but no W → bc events")


def normalise(analysis: Analysis, pieces: Mapping[str, list[Piece]]) -> KeptEvents:
    everything = [piece for group in pieces.values() for piece in group]
    refuse_repeats(everything)
    _refuse_mixed_scores(filter(_has_events, everything))
    replaced = {sample.replaces for sample in analysis.samples.values()}
    datasets = {}
    served: dict[str, set[str]] = defaultdict(set)
    for sample_name, sample in analysis.samples.items():
        for part_name, part in sample.parts.items():
            name = dataset_name(sample_name, part_name)
            datasets[name] = Dataset(
                sample=sample_name,
                is_data=sample.role == "data",
                keeps_wcb=sample_name not in replaced,
                keeps_others=sample.role != "signal",
                scale=_scales(name, pieces[name], part.cross_section),
                truth_needs_selection=pieces[name][0].header.origin.source == "ntuples",
            )
            served[sample_name].update(datasets[name].scale)
            if sample.role == "signal":
                _refuse_missing_signal(name, pieces[name])
    channels = tuple(c for c in TOPOLOGIES if any(c in has for has in served.values()))
    wanted = [channel for channel in channels if analysis.processors[channel] is not None]
    for sample_name, has in served.items():
        if missing := [channel for channel in wanted if channel not in has]:
            raise InputError(
                f"samples.{sample_name}: has no files for the {missing[0]} channel, which other "
                f"samples have; add them, or set processors.{missing[0]} to null"
            )
    complete = tuple(c for c in channels if all(c in has for has in served.values()))
    return KeptEvents(dict(pieces), datasets, complete, analysis.selection)
