"""The taggers' responses, trained on the tuning events that pass any channel's preselection."""

import io
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import awkward as ak
import numpy as np
from threadpoolctl import threadpool_limits

from vcb_coffea import files
from vcb_coffea.channels.setup import Responses, Setup
from vcb_coffea.channels.tags import TAGS
from vcb_coffea.channels.weighting.features import candidate_examples, jet_examples
from vcb_coffea.channels.weighting.response import Examples, Response, train_response
from vcb_coffea.events.identity import split_of
from vcb_coffea.events.selection import select_objects
from vcb_coffea.histograms.layout import SPLITS, Array
from vcb_coffea.pipeline.cache.histogram_key import channel_settings
from vcb_coffea.pipeline.cache.keys import array_digest, code_digest, digest
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.execution.subsample import subsample
from vcb_coffea.pipeline.inputs.samples import Samples
from vcb_coffea.pipeline.processors import ProcessorCode
from vcb_coffea.pipeline.stages.training_versions import TRAINING_VERSIONS

_STAGE, _FILE, _TITLE = "responses", "stages/responses.npz", "Tag responses"
_TUNING_EVENTS = 250_000

Task = tuple[Examples, int, str]
"""A response's examples, its number of outcomes and its name."""


def _tuning_events(setup: Setup, codes: Mapping[str, ProcessorCode], events: ak.Array) -> ak.Array:
    """With their jets within the margins, as a shift can carry those in."""
    events = events[split_of(events, setup.analysis.tuning_fraction) == SPLITS.index("tune")]
    passes: Any = False
    for name, code in codes.items():
        processor = code.make(setup, name)
        if processor.has_events_in(events):
            prepared = processor.prepared(events)
            with code.blamed():
                steps = processor.passing(select_objects(prepared, setup.analysis.selection))
            passes |= steps[-1][1]
    return prepared[passes]


def _train(examples: Examples, outcomes: int, name: str) -> dict[str, Array]:
    with threadpool_limits(1):
        return train_response(examples, outcomes, seed=1).arrays(name) if len(examples.kind) else {}


def _tasks(events: ak.Array, d_bc: list[tuple[float, ...]]) -> list[Task]:
    candidates = ak.drop_none(events.w_candidate, axis=0)
    tasks = [(jet_examples(events), len(TAGS), "jets")]
    for number, edges in enumerate(d_bc):
        tasks.append((candidate_examples(candidates, edges), len(edges) - 1, f"d_bc_{number}"))
    return tasks


def _training_key(tasks: list[Task]) -> str:
    each = [(array_digest(vars(examples).values()), *rest) for examples, *rest in tasks]
    return digest(each, TRAINING_VERSIONS["response"])


def _train_all(tasks: list[Task], context: RunContext) -> bytes:
    arrays: dict[str, Array] = {}
    with context.display.bar(_TITLE, len(tasks)) as advance:
        for future in [context.cluster.submit(_train, *task) for task in tasks]:
            arrays |= future.result()
            advance(1)
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def find_responses(
    setup: Setup,
    codes: Mapping[str, ProcessorCode],
    samples: Samples,
    context: RunContext,
    tuning_events: int = _TUNING_EVENTS,
) -> Responses:
    processors = [code.make(setup, name) for name, code in codes.items()]
    regions = [region for one in processors for region in one.regions().values() if region.weighted]
    if not regions or not setup.analysis.fit.weighting.enabled:
        return Responses()
    d_bc = sorted({edges for region in regions if (edges := region.edges_of("d_bc"))})
    datasets = samples.named("background", "signal", "search")
    fraction = setup.analysis.tuning_fraction

    @cache
    def tasks() -> list[Task]:
        topologies = sorted({one.topology for one in processors})
        choose, most = partial(_tuning_events, setup, codes), round(tuning_events / fraction)
        title = "Events for the responses"
        return _tasks(subsample(title, choose, topologies, samples, datasets, most, context), d_bc)

    # Gathering the examples is cheap, and is done again whenever they may have changed.
    examples_key = digest(
        (samples.key(datasets), setup.thresholds, fraction, d_bc),
        ({name: code.key for name, code in codes.items()}, channel_settings(setup.analysis)),
        (TRAINING_VERSIONS["response"], code_digest(__name__)),
    )
    key = context.folder.remembered(
        f"{_STAGE}.examples", examples_key, lambda: _training_key(tasks())
    )
    if context.folder.finished(_STAGE, key) is not None:
        context.display.up_to_date(_TITLE)
    else:
        files.write_bytes(context.folder / _FILE, _train_all(tasks(), context))
        context.folder.finish(_STAGE, key, [_FILE])

    stored = np.load(io.BytesIO(files.read_bytes(context.folder / _FILE)), allow_pickle=False)

    def response(name: str) -> Response | None:
        return Response.from_arrays(stored, name) if f"{name}_basis" in stored else None

    by_edges = {edges: response(f"d_bc_{number}") for number, edges in enumerate(d_bc)}
    return Responses(response("jets"), {edges: one for edges, one in by_edges.items() if one})
