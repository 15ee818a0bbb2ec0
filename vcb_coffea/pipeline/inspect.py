"""What an input file holds, in words. It is read by the same code as in a run."""

from vcb_coffea import files
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import InputError
from vcb_coffea.events.store import from_parquet, read_header
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import STEPS
from vcb_coffea.pipeline.inputs.files import is_tagged
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.sources.delphes import describe
from vcb_coffea.sources.detect import RootFile, probe, tag_chunk
from vcb_coffea.tagging.inference import Backend

_FORMATS = {"ntuples": "the paper's ntuples", "nanoaod": "CMS NanoAOD"}
_FIRST_ENTRIES = 200


def _contents(chunk: TaggedChunk) -> dict[str, str]:
    contents, found = chunk.contents, {"Channels": ", ".join(chunk.channels)}
    found["Weights"] = ", ".join(contents.variations) or "only the nominal one"
    if contents.lacks:
        found["Lacks"] = ", ".join(contents.lacks)
    if chunk.origin and chunk.origin.recipe.keep:
        found["Kept branches"] = ", ".join(chunk.origin.recipe.keep)
    for job in chunk.origin.simulation[:1] if chunk.origin else ():
        made = job.sample
        found["Simulated"] = (
            f"{made.process} at {made.energy:g} TeV, pile-up {made.pile_up:g}, "
            f"pT {made.pt_min:g} to {made.pt_max or 'inf'}, W → {made.w_decay}, "
            f"lepton filter {made.lepton_pt:g} GeV, enriched for {made.enrich or 'nothing'}"
        )
    return found


def _tagged(chunk: TaggedChunk) -> dict[str, str]:
    assert chunk.origin is not None
    totals, models = chunk.totals, chunk.origin.recipe.models.values()
    return {
        "Format": f"tagged events, from {chunk.origin.source}",
        "Events": f"{len(chunk.events):,} kept of {totals.n_events:,}",
        "Sum of weights": f"{totals.sum_weights:.8g}",
        "Cutflow": ", ".join(f"{step} {totals.events_at(step):,}" for step in STEPS),
        "Margins": ", ".join(f"{name} {value:g}" for name, value in chunk.contents.margins),
        "Scores": chunk.stored_scores or ", ".join(f"{m.name} ({m.sha256[:8]})" for m in models),
        **_contents(chunk),
    }


def _first_events(file: RootFile, analysis: Analysis | None) -> TaggedChunk:
    recipe = TagRecipe.of(analysis, "compact", "compact")
    chunk = next(file.chunks(0, min(file.entries, _FIRST_ENTRIES)))
    return tag_chunk(recipe.job(file.kind, Backend()), file.kind, chunk, recipe.written(file.kind))


def _delphes(file: RootFile, analysis: Analysis | None) -> dict[str, str]:
    summary, more = describe(file.url), {}
    problems = list(summary.problems)
    try:
        more = {} if summary.missing else _contents(_first_events(file, analysis))
    except InputError as error:
        problems.append(str(error))
    return {
        "Format": "Delphes",
        "Events": f"{summary.n_events:,}",
        "Collections": ", ".join(summary.collections),
        "In a mean event": ", ".join(f"{n:.1f} {name}" for name, n in summary.mean_counts.items()),
        **more,
        "Suits the taggers": f"no. {' '.join(problems)}" if problems else "yes",
    }


def describe_file(location: files.Location, analysis: Analysis | None = None) -> dict[str, str]:
    url = files.absolute(location)
    if is_tagged(url):
        header = read_header(url)
        if analysis:
            TagRecipe.of(analysis).check(header, url)
        return _tagged(from_parquet(files.read_bytes(url), url))
    file = probe(url)
    if file.needs_taggers:
        return _delphes(file, analysis)
    first = _first_events(file, analysis)
    return {
        "Format": _FORMATS[file.kind],
        "Events": f"{file.entries:,}",
        "Scores": f"{first.stored_scores}, stored in the file; no tagger is run",
        **_contents(first),
    }
