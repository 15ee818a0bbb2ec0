"""What every source is given, and how ROOT files are opened.

A source is a module with `TREE`, the name of its tree; `recognises(tree) -> bool`; and
`tag_chunk(chunk, job) -> TaggedChunk`.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import uproot

from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import BadFileError

if TYPE_CHECKING:
    from vcb_coffea.tagging.cards import Model
    from vcb_coffea.tagging.inference import Backend


@dataclass(frozen=True)
class Chunk:
    """Entries `start` up to `stop` of one file. It may be empty."""

    url: str
    start: int
    stop: int
    file_id: int


@dataclass(frozen=True)
class TagJob:
    """The same for every chunk of a run. The models are None if no file needs inference."""

    selection: Selection
    backend: "Backend"
    sophon: "Model | None" = None
    sophon_ak4: "Model | None" = None
    nanoaod: NanoAODSettings = field(default_factory=NanoAODSettings)


def file_id(root_uuid: object) -> int:
    """A 64-bit identity from a ROOT file's UUID. It survives copying and renaming."""
    return int.from_bytes(hashlib.blake2b(str(root_uuid).encode(), digest_size=8).digest())


@contextmanager
def reading(url: str) -> Iterator[None]:
    """Blame the file for a failure inside. Wrap reads only, never inference."""
    try:
        yield
    except FileNotFoundError as error:
        raise BadFileError(f"{url}: no such file") from error
    except (MemoryError, ConnectionError, TimeoutError, PermissionError):
        raise
    except Exception as error:
        # uproot reports damage through whichever decompressor or parser meets it first.
        reason = str(error).strip().partition("\n")[0]
        raise BadFileError(f"{url}: truncated or not a ROOT file ({reason})") from error


def open_root(url: str) -> uproot.ReadOnlyDirectory:
    """Open a ROOT file, to be closed by a `with` block. A colon in its name is plain text."""
    with reading(url):
        return uproot.open({url: None}, array_cache=None)
