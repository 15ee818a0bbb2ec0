"""What a collaboration asks of NanoAOD: triggers, filters, good runs and identification."""

import json
from itertools import pairwise
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt, TypeAdapter

from vcb_coffea import files
from vcb_coffea.config.conditions import holds, names_in
from vcb_coffea.config.nanoaod import TIGHT, TIGHT_CONDITIONS
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.sources.branches import Branches

_GOOD_BLOCKS = TypeAdapter(dict[PositiveInt, list[tuple[PositiveInt, PositiveInt]]])


def read_lumi_mask(location: files.Location) -> str:
    """A golden JSON file's content, checked, and in the order that coffea's search relies on."""
    try:
        runs = _GOOD_BLOCKS.validate_json(files.read_bytes(location).decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise ConfigError(
            f"nanoaod.lumi_mask: {location} is not a JSON file of runs with their ranges of "
            f"luminosity blocks ({reason})"
        ) from error
    for run, ranges in runs.items():
        ranges.sort()
        if any(a > b for a, b in ranges) or any(a[1] >= b[0] for a, b in pairwise(ranges)):
            raise ConfigError(f"{location}: the ranges of run {run} overlap or run backwards")
    return json.dumps(runs, sort_keys=True)


def _holds(stored: Branches, key: str, condition: str, objects: Objects | None) -> NDArray[Any]:
    """For each of a whole collection's objects, or else for each event."""
    wanted, url = names_in(condition) - {"true", "false"}, stored.place.url
    branches = [name for name in stored.unchecked.names if name.lower() in wanted]
    if missing := wanted - {name.lower() for name in branches}:
        start = condition.lower().index(name := max(missing, key=len))
        typed = condition[start : start + len(name)]
        raise InputError(f"{url}: lacks the branch {typed}, which nanoaod.{key} needs")
    values = {}
    for name in branches:
        if objects is not None and name.startswith(f"{objects.collection}_"):
            values[name] = stored.beside(f"{objects.collection}_pt", name)
        elif isinstance(column := stored.unchecked.read(name), np.ndarray):
            values[name] = column if objects is None else column[objects.event]
        else:
            each = "event" if objects is None else f"event or {objects.collection}"
            raise ConfigError(f"nanoaod.{key}: {name} is not one value for each {each}")
    try:
        found = holds(condition, values)
    except ConfigError as error:
        raise ConfigError(f"nanoaod.{key}: {error}") from error
    return np.broadcast_to(found, len(stored if objects is None else objects))


def identified(stored: Branches, objects: Objects, condition: str | None) -> Objects:
    """Those of a whole collection that pass its `muon_id`, `electron_id` or `jet_id`."""
    key = f"{objects.collection.lower()}_id"
    if condition == TIGHT:
        branch, tight = TIGHT_CONDITIONS[key]
        condition = tight if branch in stored else None
    return objects[_holds(stored, key, condition, objects)] if condition else objects


def accepted(
    stored: Branches, conditions: tuple[str, ...], lumi_mask: str | None
) -> NDArray[np.bool_]:
    """Which events pass every condition, and are in a block that `read_lumi_mask` gave."""
    passes = np.ones(len(stored), bool)
    for condition in conditions:
        passes &= _holds(stored, "require", condition, None)
    if lumi_mask is not None:
        # Importing it compiles a kernel, which takes seconds.
        from coffea.lumi_tools import LumiMask

        numbers = (stored[name].values.astype(np.uint32) for name in ("run", "luminosityBlock"))
        # As text, since a worker may not see the file.
        passes &= LumiMask(f"data:,{quote(lumi_mask)}")(*numbers)
    return passes
