"""From files and taggers to an evaluation's tables and figures."""

import io
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from rich.console import Console
from rich.progress import track

from vcb_coffea import files
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.evaluation import scored
from vcb_coffea.evaluation.large_r import large_r_tables
from vcb_coffea.evaluation.plots import figures
from vcb_coffea.evaluation.results import Evaluation
from vcb_coffea.evaluation.scored import Columns, Scored, joined
from vcb_coffea.evaluation.small_r import small_r_tables
from vcb_coffea.evaluation.stored import stored_jets
from vcb_coffea.events.origin import Recipe
from vcb_coffea.results.table import Table
from vcb_coffea.sources import delphes
from vcb_coffea.sources.detect import RootFile, probe
from vcb_coffea.tagging.cards import Kind, Model, resolve_model
from vcb_coffea.tagging.provenance import trained_on_events
from vcb_coffea.training.readers import identify, sources_of

FORMAT_VERSION = 1
MAX_SMEARING = 10.0
Taggers = files.Location | Sequence[files.Location] | None


def evaluate(
    locations: Sequence[files.Location],
    *,
    sophon: Taggers = None,
    sophon_ak4: Taggers = None,
    smearing: float = 0.0,
    console: Console | None = None,
) -> list[Evaluation]:
    """The named taggers on Delphes files (with none named, the published two), or NanoAOD's scores.

    Several taggers of one kind may be named in a list. All are scored on the same jets.
    `smearing` shifts impact parameters at random by that many times their errors.
    """
    if not 0 <= smearing <= MAX_SMEARING:
        raise ConfigError(f"the smearing must be between 0 and {MAX_SMEARING:g}")
    sources = identify(locations)
    sources_of(sources)  # refuses events that are given twice
    probed = [probe(url) for url in sources.values()]
    kinds = {file.kind for file in probed}
    if kinds not in ({"delphes"}, {"nanoaod"}):
        found = " and ".join(sorted(kinds))
        raise InputError(f"evaluation takes either Delphes files or NanoAOD files, not {found}")
    named: dict[Kind, Taggers] = {"small_r": sophon_ak4, "large_r": sophon}
    specs = [(kind, spec) for kind, taggers in named.items() for spec in _listed(taggers)]
    filled = [file for file in probed if file.entries]
    if not filled:
        raise InputError("the files have no events")
    progress = track(filled, "Scoring jets", console=console or Console(quiet=True))

    if kinds == {"nanoaod"}:
        if specs or smearing:
            raise ConfigError("NanoAOD has no constituents to tag or smear, only stored scores")
        results = _of_stored(progress)
    else:
        models = _labelled(specs or [(kind, "published") for kind in named], probed)
        results = _of_models(models, ((file.url, file.file_id) for file in progress), smearing)
    if not any(result.tables for result in results):
        raise InputError(
            "the files lack the signal or the background jets of every table: small-R taggers "
            "need b and other jets; large-R ones, resonances with QCD, or W → bc with ttbar"
        )
    return results


def _listed(taggers: Taggers) -> list[files.Location]:
    if isinstance(taggers, str | os.PathLike):
        return [taggers]
    return list(dict.fromkeys(taggers or ()))


def _labelled(
    specs: Sequence[tuple[Kind, files.Location]], sources: Sequence[RootFile]
) -> list[tuple[str, Model]]:
    """Each model under its name, or as the user gave it where its name is not its own."""
    models = [_held_out(spec, kind, sources) for kind, spec in specs]
    uses = Counter((model.card.kind, model.card.name) for model in models)
    return [
        (model.card.name if uses[kind, model.card.name] == 1 else os.fspath(spec), model)
        for (kind, spec), model in zip(specs, models, strict=True)
    ]


def _held_out(spec: files.Location, kind: Kind, sources: Sequence[RootFile]) -> Model:
    """The model, unless it was trained on one of the files."""
    model = resolve_model(spec, kind)
    if kind == "small_r":
        model.card.require("prob_b", "prob_c", "prob_l")
    for file in sources:
        if trained_on_events(spec, kind, file.origin(Recipe(selection=Selection()))):
            raise InputError(
                f"{file.url}: model {model.card.name} was trained on this file's events, "
                "so it would look better than it is; evaluate on other events"
            )
    return model


