"""A study's results: stored, loaded and shown."""

import json
from typing import Any, Self

from pydantic import ValidationError
from rich.console import Group

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.results.content import FORMAT_VERSION, Content
from vcb_coffea.results.summary import summary


class Results(Content):
    """It shows as the table of precisions when printed, and in a notebook."""

    def save(self, location: files.Location) -> None:
        """Write them as JSON, to a path or URL."""
        files.write_text(location, self.model_dump_json(indent=1))

    @classmethod
    def load(cls, location: files.Location) -> Self:
        """Read a results.json of any release."""
        try:
            document = json.loads(files.read_bytes(location))
            files.check_format_version(document["format_version"], FORMAT_VERSION, location)
            return cls.model_validate(document)
        except FileNotFoundError as error:
            raise FormatError(f"{location}: no such file; `vcb run` writes it") from error
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise FormatError(f"{location}: damaged, or not a file of results") from error

    def __repr__(self) -> str:
        return "\n".join(map(repr, summary(self)))

    __str__ = __repr__

    def __rich__(self) -> Any:
        return Group(*summary(self))

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in summary(self))
