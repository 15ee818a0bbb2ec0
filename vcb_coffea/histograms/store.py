"""All histograms of an analysis, as one versioned ZIP file in the UHI format."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import hist
import uhi.io.zip

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.histograms.channel import ChannelHistograms, Entries
from vcb_coffea.histograms.layout import ChannelLayout

FORMAT_VERSION = 2
_HEADER = "header.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, NotImplementedError)

SharedEvents = dict[str, list[tuple[int, int]]]
"""For two regions, as `channel/region channel/region`: the pairs of cells that share an event."""


def _read(archive: zipfile.ZipFile, name: str, location: files.Location) -> hist.Hist:
    try:
        return hist.Hist(uhi.io.zip.read(archive, name))
    except (*_DAMAGE, RuntimeError) as error:
        raise FormatError(f"{location}: damaged") from error


@dataclass(frozen=True)
class AnalysisHistograms:
    channels: dict[str, ChannelHistograms]
    """By processor name."""
    absent: dict[str, str] = field(default_factory=dict)
    """Why each channel that did not run could not."""
    provenance: dict[str, Any] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)
    shared_events: SharedEvents = field(default_factory=dict)

    def save(self, location: files.Location) -> None:
        """Write them to a path or URL."""
        header = {
            "format_version": FORMAT_VERSION,
            "absent": self.absent,
            "provenance": self.provenance,
            "caveats": self.caveats,
            "shared_events": self.shared_events,
            "channels": {
                name: channel.layout.model_dump(mode="json") | {"histograms": list(channel.entries)}
                for name, channel in self.channels.items()
            },
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_HEADER, json.dumps(header))
            for name, channel in self.channels.items():
                for key, histogram in channel.entries.items():
                    uhi.io.zip.write(archive, f"{name}/{key}", histogram)
        files.write_bytes(location, buffer.getvalue())

    @classmethod
    def load(cls, location: files.Location) -> Self:
        """Read a histograms.zip of any release. Each histogram is unpacked when it is used."""
        try:
            archive = zipfile.ZipFile(io.BytesIO(files.read_bytes(location)))
            header = json.loads(archive.read(_HEADER))
            files.check_format_version(header["format_version"], FORMAT_VERSION, location)
            # Version 1 has no regions, and stores `direct` and the rest as plain histograms.
            channels = {
                name: ChannelHistograms(
                    Entries(
                        {
                            key: partial(_read, archive, f"{name}/{key}", location)
                            for key in stored["histograms"]
                        }
                    ),
                    ChannelLayout.model_validate(stored),
                )
                for name, stored in header["channels"].items()
            }
        except FileNotFoundError as error:
            raise FormatError(f"{location}: no such file; `vcb run` writes it") from error
        except (*_DAMAGE, RuntimeError) as error:
            raise FormatError(f"{location}: damaged, or not a file of histograms") from error
        shared = header.get("shared_events", {})
        pairs = {regions: [(a, b) for a, b in cells] for regions, cells in shared.items()}
        return cls(channels, header["absent"], header["provenance"], header["caveats"], pairs)
