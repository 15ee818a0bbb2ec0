"""Select first, then infer only the jets of kept events, once for both channels."""

from typing import Any

import awkward as ak
from numpy.typing import NDArray

from vcb_coffea.errors import InputError, ModelError
from vcb_coffea.events.schema import JET_SCORES, Columns
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import Totals
from vcb_coffea.sources import base
from vcb_coffea.sources.base import Chunk, TagJob
from vcb_coffea.sources.delphes.assemble import assemble
from vcb_coffea.sources.delphes.branches import require_branches
from vcb_coffea.sources.delphes.leaves import Leaves
from vcb_coffea.sources.delphes.nano import NanoLeaves
from vcb_coffea.sources.delphes.objects import Objects
from vcb_coffea.sources.delphes.particles import jet_particles
from vcb_coffea.sources.delphes.select import select
from vcb_coffea.sources.delphes.tree import open_blocks
from vcb_coffea.sources.delphes.truth import find_truth
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inference import predict


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    """Memory does not grow with the chunk, apart from the tagged events themselves."""
    blocks = open_blocks(chunk.url, chunk.start, chunk.stop)
    parts = [_tag(leaves, chunk.file_id, job) for leaves in blocks]
    if len(parts) == 1:
        return parts[0]
    events = ak.concatenate([part.events for part in parts])
    return TaggedChunk(events, sum((part.totals for part in parts), Totals()))


def tag_events(events: ak.Array, job: TagJob) -> TaggedChunk:
    """The same from the NanoEvents (DelphesSchema, virtual mode) that coffea's Runner passes.

    An event's identity comes from the metadata `fileuuid`, `entrystart` and `entrystop`.
    """
    metadata = events.metadata
    if not all(key in metadata for key in ("fileuuid", "entrystart", "entrystop")):
        raise InputError("events need the metadata fileuuid, entrystart and entrystop")
    if len(events) != metadata["entrystop"] - metadata["entrystart"]:
        raise InputError("tag events before any cut, or their sum of weights is lost")
    leaves = NanoLeaves(events, metadata.get("filename", "events"), metadata["entrystart"])
    return _tag(leaves, base.file_id(metadata["fileuuid"]), job)


def _taggers(job: TagJob) -> tuple[Model, Model]:
    small_r, large_r = job.sophon_ak4, job.sophon
    if not (
        small_r and large_r and (small_r.card.kind, large_r.card.kind) == ("small_r", "large_r")
    ):
        raise ModelError("Delphes files need a small_r model as sophon_ak4 and a large_r as sophon")
    small_r.card.require(*JET_SCORES)
    large_r.card.require("d_bc")
    return small_r, large_r


def _single(leaves: Leaves, name: str) -> NDArray[Any]:
    lists = leaves.read(name)
    if (lists.counts != 1).any():
        raise InputError(f"{leaves.url}: {name} does not have one value for each event")
    return lists.flat()


def _tag(leaves: Leaves, file_id: int, job: TagJob) -> TaggedChunk:
    small_r, large_r = _taggers(job)
    if len(leaves):
        require_branches(leaves.names, leaves.url)
    selected = select(leaves, job.selection)
    truth = find_truth(leaves, selected.w_candidates, job.selection.w_candidate.truth_match_dr)

    def infer(jets: Objects, candidates: Objects) -> Columns:
        longest = max(model.card.inputs.max_particles for model in (small_r, large_r))
        jet_inputs, candidate_inputs = jet_particles(
            leaves, jets, candidates, max_particles=longest
        )
        jet_scores = predict(small_r, jet_inputs, job.backend)
        candidate_scores = predict(large_r, candidate_inputs, job.backend)
        return {
            **{name: small_r.card.discriminant(name, jet_scores) for name in JET_SCORES},
            "d_bc": large_r.card.discriminant("d_bc", candidate_scores),
        }

    weight = _single(leaves, "Event.Weight")
    met = {
        "pt": _single(leaves, "PuppiMissingET.MET"),
        "phi": _single(leaves, "PuppiMissingET.Phi"),
    }
    return assemble(leaves, selected, truth, infer, file_id=file_id, weight=weight, met=met)
