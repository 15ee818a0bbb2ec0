"""Open files as events."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import awkward as ak
import numpy as np
import vector

from vcb_coffea import files
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import with_vectors
from vcb_coffea.events.dataset import as_dataset, dataset_attrs
from vcb_coffea.events.store import Header, from_parquet, read_header
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.events.totals import Totals
from vcb_coffea.pipeline.inputs import expand_given, is_tagged
from vcb_coffea.pipeline.kept import refuse_repeats
from vcb_coffea.pipeline.recipe import TagRecipe, recipe_key
from vcb_coffea.pipeline.shelf import Piece
from vcb_coffea.resources import bundled
from vcb_coffea.sources import delphes
from vcb_coffea.sources.detect import probe, tag_chunk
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


def _check_alike(headers: dict[str, Header]) -> None:
    refuse_repeats(Piece(url, header) for url, header in headers.items())
    kinds = {
        (recipe_key(header.origin.recipe.model_copy(update={"code": ""})), header.channels): url
        for url, header in headers.items()
    }
    if len(kinds) > 1:
        one, other = list(kinds.values())[:2]
        raise InputError(f"{one} and {other} differ in their cuts, models or channels")


def _partition(url: str) -> ak.Array:
    return with_vectors(_read(url).without_margins().events)


def _open_lazily(headers: dict[str, Header], dataset: str | None) -> Any:
    import dask_awkward

    first = next(iter(headers.values()))
    totals = sum((header.totals for header in headers.values()), Totals())
    layout = _partition(next(iter(headers))).layout.to_typetracer(forget_length=True)
    attrs = dataset_attrs(dataset, totals, first.channels, first.contents)
    meta = ak.Array(layout, behavior=vector.backends.awkward.behavior, attrs=attrs)
    return dask_awkward.from_map(_partition, list(headers), label="tagged-events", meta=meta)


def open_events(
    inputs: files.Location | Sequence[files.Location],
    *,
    analysis: Analysis | None = None,
    sophon: files.Location | None = None,
    sophon_ak4: files.Location | None = None,
    dataset: str | None = None,
    lazy: bool = False,
) -> ak.Array:
    """Paths, URLs or globs of any supported format, as tagged events with vector behaviour.

    ROOT files are selected and tagged here and now, with the cuts and models of `analysis`, or
    the paper's; `sophon` and `sophon_ak4` replace the models. Tagged Parquet files must have been
    made with whichever of those you give. `dataset` names the sample, or `sample/slice`, as
    which a processor normalises the events. `lazy` gives a dask-awkward array of Parquet files.
    """
    urls = expand_given(inputs)
    recipe = TagRecipe.of(analysis, sophon, sophon_ak4)
    if lazy and find_spec("dask_awkward") is None:
        raise ConfigError("lazy events need vcb-coffea's `dask-awkward` extra")
    if lazy and not all(map(is_tagged, urls)):
        raise InputError("only tagged Parquet files open lazily; make them with `vcb tag`")

    tagged = {url: _tag(url, recipe) for url in urls if not is_tagged(url)}
    headers = {url: Header.of(tagged[url]) if url in tagged else read_header(url) for url in urls}
    if analysis or sophon or sophon_ak4:
        for url, header in headers.items():
            recipe.check(header, url)
    _check_alike(headers)
    if lazy:
        return _open_lazily(headers, dataset)
    return as_dataset(
        join([tagged.get(url) or _read(url) for url in urls]).without_margins(), dataset
    )


def jet_constituents(file: files.Location, entry: int, *, large_r: bool = False) -> ak.Array:
    """Every jet of one Delphes event, with the `constituents` that a tagger would be given.

    Each constituent has its four-vector in GeV and the tagger's 17 input `features`.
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
