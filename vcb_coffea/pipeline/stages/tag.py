"""The tagging stage: ROOT files to kept tagged events, chunk by chunk, resuming where it left."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from typing import Any

from distributed import Future, as_completed

from vcb_coffea import files
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import BadFileError, InputError, ServerError, VcbError
from vcb_coffea.events.origin import Recipe
from vcb_coffea.events.store import read_header, to_parquet
from vcb_coffea.pipeline.cache.checksums import Checksums, Stamped, stamp
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile, TaggedFiles, TaggedStore
from vcb_coffea.pipeline.execution.context import RunContext, open_context
from vcb_coffea.pipeline.inputs.files import is_tagged
from vcb_coffea.pipeline.inputs.recipe import TagRecipe, recipe_key
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.sources.base import Chunk, TagJob, reading
from vcb_coffea.sources.detect import RootFile, probe, tag_chunk
from vcb_coffea.sources.patterns import expand_given
from vcb_coffea.tagging.inference import Backend

# Enough waiting tasks to keep workers busy and to make an adaptive cluster grow.
_MIN_TASKS_IN_FLIGHT = 64
_TASKS_PER_THREAD = 4


def _open(url: str, known: Stamped | None) -> tuple[RootFile, Stamped]:
    file = probe(url)
    with reading(url):
        return file, stamp(url, known)


def _tag_task(shared: tuple[TagJob, Recipe], kind: str, chunk: Chunk) -> bytes:
    # The bytes go back to be written, as a worker may not see the output folder.
    return to_parquet(tag_chunk(shared[0], kind, chunk, shared[1]))


@dataclass(frozen=True)
class _Task:
    url: str
    start: Callable[[], Future]
    finish: Callable[[Any], None]

    def complete(self, future: Future) -> None:
        self.finish(future.result())


class _Tagging:
    """Opens each file on a worker, and tags it while later files are still being opened."""

    def __init__(
        self,
        recipe: TagRecipe,
        context: RunContext,
        advance: Callable[[float], None],
        first_entries: int | None,
    ):
        self.recipe, self.context, self.advance = recipe, context, advance
        self.first_entries = first_entries
        self.result, self.checksums = TaggedFiles(), Checksums(context.folder)
        self.store = TaggedStore(context.folder)
        self.opened: dict[int, RootFile] = {}
        self.waiting: deque[_Task] = deque()
        self.submitters: dict[str, Callable[..., Future]] = {}
        self.cleanup = ExitStack()

    def run(self, urls: Sequence[str]) -> TaggedFiles:
        for url in filter(is_tagged, urls):
            self.attempt(url, partial(self.take_kept, url))
        for url in filterfalse(is_tagged, urls):
            # A check is not worth a checksum of every file.
            known = self.checksums.known(url) if self.first_entries is None else ("", "")
            start = partial(self.context.cluster.submit, _open, url, known)
            self.waiting.append(_Task(url, start, self.plan))
        if self.waiting:
            with self.cleanup:
                self.work_off()
        self.checksums.save()
        good = [file for file in self.opened.values() if file.url not in self.result.skipped]
        self.store.drop_superseded(good)
        for parts in self.result.files.values():
            parts.sort(key=lambda part: part.location)
        return self.result

    def work_off(self) -> None:
        cluster = self.context.cluster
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
                self.attempt(task.url, partial(task.complete, future))
                future.release()

    def attempt(self, url: str, step: Callable[[], None]) -> None:
        faults = (BadFileError,) if self.first_entries is None else (BadFileError, InputError)
        try:
            step()
        except faults as error:
            self.give_up(url, error)

    def take_kept(self, url: str) -> None:
        header = read_header(url)
        self.recipe.check(header, url)
        checksum = self.checksums.keep(url, stamp(url, self.checksums.known(url)))
        self.result.files[url] = [TaggedFile(url, header, checksum)]
        self.result.entries[url] = header.totals.n_events
        self.advance(1)

    def plan(self, opened: tuple[RootFile, Stamped]) -> None:
        file, checksum = opened[0], self.checksums.keep(opened[0].url, opened[1])
        if (twin := self.opened.setdefault(file.file_id, file)) is not file:
            raise InputError(f"{file.url} is a copy of {twin.url}: its events would count twice")
        self.result.entries[file.url] = file.entries
        file = replace(file, entries=min(file.entries, self.first_entries or file.entries))
        kept, gaps = self.store.open(file, checksum, recipe_key(self.recipe.written(file.kind)))
        self.result.files[file.url] = kept
        self.advance(sum(one.header.totals.n_events for one in kept) / max(file.entries, 1))
        size = self.context.options.chunk_size
        for chunk in reversed([chunk for gap in gaps for chunk in file.chunks(*gap, size)]):
            start = partial(self.submitter(file.kind), _tag_task, file.kind, chunk)
            self.waiting.appendleft(_Task(file.url, start, partial(self.keep, file, chunk)))

    def submitter(self, kind: str) -> Callable[..., Future]:
        if kind not in self.submitters:
            job = self.recipe.job(kind, Backend(triton=self.context.options.triton))
            sharing = self.context.cluster.sharing((job, self.recipe.written(kind)))
            self.submitters[kind] = self.cleanup.enter_context(sharing)
        return self.submitters[kind]

    def keep(self, file: RootFile, chunk: Chunk, content: bytes) -> None:
        if file.url not in self.result.skipped:
            self.result.files[file.url].append(self.store.put(chunk, content))
            self.result.new_events += chunk.stop - chunk.start
        self.advance((chunk.stop - chunk.start) / max(file.entries, 1))

    def give_up(self, url: str, error: VcbError) -> None:
        if str(error).endswith("no such file") and files.exists(url):
            raise ServerError(
                f"{url} exists, but a Dask worker cannot see it; give inputs as URLs, or as paths "
                "that the workers share"
            ) from error
        if not self.context.options.skip_bad_files and self.first_entries is None:
            raise BadFileError(f"{error}\nTo go on without it, add --skip-bad-files.") from error
        # The whole file goes, so that what is left does not depend on the chunk size.
        self.result.files.pop(url, None)
        self.result.skipped[url] = str(error).removeprefix(f"{url}: ")


def tag_inputs(
    urls: Sequence[str], recipe: TagRecipe, context: RunContext, first_entries: int | None = None
) -> TaggedFiles:
    """Tag what is not kept yet. Files that are tagged events already are checked and passed on.

    With `first_entries`, it is a check: it reads that many, and lists every faulty file as skipped.
    """
    with context.display.bar(f"Tagging {len(urls)} files", len(urls)) as advance:
        return _Tagging(recipe, context, advance, first_entries).run(urls)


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

    Args:
        inputs: Delphes files, the paper's ntuples or NanoAOD.
        out: A folder or URL. Files that it has already are not tagged again.
        analysis: Whose cuts, margins and models to use. The default is the paper's.
        sophon: Another large-R tagger: `compact`, `published`, a model folder or an ONNX file.
        sophon_ak4: Another small-R tagger.
        options: Workers, Triton and so on.
    """
    options = options or RunOptions()
    urls = expand_given(inputs, allow_missing=options.skip_bad_files)
    if already := [url for url in urls if is_tagged(url)]:
        raise InputError(f"{already[0]}: only ROOT files can be tagged, and this is Parquet")
    with open_context(out, options) as context:
        recipe = TagRecipe.of(analysis, sophon, sophon_ak4)
        return tag_inputs(urls[: options.max_files], recipe, context)