def _of_models(
    models: Sequence[tuple[str, Model]], sources: Iterable[tuple[str, int]], smearing: float
) -> list[Evaluation]:
    jets: dict[int, list[Columns]] = defaultdict(list)
    candidates: dict[int, list[Columns]] = defaultdict(list)
    for url, file_id in sources:
        for leaves in delphes.open_blocks(url):
            for index, (_, model) in enumerate(models):
                # Every model meets the same smearing, so that their differences are their own.
                rng = np.random.default_rng([file_id, leaves.first_entry])
                jets[index].append(scored.score_jets(leaves, model, smearing, rng))
                has_leptons = {"Muon.PT", "Electron.PT"} <= set(leaves.names)
                if (
                    model.card.kind == "large_r"
                    and "d_bc" in model.card.discriminants
                    and has_leptons
                ):
                    candidates[index].append(scored.score_candidates(leaves, model, smearing, rng))
    smeared = f", impact parameters smeared by {smearing:g} σ" if smearing else ""
    return [
        _tabulate(model.card.kind, name + smeared, model.sha256, jets[index], candidates[index])
        for index, (name, model) in enumerate(models)
    ]


def _of_stored(sources: Iterable[RootFile]) -> list[Evaluation]:
    jets: dict[tuple[str, str], list[Columns]] = defaultdict(list)
    for file in sources:
        for kind, tagger, columns in stored_jets(file):
            jets[kind, f"{tagger}, as stored in NanoAOD"].append(columns)
    return [_tabulate(kind, name, None, parts, []) for (kind, name), parts in jets.items()]


def _tabulate(
    kind: str, name: str, sha256: str | None, parts: list[Columns], candidates: list[Columns]
) -> Evaluation:
    if kind == "small_r":
        jets = Scored("flavour", joined(parts))
        tables = small_r_tables(jets)
    else:
        jets = Scored("prongs", joined(parts))
        tables = large_r_tables(jets, joined(candidates) if candidates else None)
    filled = {table.name: table for table in tables if table.rows}
    unfilled = [table.title for table in tables if not table.rows]
    return Evaluation(kind, name, sha256, len(jets), filled, unfilled)


def write_evaluations(evaluations: Sequence[Evaluation], out: files.Location) -> None:
    """`evaluation.json`, and a folder of tables and figures for each kind of tagger."""
    folder = files.absolute(out)
    written = []
    by_kind: dict[str, list[Evaluation]] = defaultdict(list)
    for evaluation in evaluations:
        by_kind[evaluation.kind].append(evaluation)
    for kind, compared in by_kind.items():
        for name in dict.fromkeys(name for evaluation in compared for name in evaluation.tables):
            written.append(f"{kind}/{name}.csv")
            files.write_text(f"{folder}/{written[-1]}", _stacked(name, compared).to_csv())
        for name, figure in figures(*compared):
            for suffix in ("png", "pdf"):
                stream = io.BytesIO()
                figure.savefig(stream, format=suffix, dpi=110)
                written.append(f"{kind}/{name}.{suffix}")
                files.write_bytes(f"{folder}/{written[-1]}", stream.getvalue())
    summary = f"{folder}/evaluation.json"
    _remove_stale(folder, summary, written)
    content = {
        "format_version": FORMAT_VERSION,
        "files": written,
        "taggers": [evaluation.to_json() for evaluation in evaluations],
        **{kind: compared[0].to_json() for kind, compared in by_kind.items() if len(compared) == 1},
    }
    files.write_text(summary, json.dumps(content, allow_nan=False, indent=1) + "\n")


def _stacked(name: str, compared: Sequence[Evaluation]) -> Table:
    """One table for all taggers of a kind. With several, its first column names the model."""
    tables = [(each.name, each.tables[name]) for each in compared if name in each.tables]
    _, first = tables[0]
    if len(compared) == 1:
        return first
    rows = [(model, *row) for model, table in tables for row in table.rows]
    return replace(first, columns=("model", *first.columns), rows=rows)


def _remove_stale(folder: str, summary: str, written: list[str]) -> None:
    """An earlier evaluation's figures would pass for this one's."""
    if not files.exists(summary):
        return
    listed = files.read_bytes(summary).decode(errors="replace")
    fs, root = files.filesystem(folder)
    for kind in ("small_r", "large_r"):
        for path in fs.find(f"{root}/{kind}", maxdepth=1):
            name = f"{kind}/{path.rpartition('/')[2]}"
            if name not in written and json.dumps(name) in listed:
                fs.rm_file(path)
