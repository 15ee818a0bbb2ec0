"""Which events a tagger was trained on, from `training.json` in its folder."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.events.origin import Origin
from vcb_coffea.events.simulated import JobRecord
from vcb_coffea.resources import bundled
from vcb_coffea.tagging.cards import Kind, published_card

FORMAT_VERSION = 2
NAME = "training.json"


@dataclass(frozen=True)
class EventSources:
    """Some events, by where they came from."""

    file_ids: frozenset[int] = frozenset()
    jobs: frozenset[tuple[str, int]] = frozenset()
    """The settings and seed of each job of `vcb simulate`. These outlast a file's identity."""

    @classmethod
    def of(cls, file_ids: Iterable[int], records: Iterable[JobRecord] = ()) -> Self:
        jobs = ((record.sample.settings, record.sample.job_seed) for record in records)
        return cls(frozenset(file_ids), frozenset(jobs))

    def __or__(self, other: "EventSources") -> "EventSources":
        return EventSources(self.file_ids | other.file_ids, self.jobs | other.jobs)

    def overlaps(self, other: "EventSources") -> bool:
        return bool(self.file_ids & other.file_ids or self.jobs & other.jobs)


def write_provenance(folder: str, seen: EventSources, details: dict[str, Any]) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        **details,
        "files": [f"{file_id:016x}" for file_id in sorted(seen.file_ids)],
        "jobs": [{"settings": settings, "seed": seed} for settings, seed in sorted(seen.jobs)],
    }
    files.write_text(f"{folder}/{NAME}", json.dumps(content, indent=1) + "\n")


def trained_on(folder: str) -> EventSources:
    """What a model has seen, as far as its folder tells."""
    location = f"{folder}/{NAME}"
    if not files.exists(location):
        return EventSources()
    try:
        stored = json.loads(files.read_bytes(location))
        files.check_format_version(stored["format_version"], FORMAT_VERSION, location)
        jobs = stored["jobs"] if stored["format_version"] > 1 else ()
        return EventSources(
            frozenset(int(identity, 16) for identity in stored["files"]),
            frozenset((job["settings"], job["seed"]) for job in jobs),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise FormatError(f"{location}: damaged, or not written by vcb train") from error


def training_events(spec: files.Location, kind: Kind) -> EventSources:
    """The same for a tagger as users name it: a bundled one, or a folder."""
    if isinstance(spec, str) and spec.strip().casefold() == "compact":
        spec = bundled("models") / f"compact_{published_card(kind).name}"
    return trained_on(files.absolute(spec))


def trained_on_events(spec: files.Location, kind: Kind, origin: Origin) -> bool:
    """Whether a tagger saw any of these events, in the same file or in one made again."""
    given = EventSources.of((span.file_id for span in origin.entries), origin.simulation)
    return training_events(spec, kind).overlaps(given)
