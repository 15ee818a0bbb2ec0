"""Progress bars, one for each stage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)


class Display:
    def __init__(self, enabled: bool) -> None:
        self._console = Console(stderr=True, quiet=not enabled, markup=False, highlight=False)

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def up_to_date(self, stage: str) -> None:
        self._console.print(f"{stage:<30} up to date")

    @contextmanager
    def bar(self, stage: str, total: float) -> Iterator[Callable[[float], None]]:
        """Gives a function that advances the bar."""
        columns = (
            TextColumn(f"{stage:<30}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
        )
        with Progress(*columns, console=self._console, refresh_per_second=2) as progress:
            task = progress.add_task(stage, total=total)
            yield lambda amount: progress.advance(task, amount)
            progress.update(task, completed=total)
