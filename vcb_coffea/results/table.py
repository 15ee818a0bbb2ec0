"""A table that shows on a terminal, in a notebook, in the report and as CSV."""

import csv
import html
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import rich.box
import rich.console
import rich.table
from rich.text import Text

Cell = str | float | None

#: As they are typed, and as a letter with its subscript.
SYMBOLS = {"Vcb": ("V", "cb"), "D_bc": ("D", "bc"), "m_SD": ("m", "SD"), "pT": ("p", "T")}
SYMBOL = re.compile(rf"\b({'|'.join(SYMBOLS)})\b")


def as_html(text: str) -> str:
    """Escaped, with the physics symbols set properly."""
    return SYMBOL.sub(lambda one: "{}<sub>{}</sub>".format(*SYMBOLS[one[0]]), html.escape(text))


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
    headings: Mapping[str, str] = field(default_factory=dict)
    """What HTML shows in place of some of `columns`."""
    is_trial: bool = False

    @property
    def caption(self) -> str:
        return f"Trial: {self.title}" if self.is_trial else self.title

    def to_csv(self) -> str:
        """Numbers in full. Text that a spreadsheet would run as a formula gets a leading '.

        A trial is marked by a last column, as a comment line would stop CSV readers.
        """
        lines = [self.columns, *self.rows]
        if self.is_trial:
            lines = [[*self.columns, "trial"], *([*row, "yes"] for row in self.rows)]
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(
            [f"'{c}" if isinstance(c, str) and c.startswith(tuple("=+-@\t\r")) else c for c in row]
            for row in lines
        )
        return buffer.getvalue()

    def __rich__(self) -> rich.console.Group:
        # Set tightly, the measurement's nine columns still fit a terminal of 80.
        is_wide = len(self.columns) > 8
        padding = 0, 0 if is_wide else 1, 0, 0
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, padding=padding, show_edge=False)
        for name in self.columns:
            table.add_column(Text(name.replace(" (", "\n(") if is_wide else name), overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(format_cell(cell)) for cell in row))
        body = [table] if self.rows else []
        return rich.console.Group(
            Text(self.caption, style="bold"), *body, *map(Text, self.notes), ""
        )

    def __repr__(self) -> str:
        console = rich.console.Console(file=io.StringIO(), width=110, force_jupyter=False)
        with console.capture() as capture:
            console.print(self)
        return capture.get()

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[Cell]) -> str:
            items = (f"<{tag}>{as_html(format_cell(cell))}</{tag}>" for cell in cells)
            return f"<tr>{''.join(items)}</tr>\n"

        head = line("th", [self.headings.get(name, name) for name in self.columns])
        body = "".join(line("td", row) for row in self.rows)
        notes = "".join(f'<p class="note">{as_html(note)}</p>' for note in self.notes)
        return (
            f'<div class="table"><table><caption>{as_html(self.caption)}</caption>\n'
            f"<thead>{head if self.rows else ''}</thead><tbody>{body}</tbody></table></div>{notes}"
        )
