"""The cabinetry configurations in fits/, read and checked."""

from collections.abc import Collection
from typing import Any

import cabinetry
import jsonschema

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.resources import bundled
from vcb_coffea.statistics.templates import SAMPLES

Configuration = dict[str, Any]

BOOSTED_REGIONS = ("boosted_signal", "boosted_calibration", "boosted_slice_2", "boosted_slice_3")
REGIONS = {
    "boosted": BOOSTED_REGIONS,
    "resolved": ("resolved_signal",),
    "combined": (*BOOSTED_REGIONS, "resolved_exclusive"),
}
FITS = tuple(REGIONS)
FLAVOUR_TAG_SOURCES = tuple(
    f"ftag_{flavour}_{region}"
    for flavour in ("b", "c", "light")
    for region in ("B1", "B2", "C1", "C2", "N")
)


def read_configurations(
    folder: files.Location | None, variations: Collection[str]
) -> dict[str, Configuration]:
    """The three fits' configurations, from the user's folder or else the shipped one."""
    base = folder or bundled("fits")
    return {
        fit: _read(files.absolute(f"{fit}.yml", base), fit, {*variations, *FLAVOUR_TAG_SOURCES})
        for fit in FITS
    }


def limited_to(entry: Configuration, key: str, names: list[str]) -> list[str]:
    """Those of `names` to which an entry applies, by its Regions or Samples."""
    listed = _as_list(entry.get(key, names))
    return [name for name in names if name in listed]


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _read(location: str, fit: str, variations: Collection[str]) -> Configuration:
    configuration: Configuration = files.read_yaml(location)
    try:
        cabinetry.configuration.validate(configuration)
    except jsonschema.ValidationError as error:
        place = ".".join(map(str, error.absolute_path))
        raise ConfigError(f"{location}: {place}: {error.message[:200]}") from error
    except (ValueError, NotImplementedError) as error:
        raise ConfigError(f"{location}: {error}") from error
    configuration.setdefault("Systematics", [])

    factors = [factor["Name"] for factor in configuration["NormFactors"]]
    if configuration["General"].get("POI") != "mu" or "mu" not in factors:
        raise ConfigError(f"{location}: the POI must be mu, and one of the NormFactors")
    for key, known in (("Regions", REGIONS[fit]), ("Samples", SAMPLES)):
        named = [entry["Name"] for entry in configuration[key] if not entry.get("Data")]
        for section in ("Samples", "NormFactors", "Systematics"):
            named += [n for entry in configuration[section] for n in _as_list(entry.get(key, []))]
        if unknown := [name for name in named if name not in known]:
            raise ConfigError(f"{location}: no '{unknown[0]}' in {key}; use {', '.join(known)}")
    for entry in configuration["Systematics"]:
        if entry["Type"] == "NormPlusShape" and entry["Name"] not in variations:
            raise ConfigError(f"{location}: the histograms have no variation {entry['Name']}")
        sizes = [entry[side].get("Normalization", -1) for side in ("Up", "Down")]
        if entry["Type"] == "Normalization" and not all(-1 < size < 100 for size in sizes):
            raise ConfigError(
                f"{location}: {entry['Name']} needs an Up and a Down Normalization above -1"
            )
    return configuration
