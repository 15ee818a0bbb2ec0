"""The tagging stage: ROOT files to kept tagged events, chunk by chunk, resuming where it left."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from distributed import Future, as_completed

from vcb_coffea import files
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import BadFileError, InputError, ServerError
from vcb_coffea.events.origin import Recipe
from vcb_coffea.events.store import read_header, to_parquet
from vcb_coffea.pipeline.inputs import expand_given, is_tagged
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.recipe import TagRecipe, recipe_key
from vcb_coffea.pipeline.shelf import Piece, Shelf
from vcb_coffea.pipeline.workbench import Workbench, open_workbench
from vcb_coffea.sources.base import Chunk, TagJob
from vcb_coffea.sources.detect import RootFile, probe, tag_chunk
from vcb_coffea.tagging.inference import Backend

# Enough waiting tasks to keep workers busy and to make an adaptive cluster grow.
_MIN_TASKS_IN_FLIGHT = 64
_TASKS_PER_THREAD = 4


@dataclass
class TaggedFiles:
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    """For each input file, in the order of its entries."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each bad file was left out."""
    new_events: int = 0
    """How many were read in this run, and not found already tagged."""


def _tag_task(shared: tuple[TagJob, Recipe], kind: str, chunk: Chunk) -> bytes:
    # The bytes go back to be written, as a worker may not see the output folder.
    return to_parquet(tag_chunk(shared[0], kind, chunk, shared[1]))


@dataclass(frozen=True)
class _Task:
    url: str
    start: Callable[[], Future]
    finish: Callable[[Any], None]


class _Tagging:
    """Opens each file on a worker, and tags it while later files are still being opened."""

    def __init__(self, recipe: TagRecipe, bench: Workbench, advance: Callable[[float], None]):
        self.recipe, self.bench, self.advance = recipe, bench, advance
        self.result = TaggedFiles()
        self.shelf = Shelf(bench.folder)
        self.opened: dict[int, RootFile] = {}
        self.waiting: deque[_Task] = deque()
        self.submitters: dict[str, Callable[..., Future]] = {}
        self.cleanup = ExitStack()

    def run(self, urls: Sequence[str]) -> TaggedFiles:
        for url in urls:
            if is_tagged(url):
                self.take_kept(url)
            else:
                start = partial(self.bench.cluster.submit, probe, url)
                self.waiting.append(_Task(url, start, self.plan))
        if self.waiting:
            with self.cleanup:
                self.work_off()
        good = [file for file in self.opened.values() if file.url not in self.result.skipped]
        self.shelf.drop_superseded(good)
        for pieces in self.result.pieces.values():
            pieces.sort(key=lambda piece: piece.location)
        return self.result

    def work_off(self) -> None:
        cluster = self.bench.cluster
        running: dict[Future, _Task] = {}
        finished = as_completed(loop=cluster.client.loop)
        self.cleanup.callback(lambda: [future.release() for future in running])
        while self.waiting or running:
            limit = max(_MIN_TASKS_IN_FLIGHT, _TASKS_PER_THREAD * cluster.threads)
            while self.waiting and len(running) < limit:
                task = self.waiting.popleft()
                running[future := task.start()] = task
                finished.add(future)
            for future in finished.next_batch():
                task = running.pop(future)
                try:
                    value = future.result()
                except BadFileError as error:
                    self.give_up(task.url, error)
                else:
                    task.finish(value)
                future.release()

    def take_kept(self, url: str) -> None:
        try:
            header = read_header(url)
        except BadFileError as error:
            self.give_up(url, error)
        else:
            self.recipe.check(header, url)
            self.result.pieces[url] = [Piece(url, header)]
            self.advance(1)

    def plan(self, file: RootFile) -> None:
        if (twin := self.opened.setdefault(file.file_id, file)) is not file:
            raise InputError(f"{file.url} is a copy of {twin.url}: its events would count twice")
        pieces, gaps = self.shelf.open(file, recipe_key(self.recipe.written(file.kind)))
        self.result.pieces[file.url] = pieces
        self.advance(sum(piece.header.totals.n_events for piece in pieces) / max(file.entries, 1))
        size = self.bench.options.chunk_size
        for chunk in reversed([chunk for gap in gaps for chunk in file.chunks(*gap, size)]):
            start = partial(self.submitter(file.kind), _tag_task, file.kind, chunk)
            self.waiting.appendleft(_Task(file.url, start, partial(self.keep, file, chunk)))

    def submitter(self, kind: str) -> Callable[..., Future]:
        if kind not in self.submitters:
            job = self.recipe.job(kind, Backend(triton=self.bench.options.triton))
            sharing = self.bench.cluster.sharing((job, self.recipe.written(kind)))
            self.submitters[kind] = self.cleanup.enter_context(sharing)
        return self.submitters[kind]

    def keep(self, file: RootFile, chunk: Chunk, content: bytes) -> None:
        if file.url not in self.result.skipped:
            self.result.pieces[file.url].append(self.shelf.put(chunk, content))
            self.result.new_events += chunk.stop - chunk.start
        self.advance((chunk.stop - chunk.start) / max(file.entries, 1))

    def give_up(self, url: str, error: BadFileError) -> None:
        if str(error).endswith("no such file") and files.exists(url):
            raise ServerError(
                f"{url} exists, but a Dask worker cannot see it; give inputs as URLs, or as paths "
                "that the workers share"
            ) from error
        if not self.bench.options.skip_bad_files:
            raise BadFileError(f"{error}\nTo go on without it, add --skip-bad-files.") from error
        # The whole file goes, so that what is left does not depend on the chunk size.
        self.result.pieces.pop(url, None)
        self.result.skipped[url] = str(error).removeprefix(f"{url}: ")


def tag_inputs(urls: Sequence[str], recipe: TagRecipe, bench: Workbench) -> TaggedFiles:
    """Tag what is not kept yet. Files that are tagged events already are checked and passed on."""
    with bench.display.bar(f"Tagging {len(urls)} files", len(urls)) as advance:
        return _Tagging(recipe, bench, advance).run(urls)


def tag_files(
    inputs: files.Location | Sequence[files.Location],
    out: files.Location,
    *,
    analysis: Analysis | None = None,
    sophon: files.Location | None = None,
    sophon_ak4: files.Location | None = None,
    options: RunOptions | None = None,
) -> TaggedFiles:
    """Tag paths, URLs or globs, and keep the events under `out`.

    The cuts and models are those of `analysis`, or the paper's. The two models replace them.
    """
    options = options or RunOptions()
    urls = expand_given(inputs, allow_missing=options.skip_bad_files)
    if already := [url for url in urls if is_tagged(url)]:
        raise InputError(f"{already[0]}: only ROOT files can be tagged, and this is Parquet")
    with open_workbench(out, options) as bench:
        recipe = TagRecipe.of(analysis, sophon, sophon_ak4)
        return tag_inputs(urls[: options.max_files], recipe, bench)
