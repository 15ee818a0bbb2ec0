"""Select first, then infer only the jets of kept events, once for both channels."""

import awkward as ak

from vcb_coffea.errors import InputError, ModelError
from vcb_coffea.events.building.assemble import assemble
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.schema import JET_SCORES, Columns
from vcb_coffea.events.simulated import JobRecord
from vcb_coffea.events.tagged import TaggedChunk, join
from vcb_coffea.sources import base
from vcb_coffea.sources.base import Chunk, TagJob
from vcb_coffea.sources.delphes.branches import LARGE_R, require_branches
from vcb_coffea.sources.delphes.leaves import Leaves
from vcb_coffea.sources.delphes.nano import NanoLeaves
from vcb_coffea.sources.delphes.particles import jet_particles
from vcb_coffea.sources.delphes.raw import large_r_threshold, read_events
from vcb_coffea.sources.delphes.tree import TreeLeaves, blocks_of
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.overlap import map_blocks, predict_together

_ENTRIES_FOR_A_THRESHOLD = 50_000


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    """Memory does not grow with the chunk, apart from the tagged events themselves."""
    recorded = {record.sample.large_r_min_pt for record in chunk.simulation}
    threshold = recorded.pop() if len(recorded) == 1 else None
    overlapping = job.backend.triton is not None
    with blocks_of(chunk.url, chunk.start, chunk.stop, overlapping) as blocks:
        threshold = threshold or _large_r_threshold(blocks[0])

        def tag_block(leaves: Leaves) -> TaggedChunk:
            return _tag(leaves, chunk.file_id, job, chunk.simulation, threshold)

        return join(map_blocks(tag_block, blocks, job.backend))


def _large_r_threshold(leaves: TreeLeaves) -> float:
    """From the start of the file, so that every chunk finds the same."""
    require_branches(leaves.names, leaves.url)
    if f"{LARGE_R}.PT" not in leaves.names:
        return 0.0
    return large_r_threshold(leaves.head(_ENTRIES_FOR_A_THRESHOLD).read(f"{LARGE_R}.PT").flat())


def tag_events(
    events: ak.Array, job: TagJob, simulation: tuple[JobRecord, ...] = ()
) -> TaggedChunk:
    """The same from the NanoEvents (DelphesSchema, virtual mode) that coffea's Runner passes.

    An event's identity comes from the metadata `fileuuid`, `entrystart` and `entrystop`.
    `simulation` has the file's records, which name its weights.
    """
    metadata = events.metadata
    if not all(key in metadata for key in ("fileuuid", "entrystart", "entrystop")):
        raise InputError("events need the metadata fileuuid, entrystart and entrystop")
    if len(events) != metadata["entrystop"] - metadata["entrystart"]:
        raise InputError("tag events before any cut, or their sum of weights is lost")
    leaves = NanoLeaves(events, metadata.get("filename", "events"), metadata["entrystart"])
    return _tag(leaves, base.file_id(metadata["fileuuid"]), job, simulation)


def _taggers(job: TagJob) -> tuple[Model, Model]:
    small_r, large_r = job.sophon_ak4, job.sophon
    if not (
        small_r and large_r and (small_r.card.kind, large_r.card.kind) == ("small_r", "large_r")
    ):
        raise ModelError("Delphes files need a small_r model as sophon_ak4 and a large_r as sophon")
    small_r.card.require(*JET_SCORES)
    large_r.card.require("d_bc")
    return small_r, large_r


def _tag(
    leaves: Leaves,
    file_id: int,
    job: TagJob,
    simulation: tuple[JobRecord, ...] = (),
    large_r_min_pt: float | None = None,
) -> TaggedChunk:
    small_r, large_r = _taggers(job)
    require_branches(leaves.names, leaves.url)

    def infer(jets: Objects, large_jets: Objects) -> Columns:
        longest = max(model.card.inputs.max_particles for model in (small_r, large_r))
        jet_inputs, large_inputs = jet_particles(leaves, jets, large_jets, max_particles=longest)
        jet_scores, large_scores = predict_together(
            job.backend, (small_r, jet_inputs), (large_r, large_inputs)
        )
        return {
            **{name: small_r.card.discriminant(name, jet_scores) for name in JET_SCORES},
            "d_bc": large_r.card.discriminant("d_bc", large_scores),
        }

    raw = read_events(leaves, simulation, large_r_min_pt)
    return assemble(raw, job.selection, job.margins, infer, file_id, job.keep)
