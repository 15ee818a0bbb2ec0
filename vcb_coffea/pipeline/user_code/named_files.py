"""The data files that a user's code names.

Watching what it opens is not enough: a method opens its file only on a worker, and a compiled
library such as ONNX Runtime opens one unseen.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from vcb_coffea.pipeline.user_code.helpers import code_in
from vcb_coffea.pipeline.user_code.importer import Source
from vcb_coffea.pipeline.user_code.reads import is_installed

# As in f"sf_{year}.json", which stands for sf_*.json.
_FILE_TEMPLATE = re.compile(r"""\bf(["'])([^"'\n]*\{[^"'\n]*\.\w+)\1""")
_FILE_PATTERN = re.compile(r"[*?].*\.\w+$|\w/\*$")
# How many names of folders may come before a file's, as in HERE / "data" / "2022" / "sf.json".
_FOLDER_LEVELS = 3
_LONGEST_PATH = 1000


def _texts_in(constant: Any) -> Iterator[str]:
    if isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _texts_in(item)
    elif isinstance(constant, str) and 0 < len(constant) < _LONGEST_PATH and constant.isprintable():
        yield os.path.expanduser(constant)


def _names_in(source: Source) -> tuple[set[str], set[str]]:
    """Texts that may be names of files, and those that may be patterns."""
    texts, patterns = set(), set()
    for code in code_in(source):
        own = set(_texts_in(code.co_consts))
        texts |= own
        patterns |= {text for text in own if _FILE_PATTERN.search(text)}
        patterns |= {text for text in own if "*" in text and "glob" in code.co_names}
        patterns |= {f"**/{text}" for text in own if "*" in text and "rglob" in code.co_names}
    for _, template in _FILE_TEMPLATE.findall(source.text):
        patterns.add(re.sub(r"\{.*?\}", "*", re.sub(r"^\{[^{]*\}/", "", template)))
    return texts | {text.strip("/") for text in texts}, patterns


def _joined(folders: Iterable[str], names: Collection[str]) -> set[str]:
    return {os.path.normpath(os.path.join(folder, name)) for folder in folders for name in names}


def files_named_in(sources: Collection[Source]) -> set[str]:
    """Starting from a module's folder, the one above it, or the working directory."""
    texts: set[str] = set()
    patterns: set[str] = set()
    for own_texts, own_patterns in map(_names_in, sources):
        texts |= {text for text in own_texts if text.strip("./")}
        patterns |= own_patterns
    near = {os.path.dirname(source.location) for source in sources}
    further = {os.getcwd(), *map(os.path.dirname, near)}
    for _ in range(_FOLDER_LEVELS):
        near |= set(filter(os.path.isdir, _joined(near | further, texts)))

    found = _joined(near | further, texts)
    for pattern in patterns:
        # A bare `*.root` would take in whatever lies where the command is typed.
        for folder in near | further if "/" in pattern.removeprefix("**/") else near:
            found |= _joined([folder], glob.glob(pattern, root_dir=folder, recursive=True))
    # A log changes with every run that writes to it.
    kept = (path for path in found if os.path.isfile(path) and not path.endswith(".log"))
    return {path for path in kept if not is_installed(Path(path))}
