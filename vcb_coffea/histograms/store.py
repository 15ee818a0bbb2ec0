"""All histograms of an analysis, as one versioned ZIP file in the UHI format."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any, Self

import hist
import uhi.io.zip

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.histograms.channel import ChannelHistograms

FORMAT_VERSION = 1
_HEADER = "header.json"


@dataclass(frozen=True)
class AnalysisHistograms:
    channels: dict[str, ChannelHistograms]
    """By processor name. The fits use `boosted` and `resolved`."""
    absent: dict[str, str] = field(default_factory=dict)
    """Why each channel that did not run could not."""
    provenance: dict[str, Any] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)

    def save(self, location: files.Location) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "absent": self.absent,
            "provenance": self.provenance,
            "caveats": self.caveats,
            "channels": {
                name: {"tuning_fraction": channel.tuning_fraction, "histograms": list(channel)}
                for name, channel in self.channels.items()
            },
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_HEADER, json.dumps(header))
            for name, channel in self.channels.items():
                for key, histogram in channel.items():
                    uhi.io.zip.write(archive, f"{name}/{key}", histogram)
        files.write_bytes(location, buffer.getvalue())

    @classmethod
    def load(cls, location: files.Location) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(files.read_bytes(location))) as archive:
                header = json.loads(archive.read(_HEADER))
                files.check_format_version(header["format_version"], FORMAT_VERSION, location)
                channels = {
                    name: ChannelHistograms(
                        {
                            key: hist.Hist(uhi.io.zip.read(archive, f"{name}/{key}"))
                            for key in entry["histograms"]
                        },
                        entry["tuning_fraction"],
                    )
                    for name, entry in header["channels"].items()
                }
        except FileNotFoundError as error:
            raise FormatError(f"{location}: no such file; `vcb run` writes it") from error
        except (zipfile.BadZipFile, KeyError) as error:
            raise FormatError(f"{location}: damaged, or not a file of histograms") from error
        return cls(channels, header["absent"], header["provenance"], header["caveats"])
