"""The analysis-file reference, generated from the schema: python -m vcb_coffea.config.reference"""

import inspect
import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from vcb_coffea.config.analysis import Analysis

_INTRODUCTION = """\
# The analysis file

One YAML file defines an analysis. `vcb init` writes one, and `vcb check` tests it. Every key but
`samples` has a default. The default cuts are the paper's.

- Paths are relative to the file, and may be fsspec URLs. Globs take `*`, `?`, `[…]` and `**`.
- Keys, fixed words, channels and the default systematics ignore letter case. Sample names do not.
- Pasted non-breaking spaces, curly quotes and minus signs are read as typed ones, except in paths.
- Windows line ends, a byte-order mark, backslashes in paths and `1e3` for 1000 are all read.
- An unknown or repeated key, a glob that matches nothing and a file listed twice are errors.
- The file is UTF-8 and at most 1 MiB, with at most 200 samples and 200,000 input files.

`make reference` writes this page from the schema.
"""


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if get_origin(annotation) is None and inspect.isclass(annotation):
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        # typing caches equal Literals, so their order depends on what was imported first.
        return sorted(f"`{word}`" for word in get_args(annotation))
    return [word for part in get_args(annotation) for word in _words(part)]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ((), {}) or isinstance(value, BaseModel):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _sections(section: type[BaseModel], path: str, seen: dict[type, str]) -> Iterator[str]:
    rows, inner = [], []
    for name, field in section.model_fields.items():
        text = " ".join((field.description or "").split())
        if child := _section_in(field.annotation):
            named = ".NAME" if get_origin(field.annotation) is dict else ""
            place = f"{path}.{name}{named}".lstrip(".")
            if child not in seen:
                seen[child] = place
                inner.append(child)
            text += f" See [{seen[child]}](#{seen[child].replace('.', '').lower()})."
        elif words := _words(field.annotation):
            text += f" One of {', '.join(words)}."
        escaped = text.strip().replace("|", "\\|")
        rows.append(f"| `{name}` | {_default(field)} | {escaped} |")
    summary = " ".join((section.__doc__ or "").split()) if path else ""
    table = "\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows])
    yield "\n\n".join(filter(None, [f"## {path or 'Top level'}", summary, table])) + "\n"
    for child in inner:
        yield from _sections(child, seen[child], seen)


def reference_page() -> str:
    return "\n".join([_INTRODUCTION, *_sections(Analysis, "", {})])


if __name__ == "__main__":
    print(reference_page(), end="")
