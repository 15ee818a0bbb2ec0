"""What every source is given, and how ROOT files are opened."""

import errno
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import uproot
from pydantic import ValidationError

from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import BadFileError, ServerError, VcbError
from vcb_coffea.events.origin import NanoFile
from vcb_coffea.events.simulated import RECORD_NAME, JobRecord
from vcb_coffea.events.tagged import TaggedChunk

if TYPE_CHECKING:
    from vcb_coffea.tagging.cards import Model
    from vcb_coffea.tagging.inference import Backend

# XRootD's client gives its status only as text.
_XROOTD_STATUS = re.compile(r"\[(FATAL|ERROR)\]")
_XROOTD_NOT_FOUND = "[3011]"


@dataclass(frozen=True)
class Chunk:
    """Entries `start` up to `stop` of one file. It may be empty."""

    url: str
    start: int
    stop: int
    file_id: int
    simulation: tuple[JobRecord, ...] = ()
    nanoaod: tuple[NanoFile, ...] = ()


@dataclass(frozen=True)
class TagJob:
    """The same for every chunk of a run. The models are None if no file needs inference."""

    selection: Selection
    backend: "Backend"
    sophon: "Model | None" = None
    sophon_ak4: "Model | None" = None
    nanoaod: NanoAODSettings = field(default_factory=NanoAODSettings)
    margins: Margins = field(default_factory=Margins)
    keep: tuple[str, ...] = ()
    lumi_mask: str | None = None
    """The content of `nanoaod.lumi_mask`."""


class Source(Protocol):
    """The module that reads one file format."""

    TREE: str

    def recognises(self, tree: Any) -> bool: ...

    def tag_chunk(self, chunk: Chunk, job: TagJob) -> TaggedChunk: ...


def file_id(root_uuid: object) -> int:
    """A 64-bit identity from a ROOT file's UUID. It survives copying and renaming."""
    return int.from_bytes(hashlib.blake2b(str(root_uuid).encode(), digest_size=8).digest())


def _is_system_failure(error: Exception) -> bool:
    """A disk, network or storage server failed, which says nothing about the file."""
    return (
        isinstance(error, ConnectionError | TimeoutError)
        or (isinstance(error, OSError) and error.errno not in (None, errno.EINVAL))
        or (isinstance(error, OSError) and _XROOTD_STATUS.search(str(error)) is not None)
        or type(error).__module__.startswith(("aiohttp", "botocore"))
    )


@contextmanager
def reading(url: str) -> Iterator[None]:
    """Blame the file for a failure inside. Wrap reads only, never inference."""
    try:
        yield
    except FileNotFoundError as error:
        raise BadFileError(f"{url}: no such file") from error
    except (VcbError, MemoryError, ImportError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        if _XROOTD_NOT_FOUND in reason:
            raise BadFileError(f"{url}: no such file") from error
        if _is_system_failure(error):
            raise ServerError(f"{url}: cannot be reached ({reason})") from error
        # uproot reports damage through whichever decompressor or parser meets it first.
        raise BadFileError(f"{url}: truncated or not a ROOT file ({reason})") from error


def simulation_records(file: uproot.ReadOnlyDirectory, url: str) -> tuple[JobRecord, ...]:
    """What `vcb simulate` wrote into a file. `hadd` keeps the record of each of its inputs."""
    with reading(url):
        texts = [str(file[key]) for key in file.keys(filter_name=RECORD_NAME, recursive=False)]
    try:
        return tuple(map(JobRecord.model_validate_json, texts))
    except ValidationError as error:
        raise BadFileError(f"{url}: its record of the simulation is damaged") from error


def open_root(url: str) -> uproot.ReadOnlyDirectory:
    """Open a ROOT file, to be closed by a `with` block. A colon in its name is plain text."""
    with reading(url):
        return uproot.open({url: None}, array_cache=None)
