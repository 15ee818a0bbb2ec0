"""From the patterns that users type to a list of files."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from vcb_coffea import files
from vcb_coffea.errors import ConfigError

MAX_FILES = 200_000


def _matches(pattern: str) -> Iterator[str]:
    # The folder of the analysis file arrives escaped, and a file's own name may have brackets.
    plain = re.sub(r"\[([*?\[])\]", r"\1", pattern)
    if glob.escape(plain) == pattern or os.path.isfile(plain):
        yield plain
    elif files.is_url(pattern):
        fs, path = files.filesystem(pattern)
        server = pattern.removesuffix(path) if pattern.endswith(path) else None
        for match in fs.glob(path):
            yield fs.unstrip_protocol(match) if server is None else server + match
    else:
        yield from glob.iglob(pattern, recursive=True)


def expand(
    patterns: Mapping[str, Sequence[str]], allow_missing: bool = False
) -> dict[str, list[str]]:
    """The files of each group of patterns. The keys say in errors where the patterns stand."""
    listed_in: dict[str, str] = {}
    found: dict[str, list[str]] = {}
    for where, group in patterns.items():
        found[where] = []
        for pattern in group:
            urls = sorted(islice(_matches(pattern), MAX_FILES + 1))
            if not urls:
                raise ConfigError(f"{where}: no file matches {pattern}")
            if len(listed_in) + len(urls) > MAX_FILES:
                raise ConfigError(f"{where}: past the limit of {MAX_FILES:,} files in one run")
            for url in urls:
                identity = url if files.is_url(url) else os.path.realpath(url)
                if identity in listed_in:
                    raise ConfigError(f"{where}: {url} is already listed in {listed_in[identity]}")
                if os.path.isdir(url):
                    raise ConfigError(f"{where}: {url} is a folder; name its files, as in *.root")
                if not (allow_missing or files.is_url(url) or os.path.exists(url)):
                    raise ConfigError(f"{where}: no such file: {url}")
                listed_in[identity] = where
            found[where] += urls
    return found


def expand_given(
    given: files.Location | Sequence[files.Location], allow_missing: bool = False
) -> list[str]:
    """The files of a command's or a function's arguments."""
    patterns = [given] if isinstance(given, str | os.PathLike) else given
    globs = [files.typed_glob(os.fspath(pattern), os.getcwd()) for pattern in patterns]
    if not globs:
        raise ConfigError("no input files were given")
    return expand({"inputs": globs}, allow_missing)["inputs"]
