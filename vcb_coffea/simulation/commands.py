"""The user's own Pythia settings."""

import re
from collections.abc import Sequence
from pathlib import Path

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.processes import HPLUS, PROCESSES

# What Pythia's example programs and MadGraph's take from a file, and `vcb simulate` from its
# options.
_SUPERSEDED = (
    *("main:", "lhefinputs:", "beams:lhef", "beams:frametype", "beams:newlhefsameinit"),
    *("hepmcoutput:", "syscalc:"),
)
# Each job sets these. A user's value would repeat events, or spoil weights or a cross section.
_OURS = (
    *("random:", "vcb:", "beams:nskip", "beams:ecm", "uncertaintybands:", "check:abortifveto"),
    *("phasespace:pthatmin ", "phasespace:pthatmax "),
)
# The higher-order totals are for proton collisions and for our decays.
_BEHIND_TOTALS = ("beams:", "phasespace:", "24:", "6:on", "6:off")
_BEHIND_HPLUS = ("37:", "6:addchannel", "6:mmin")
# Enrichment follows the default shower to its end, and decides how rare its branchings are.
_BEHIND_ENRICHMENT = (
    *("partonshowers:model", "enhance", "partonlevel:all", "partonlevel:earlyresdec"),
    *("timeshower:interleaveresdec", "hadronlevel:all"),
)


def _split(line: str) -> tuple[str, str]:
    """The key and the value's first word, in lower case as Pythia compares them."""
    key, value, *_ = [*line.lower().replace("::", ":").replace("=", " ").split(), ""]
    return key, re.split("[!#]", value)[0]


def _has_key(line: str, starts: tuple[str, ...]) -> bool:
    return f"{_split(line)[0]} ".startswith(starts)


def value_of(lines: Sequence[str], key: str) -> str | None:
    """The last value that the lines give to a key."""
    return dict(map(_split, lines)).get(key.lower())


def is_on(lines: Sequence[str], key: str) -> bool:
    return value_of(lines, key) in ("on", "true", "yes", "ok", "1")


def keys_starting(lines: Sequence[str], start: str) -> list[str]:
    return [_split(line)[0] for line in lines if _has_key(line, (start.lower(),))]


def _lines(path: Path) -> list[str]:
    text = re.sub(r"/\*.*?\*/", "", files.read_text(path), flags=re.DOTALL)
    # As for Pythia, a line that starts with anything but a letter or a digit is a comment, and a
    # list in braces may run over several lines.
    found = re.findall(r"^[ \t]*([A-Za-z0-9][^\n{!#]*\{[^}]*\}|[A-Za-z0-9].*)", text, re.MULTILINE)
    return [re.sub(r"\s*\n\s*", " ", line.strip()) for line in found]


def superseded_lines(path: Path) -> list[str]:
    return [line for line in _lines(path) if _has_key(line, _SUPERSEDED)]


def _refuse_subruns(path: Path) -> None:
    """Settings that are meant for one of several event files would apply to all."""
    lines = _lines(path)
    starts = [index for index, line in enumerate(lines) if _has_key(line, ("main:subrun ",))]
    if len(starts) > 1 and not all(_has_key(line, _SUPERSEDED) for line in lines[starts[0] :]):
        raise ConfigError(f"{path}: its subruns have their own settings; give each its own command")


def read_commands(path: Path, process: str, enriched: bool) -> tuple[str, ...]:
    """The settings of a command file, without those that the command's options supersede."""
    settings = tuple(line for line in _lines(path) if not _has_key(line, _SUPERSEDED))
    reserved = _OURS + (_BEHIND_TOTALS if PROCESSES[process].total else ())
    reserved += _BEHIND_HPLUS if process == HPLUS else ()
    _refuse_subruns(path)
    for line in settings:
        if _has_key(line, reserved):
            raise ConfigError(f"{path}: remove '{line}', which vcb simulate sets itself")
        if enriched and _has_key(line, _BEHIND_ENRICHMENT):
            raise ConfigError(f"{path}: '{line}' does not go with --enrich")
    if process != "lhe" and (named := value_of(_lines(path), "Beams:LHEF")):
        raise ConfigError(f"{path}: names the events {named}; use `vcb simulate lhe --lhe`")
    return settings
