"""The record, in a model's folder, of how it was trained."""

import json
from typing import Any

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.resources import bundled
from vcb_coffea.tagging.cards import Kind, published_card

FORMAT_VERSION = 1
NAME = "training.json"


def write_provenance(folder: str, file_ids: list[int], details: dict[str, Any]) -> None:
    identities = [f"{file_id:016x}" for file_id in sorted(set(file_ids))]
    content = {"format_version": FORMAT_VERSION, **details, "files": identities}
    files.write_text(f"{folder}/{NAME}", json.dumps(content, indent=1) + "\n")


def trained_on(folder: str) -> set[int]:
    """The identities of the files that a model has seen, as far as its folder tells."""
    location = f"{folder}/{NAME}"
    if not files.exists(location):
        return set()
    try:
        stored = json.loads(files.read_bytes(location))
        files.check_format_version(stored["format_version"], FORMAT_VERSION, location)
        return {int(identity, 16) for identity in stored["files"]}
    except (ValueError, KeyError, TypeError) as error:
        raise FormatError(f"{location}: damaged, or not written by vcb train") from error


def seen_by(spec: files.Location, kind: Kind) -> set[int]:
    """The same for a tagger as users name it: `compact`, or a folder."""
    if isinstance(spec, str) and spec.strip().casefold() == "compact":
        spec = bundled("models") / f"compact_{published_card(kind).name}"
    return trained_on(files.absolute(spec))
