"""Cutting a Les Houches file into one file a job.

Pythia can skip events itself, but it reads on past those that jet matching rejects, and so two
jobs would share events.
"""

import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vcb_coffea.errors import InputError

_EVENT = re.compile(rb"\s*<event[\s>]")
_INIT = re.compile(rb"<init(?:\s[^>]*)?>")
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
    events: int
    scale: float
    """What takes the cross section that Pythia finds to the one that the header states."""


def survey(path: Path) -> Survey:
    blocks = _blocks(path)
    try:
        init = _INIT.split(next(blocks))[-1].split(b"\n")
        beams, *processes = (line.split() for line in init if line.strip())
        stated = sum(float(row[0]) for row in processes[: int(beams[9])])
        weighted, count, total = abs(int(beams[8])) == 4, 0, 0.0
        for block in blocks:
            count += 1
            total += float(block.partition(b">")[2].split(maxsplit=3)[2])
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: its <init> block or an event is malformed") from error
    if count == 0:
        raise InputError(f"{path}: holds no events")
    # Pythia takes the mean weight for the cross section, but MadGraph can normalise to the sum.
    return Survey(count, stated * count / total if weighted and stated > 0 and total > 0 else 1.0)


def copy_events(path: Path, first: int, count: int, destination: Path) -> None:
    blocks = _blocks(path)
    with destination.open("wb") as stream:
        stream.write(next(blocks))
        stream.writelines(itertools.islice(blocks, first, first + count))
        stream.write(_END + b"\n")
