"""Open files as events."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import awkward as ak
import numpy as np
import vector

from vcb_coffea import files
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import FieldPaths, field_paths, flat, with_only
from vcb_coffea.events.dataset import as_dataset, dataset_attrs, within_cuts
from vcb_coffea.events.origin import common_contents
from vcb_coffea.events.store import Header, from_parquet, read_entries, read_header
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.events.totals import Totals
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.inputs.files import is_tagged
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.pipeline.inputs.repeats import refuse_same_entries, refuse_same_events
from vcb_coffea.resources import bundled
from vcb_coffea.sources import delphes
from vcb_coffea.sources.detect import probe, tag_chunk
from vcb_coffea.sources.patterns import expand_given
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.tagging.inputs import FEATURES, LARGE_R_SCALE_PT


def demo_analysis() -> Analysis:
    """The analysis that `vcb demo` runs."""
    return Analysis.load(bundled("demo") / "analysis.yml")


def _read(url: str) -> TaggedChunk:
    return from_parquet(files.read_bytes(url), url)


def _tag(url: str, recipe: TagRecipe) -> TaggedChunk:
    file = probe(url)
    job, written = recipe.job(file.kind, Backend()), recipe.written(file.kind)
    return join([tag_chunk(job, file.kind, part, written) for part in file.chunks(0, file.entries)])


def _check_alike(headers: dict[str, Header], in_memory: dict[str, TaggedChunk]) -> None:
    tagged = [TaggedFile(url, header) for url, header in headers.items()]
    refuse_same_entries(tagged)
    kinds = {}
    for url, header in headers.items():
        models = {role: model.identity for role, model in header.origin.recipe.models.items()}
        kinds[digest(models, header.stored_scores, header.channels)] = url
    if len(kinds) > 1:
        one, other = list(kinds.values())[:2]
        raise InputError(f"{one} and {other} differ in their cuts, models or channels")
    if all(header.contents.is_simulated for header in headers.values()):
        refuse_same_events(tagged, {url: flat(one.events.id) for url, one in in_memory.items()})


def _common_cuts(headers: dict[str, Header]) -> Selection:
    cuts = {header.contents.selection: url for url, header in headers.items()}
    if len(cuts) > 1:
        one, other = list(cuts.values())[:2]
        raise InputError(f"{one} and {other} differ in their cuts; give the `analysis` to apply")
    return next(iter(cuts))


def _partition(
    selection: Selection, margins: bool, weights: tuple[str, ...], fields: FieldPaths, url: str
) -> ak.Array:
    chunk = _read(url).with_cuts(selection, url).with_variations(weights)
    chunk = replace(chunk, events=with_only(chunk.events, fields))
    return as_dataset(chunk, None) if margins else within_cuts(chunk, None)


def _open_lazily(
    headers: dict[str, Header], selection: Selection, dataset: str | None, margins: bool
) -> Any:
    import dask_awkward

    # The cutflow follows the cuts, and only the events can tell how.
    totals = Totals()
    for url, header in headers.items():
        is_as_tagged = header.contents.selection == selection
        totals += header.totals if is_as_tagged else _read(url).with_cuts(selection, url).totals
    contents = common_contents([header.contents for header in headers.values()])
    changes = {"selection": selection} | ({} if margins else {"margins": Margins.at(selection)})
    channels = next(iter(headers.values())).channels
    attrs = dataset_attrs(dataset, totals, channels, contents.model_copy(update=changes))
    # Files of several releases differ in their fields, and every partition must have the same.
    fields = set.intersection(*(field_paths(read_entries(url, 0, 0).events) for url in headers))
    read = partial(_partition, selection, margins, contents.variations, fields)
    layout = read(next(iter(headers))).layout.to_typetracer(forget_length=True)
    meta = ak.Array(layout, behavior=vector.backends.awkward.behavior, attrs=attrs)
    return dask_awkward.from_map(read, list(headers), label="tagged-events", meta=meta)


def open_events(
    inputs: files.Location | Sequence[files.Location],
    *,
    analysis: Analysis | None = None,
    sophon: files.Location | None = None,
    sophon_ak4: files.Location | None = None,
    dataset: str | None = None,
    margins: bool = False,
    lazy: bool = False,
) -> ak.Array:
    """Files of any supported format, as tagged events with vector behaviour.

    Args:
        inputs: Paths, URLs or globs. ROOT files are selected and tagged here and now.
        analysis: Whose cuts and models to use. The default is the cuts that tagged files were
            made with, and else the paper's.
        sophon: Another large-R tagger. Tagged files must have been made with any that you give.
        sophon_ak4: Another small-R tagger.
        dataset: The sample, or `sample/slice`, as which a processor normalises the events.
        margins: Also give the jets and events that are kept beyond the cuts.
        lazy: Give a dask-awkward array, which only tagged Parquet files can be.

    >>> events = open_events(demo_analysis().samples["ttbar_cb"].parts["resolved"].files[0])
    >>> bool(ak.all(events.is_wcb)), bool(ak.min(events.jets.pt) >= 25)
    (True, True)
    """
    urls = expand_given(inputs)
    if lazy and find_spec("dask_awkward") is None:
        raise ConfigError("lazy events need vcb-coffea's `dask-awkward` extra")
    if lazy and not all(map(is_tagged, urls)):
        raise InputError("only tagged Parquet files open lazily; make them with `vcb tag`")

    headers = {url: read_header(url) for url in urls if is_tagged(url)}
    recipe = TagRecipe.of(analysis, sophon, sophon_ak4)
    tagged = {url: _tag(url, recipe) for url in urls if not is_tagged(url)}
    headers = {url: headers.get(url) or Header.of(tagged[url]) for url in urls}
    selection = analysis.selection if analysis else _common_cuts(headers)
    if analysis or sophon or sophon_ak4:
        for url, header in headers.items():
            replace(recipe, selection=selection).check(header, url)
    _check_alike(headers, tagged)
    if lazy:
        return _open_lazily(headers, selection, dataset, margins)
    whole = join([(tagged.get(url) or _read(url)).with_cuts(selection, url) for url in urls])
    return as_dataset(whole, dataset) if margins else within_cuts(whole, dataset)


def jet_constituents(file: files.Location, entry: int, *, large_r: bool = False) -> ak.Array:
    """Every jet of one Delphes event, with the `constituents` that a tagger would be given.

    Each constituent has its four-vector in GeV and the tagger's 17 input `features`.

    Args:
        file: A Delphes file's path or URL.
        entry: The event's number in that file, as a tagged event's `entry` gives it.
        large_r: Give the large-R jets, in place of the small-R ones.
    """
    opened = probe(files.absolute(file))
    if opened.kind != "delphes" or not 0 <= entry < opened.entries:
        raise InputError(f"{file}: not a Delphes file with an entry {entry}")
    for leaves in delphes.open_blocks(opened.url, entry, entry + 1):
        jets = delphes.read_objects(leaves, delphes.LARGE_R if large_r else delphes.SMALL_R)
        (particles,) = delphes.jet_particles(leaves, jets)
    scale = np.repeat(jets.pt / LARGE_R_SCALE_PT, particles.lengths)[:, None] if large_r else 1
    columns = dict(zip(("px", "py", "pz", "E"), (particles.vectors * scale).T, strict=True))
    columns["features"] = ak.zip(dict(zip(FEATURES, particles.features.T, strict=True)))
    constituents = ak.unflatten(ak.zip(columns, with_name="Momentum4D"), particles.lengths)
    return ak.zip(
        jets.kinematics() | {"constituents": constituents},
        depth_limit=1,
        with_name="Momentum4D",
        behavior=vector.backends.awkward.behavior,
    )
