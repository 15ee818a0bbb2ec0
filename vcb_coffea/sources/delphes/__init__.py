"""Delphes files: select events, trace their truth, and tag the jets that the analysis uses."""

from vcb_coffea.sources.delphes.branches import LARGE_R, SMALL_R, TREE, recognises
from vcb_coffea.sources.delphes.deferred import read_tree
from vcb_coffea.sources.delphes.leaves import Leaves
from vcb_coffea.sources.delphes.nano import NanoLeaves
from vcb_coffea.sources.delphes.particles import jet_particles
from vcb_coffea.sources.delphes.raw import read_events, read_large_jets, read_objects
from vcb_coffea.sources.delphes.summary import DelphesSummary, describe
from vcb_coffea.sources.delphes.tag import tag_chunk, tag_events
from vcb_coffea.sources.delphes.tree import TreeLeaves, open_blocks

__all__ = [
    "LARGE_R",
    "SMALL_R",
    "TREE",
    "DelphesSummary",
    "Leaves",
    "NanoLeaves",
    "TreeLeaves",
    "describe",
    "jet_particles",
    "open_blocks",
    "read_events",
    "read_large_jets",
    "read_objects",
    "read_tree",
    "recognises",
    "tag_chunk",
    "tag_events",
]
