"""What a Delphes file holds, and whether its detector card suits the taggers."""

from dataclasses import dataclass

from vcb_coffea.sources.delphes.branches import (
    CANDIDATES,
    REQUIRED,
    SUITABLE_CARDS,
    missing_branches,
)
from vcb_coffea.sources.delphes.leaves import Leaves
from vcb_coffea.sources.delphes.tree import TreeLeaves, leaves_of, open_tree

SAMPLED_EVENTS = 200
# An event has up to about 200 candidates of its own. Each pile-up vertex adds about 18, or
# fewer than one after PUPPI.
_OWN_CANDIDATES = 300
_CANDIDATES_PER_VERTEX = 5


@dataclass(frozen=True)
class DelphesSummary:
    n_events: int
    collections: tuple[str, ...]
    mean_counts: dict[str, float]
    """Members an event of the collections that the analysis reads, over the first 200 events."""
    missing: tuple[str, ...]
    """Branches without which the file cannot be tagged."""
    problems: tuple[str, ...]
    """Every reason why the card does not suit the taggers, missing branches included."""


def describe(url: str) -> DelphesSummary:
    with open_tree(url) as tree:
        leaves = TreeLeaves(url, leaves_of(tree), 0, min(tree.num_entries, SAMPLED_EVENTS))
        missing = missing_branches(leaves.names)
        problems = [f"It lacks the branches {', '.join(missing)}. {SUITABLE_CARDS}"] * bool(missing)
        problems += detector_problems(leaves)
        return DelphesSummary(
            n_events=tree.num_entries,
            collections=tuple(dict.fromkeys(name.partition(".")[0] for name in leaves.names)),
            mean_counts=mean_counts(leaves),
            missing=tuple(missing),
            problems=tuple(problems),
        )


def mean_counts(leaves: Leaves) -> dict[str, float]:
    counted = ("Muon", "Electron", "JetPUPPI", "JetPUPPIAK8", CANDIDATES, "Particle", "Vertex")
    names = {collection: f"{collection}.{REQUIRED[collection][0]}" for collection in counted}
    return {
        collection: float(leaves.read(name).counts.mean())
        for collection, name in names.items()
        if name in leaves.names and len(leaves)
    }


def detector_problems(leaves: Leaves) -> list[str]:
    return _unsmeared_tracks(leaves) + _unsubtracted_pile_up(mean_counts(leaves))


def _unsmeared_tracks(leaves: Leaves) -> list[str]:
    names = f"{CANDIDATES}.Charge", f"{CANDIDATES}.ErrorD0"
    if not all(name in leaves.names for name in names):
        return []
    charge, error = (leaves.read(name).flat() for name in names)
    if not charge.any() or error[charge != 0].any():
        return []
    return ["Its impact parameters are not smeared: the card needs TrackSmearing."]


def _unsubtracted_pile_up(counts: dict[str, float]) -> list[str]:
    candidates, vertices = counts.get(CANDIDATES, 0), counts.get("Vertex", 0)
    if vertices < 2 or candidates <= _OWN_CANDIDATES + _CANDIDATES_PER_VERTEX * vertices:
        return []
    return [
        f"It has {vertices:.0f} vertices and {candidates:.0f} candidates an event, so pile-up "
        "is not removed: PUPPI is off or does not work in that Delphes build."
    ]
