"""What an input file holds, in words."""

from vcb_coffea import files
from vcb_coffea.events.store import Header, read_header
from vcb_coffea.events.totals import STEPS
from vcb_coffea.pipeline.inputs import is_tagged
from vcb_coffea.pipeline.recipe import TagRecipe
from vcb_coffea.sources.base import Chunk
from vcb_coffea.sources.delphes import describe
from vcb_coffea.sources.detect import probe, tag_chunk
from vcb_coffea.tagging.inference import Backend

_FORMATS = {"ntuples": "the paper's ntuples", "nanoaod": "CMS NanoAOD"}


def _tagged(header: Header) -> dict[str, str]:
    models = header.origin.recipe.models.values()
    return {
        "Format": f"tagged events, from {header.origin.source}",
        "Events": f"{header.rows:,} kept of {header.totals.n_events:,}",
        "Sum of weights": f"{header.totals.sum_weights:.8g}",
        "Cutflow": ", ".join(f"{step} {header.totals.events_at(step):,}" for step in STEPS),
        "Channels": ", ".join(header.channels),
        "Scores": header.stored_scores
        or ", ".join(f"{model.name} ({model.sha256[:8]})" for model in models),
    }


def _delphes(url: str) -> dict[str, str]:
    summary = describe(url)
    verdict = f"no. {' '.join(summary.problems)}" if summary.problems else "yes"
    return {
        "Format": "Delphes",
        "Events": f"{summary.n_events:,}",
        "Collections": ", ".join(summary.collections),
        "In a mean event": ", ".join(f"{n:.1f} {name}" for name, n in summary.mean_counts.items()),
        "Suits the taggers": verdict,
    }


def describe_file(location: files.Location) -> dict[str, str]:
    url = files.absolute(location)
    if is_tagged(url):
        return _tagged(read_header(url))
    file = probe(url)
    if file.kind == "delphes":
        return _delphes(url)
    recipe, chunk = TagRecipe(), Chunk(url, 0, min(file.entries, 1), file.file_id)
    first = tag_chunk(recipe.job(file.kind, Backend()), file.kind, chunk, recipe.written(file.kind))
    return {
        "Format": _FORMATS[file.kind],
        "Events": f"{file.entries:,}",
        "Channels": ", ".join(first.channels),
        "Scores": f"{first.stored_scores}, stored in the file; no tagger is run",
    }
