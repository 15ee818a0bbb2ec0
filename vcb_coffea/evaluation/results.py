"""What an evaluation finds."""

from dataclasses import dataclass
from typing import Any

from vcb_coffea.results.table import Table

# These are too long to print, and are drawn instead.
_DRAWN = ("roc", "efficiency", "kc_scan", "d_bc_mass")


@dataclass(frozen=True)
class Evaluation:
    kind: str
    """small_r or large_r."""
    name: str
    """The model's name, or that of the stored scores."""
    sha256: str | None
    jets: int
    tables: dict[str, Table]
    unfilled: list[str]
    """The titles of the tables for which the files lack jets."""

    def rows(self, table: str, **wanted: object) -> list[dict[str, Any]]:
        """A table's rows by column name, as far as they have the `wanted` values."""
        if table not in self.tables:
            return []
        found = self.tables[table]
        rows = (dict(zip(found.columns, row, strict=True)) for row in found.rows)
        return [
            row
            for row in rows
            if all(row[name.replace("_", " ")] == value for name, value in wanted.items())
        ]

    def summary(self) -> list[Table]:
        return [table for name, table in self.tables.items() if name not in _DRAWN]

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "model": self.name,
            "sha256": self.sha256,
            "jets": self.jets,
            "unfilled": self.unfilled,
            "tables": {
                name: {"title": table.title, "notes": list(table.notes), "rows": self.rows(name)}
                for name, table in self.tables.items()
            },
        }
