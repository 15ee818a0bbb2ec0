"""What ships of the production: python reference/bundle.py OUT [signal]

OUT is the output folder of reference/analysis.yml. This rewrites reference/histograms.zip and
demo/tagged. With `signal`, it rewrites examples/charged_higgs/signal instead, which needs the
samples of that example's make.sh.
"""

import io
import posixpath
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
from influence import cell_influences, event_influences
from scipy.optimize import brentq

import vcb_coffea as vcb
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.selection import select_objects
from vcb_coffea.events.store import from_parquet, to_parquet
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.run import Prepared

ROOT = Path(__file__).resolve().parents[1]
OPTIONS = vcb.RunOptions(workers=0)
# Events to keep of each slice.
DEMO = {
    "ttbar/resolved": 26_000,
    "ttbar/boosted": 6000,
    "ttbar_cb/resolved": 4000,
    "ttbar_cb/boosted": 3000,
    "tw/resolved": 2000,
    "tw/boosted": 500,
}
OTHER_SLICES, SEARCH = 300, {"resolved": 1300, "boosted": 650}


def whole_slice(files: list[TaggedFile], dataset: str) -> TaggedChunk:
    """With its files named as in the folder of samples, wherever that was."""
    locations = (one.location for one in files)
    chunk = join([from_parquet(Path(name).read_bytes(), name) for name in locations])
    spans = tuple(
        span.model_copy(update={"file": f"{dataset}/{posixpath.basename(span.file)}"})
        for span in chunk.origin.entries
    )
    return replace(chunk, origin=chunk.origin.model_copy(update={"entries": spans}))


def chances(importance: np.ndarray, kept: float) -> np.ndarray:
    """In proportion to the importance where they are below 1, and adding up to `kept`."""
    if kept >= len(importance):
        return np.ones(len(importance))
    relative = importance / importance.mean()
    factor = brentq(lambda f: np.minimum(f * relative, 1).sum() - kept, 0, 1 / relative.min())
    return np.minimum(factor * relative, 1)


def thinned(chunk: TaggedChunk, topology: str, kept: int, influence: np.ndarray) -> TaggedChunk:
    """Each event is kept by chance, and weighted by the inverse.

    A part of that chance follows its weight alone, so that every region keeps some events.
    """
    selection, weight = chunk.contents.selection, np.abs(flat(chunk.events.weight))
    passes = TOPOLOGIES[topology].passes(select_objects(chunk.events, selection), selection)
    # Events within the margins matter only to the shifts, and the other channel's not at all.
    general = weight * np.where(passes, 1, 0.3)
    chance = chances(general / general.sum() + influence / (influence.sum() or 1), kept)
    chosen = np.random.default_rng(1).random(len(chance)) < chance
    events = ak.with_field(chunk.events, flat(chunk.events.weight) / chance, "weight")
    events = ak.to_packed(events[chosen])
    selected = select_objects(events, selection)
    totals = chunk.totals.with_selected(selected, selection, chunk.channels)
    return replace(chunk, events=events, totals=totals)


def write(folder: Path, chunks: dict[str, TaggedChunk]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for dataset, chunk in chunks.items():
        (folder / f"{dataset.replace('/', '-')}.parquet").write_bytes(to_parquet(chunk))


def bundle_demo(prepared: Prepared, histograms: vcb.AnalysisHistograms) -> None:
    of_cells, chunks = cell_influences(prepared.setup.analysis, histograms), {}
    for dataset in prepared.samples.simulated:
        chunk, by_id = whole_slice(prepared.samples.files[dataset], dataset), {}
        for events, influence in event_influences(prepared, of_cells, dataset):
            by_id.update(zip(flat(events.id).tolist(), np.abs(influence), strict=True))
        influence = np.array([by_id.get(one, 0.0) for one in flat(chunk.events.id).tolist()])
        (topology,) = prepared.samples.datasets[dataset].scale
        chunks[dataset] = thinned(chunk, topology, DEMO.get(dataset, OTHER_SLICES), influence)
    write(ROOT / "demo/tagged", chunks)


def bundle_signal(out: Path) -> None:
    search, chunks = vcb.Analysis.load(ROOT / "examples/charged_higgs/full.yml"), {}
    for name, sample in search.samples.items():
        for topology, part in sample.slices.items() if name.startswith("hplus_") else ():
            dataset, models = f"{name}/{topology}", search.models.model_dump()
            tagged = vcb.tag_files(part.files, out / "signal" / dataset, **models, options=OPTIONS)
            chunk = whole_slice([one for own in tagged.files.values() for one in own], dataset)
            nothing = np.zeros(len(chunk.events))
            chunks[dataset] = thinned(chunk, topology, SEARCH[topology], nothing)
    write(ROOT / "examples/charged_higgs/signal", chunks)


def rounded(histogram):
    """To four digits, which makes the file a third of the size."""
    histogram = histogram.copy()
    values = np.asarray(histogram.view(flow=True)).T.reshape(-1).view(np.uint64)
    values += np.uint64(1 << 39)
    values &= ~np.uint64((1 << 40) - 1)
    return histogram


def bundle_histograms(histograms: vcb.AnalysisHistograms) -> None:
    channels = {
        name: ChannelHistograms({k: rounded(h) for k, h in one.entries.items()}, one.layout)
        for name, one in histograms.channels.items()
    }
    provenance = histograms.provenance
    files = {name: list(map(posixpath.basename, own)) for name, own in provenance["files"].items()}
    processors = {
        name: one | {"file": f"processors/{name}.py"}
        for name, one in provenance["processors"].items()
    }
    provenance = provenance | {"files": files, "processors": processors}
    stored = replace(histograms, channels=channels, provenance=provenance)
    stored.save(target := ROOT / "reference/histograms.zip")
    quick = zipfile.ZipFile(io.BytesIO(target.read_bytes()))
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as small:
        for name in quick.namelist():
            small.writestr(name, quick.read(name))


def bundle_production(out: str) -> None:
    analysis = ROOT / "reference/analysis.yml"
    histograms = vcb.fill_analysis(analysis, out, OPTIONS)
    bundle_histograms(histograms)
    bundle_demo(vcb.prepare_analysis(analysis, out, OPTIONS), histograms)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [out]:
            bundle_production(out)
        case [out, "signal"]:
            bundle_signal(Path(out))
        case _:
            sys.exit(__doc__)
