"""A table that shows on a terminal, in a notebook, in the report and as CSV."""

import csv
import html
import io
from collections.abc import Sequence
from dataclasses import dataclass

import rich.box
import rich.console
import rich.table
from rich.text import Text

Cell = str | float | None


def format_cell(cell: Cell) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, str | int):
        return str(cell)
    if 100 <= abs(cell) < 1e6:
        return f"{cell:.0f}"
    return f"{cell:#.3g}" if cell else "0"


@dataclass(frozen=True, repr=False)
class Table:
    name: str
    """The CSV file's name."""
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def to_csv(self) -> str:
        """Numbers in full. Text that a spreadsheet would run as a formula gets a leading '."""
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(
            [f"'{c}" if isinstance(c, str) and c.startswith(tuple("=+-@\t\r")) else c for c in row]
            for row in (self.columns, *self.rows)
        )
        return buffer.getvalue()

    def __rich__(self) -> rich.console.Group:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, padding=(0, 1, 0, 0), show_edge=False)
        for column in self.columns:
            table.add_column(Text(column), overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(format_cell(cell)) for cell in row))
        return rich.console.Group(Text(self.title, style="bold"), table, *map(Text, self.notes), "")

    def __repr__(self) -> str:
        console = rich.console.Console(file=io.StringIO(), width=110, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get()

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[Cell]) -> str:
            items = (f"<{tag}>{html.escape(format_cell(cell))}</{tag}>" for cell in cells)
            return f"<tr>{''.join(items)}</tr>\n"

        body = "".join(line("td", row) for row in self.rows)
        notes = "".join(f'<p class="note">{html.escape(note)}</p>' for note in self.notes)
        return (
            f'<div class="table"><table><caption>{html.escape(self.title)}</caption>\n'
            f"<thead>{line('th', self.columns)}</thead><tbody>{body}</tbody></table></div>{notes}"
        )
