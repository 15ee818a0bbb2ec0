"""Surveying a Les Houches file, and cutting it into one file a job.

Pythia can skip events itself, but it reads on past those that jet matching rejects, and so two
jobs would share events.
"""

import gzip
import itertools
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vcb_coffea.errors import InputError

_EVENT = re.compile(rb"\s*<event[\s>]")
_INIT = re.compile(rb"<init(?:\s[^>]*)?>")
_WEIGHT_ID = re.compile(r"<(?:wgt|weight)\s[^>]*?\bid\s*=\s*['\"]([^'\"]*)")
_FIRST_VERSION = re.compile(rb"(<LesHouchesEvents\s+version\s*=\s*['\"])1\.0")
_END = b"</LesHouchesEvents>"


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            for line in stream:
                yield line.rstrip(b"\r\n") + b"\n"
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error


def _blocks(path: Path) -> Iterator[bytes]:
    """The header, then each event."""
    lines = _lines(path)
    block = list(itertools.islice(lines, 5))
    if b"<LesHouchesEvents" not in b"".join(block):
        raise InputError(f"{path}: not a Les Houches event file")
    lines, block = itertools.chain(block, lines), []
    for line in lines:
        if _END in line:
            yield b"".join(block)
            return
        if _EVENT.match(line):
            yield b"".join(block)
            block = []
        block.append(line)
    raise InputError(f"{path}: truncated, as it lacks {_END.decode()}")


class Survey(NamedTuple):
    """What a job needs to know of the whole file."""

    events: int
    scale: float
    """What takes the cross section that Pythia finds to the one that the header states."""
    energy: float
    """Of the collisions, in TeV."""
    header: str
    weights: tuple[str, ...]
    """The identifiers of each event's variation weights."""
    parton_counts: Counter[tuple[int, ...]]
    """How many events have each set of partons, as abs(PID), that no resonance decay gave."""


def _weight_names(header: str, event: str) -> tuple[str, ...]:
    if named := _WEIGHT_ID.findall(event):
        return tuple(named)
    listed = re.search(r"<weights>(.*?)</weights>", event, re.DOTALL)
    count, declared = len(listed[1].split()) if listed else 0, _WEIGHT_ID.findall(header)
    return tuple(declared if len(declared) == count else map(str, range(count)))


def _hard_partons(rows: list[bytes]) -> tuple[int, ...]:
    particles = [[abs(int(word)) for word in row.split()[:3]] for row in rows[2:]]
    from_beams = (pid for pid, status, mother in particles if status == 1 and mother <= 2)
    return tuple(sorted(pid for pid in from_beams if pid <= 5 or pid == 21))


def survey(path: Path) -> Survey:
    blocks = _blocks(path)
    header, first = next(blocks), b""
    partons: Counter[tuple[int, ...]] = Counter()
    try:
        init = _INIT.split(header)[-1].split(b"\n")
        beams, *processes = (line.split() for line in init if line.strip())
        stated = sum(float(row[0]) for row in processes[: int(beams[9])])
        weighted, total = abs(int(beams[8])) == 4, 0.0
        energy = round(2 * math.sqrt(float(beams[2]) * float(beams[3])) / 1000, 6)
        for block in blocks:
            first = first or block
            summary, *rows = block.partition(b">")[2].strip().split(b"\n")
            total += float(summary.split()[2])
            partons[_hard_partons(rows[: int(summary.split()[0])])] += 1
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: its <init> block or an event is malformed") from error
    if (count := partons.total()) == 0:
        raise InputError(f"{path}: holds no events")
    # Pythia takes the mean weight for the cross section, but MadGraph can normalise to the sum.
    scale = stated * count / total if weighted and stated > 0 and total > 0 else 1.0
    text = header.decode(errors="replace")
    weights = _weight_names(text, first.decode(errors="replace"))
    return Survey(count, scale, energy, text, weights, partons)


def copy_events(
    path: Path, first: int, count: int, destination: Path, *, has_weights: bool = False
) -> None:
    blocks = _blocks(path)
    header = next(blocks)
    if has_weights:
        # Some generators write weights into files of version 1, where Pythia does not read them.
        header = _FIRST_VERSION.sub(rb"\g<1>3.0", header)
    with destination.open("wb") as stream:
        stream.write(header)
        stream.writelines(itertools.islice(blocks, first, first + count))
        stream.write(_END + b"\n")
