"""The central jets of some Delphes files, as the taggers take them."""

import click
import numpy as np

from vcb_coffea.sources import delphes
from vcb_coffea.tagging.cards import Kind
from vcb_coffea.tagging.inputs import Particles

_CHOSEN = {"small_r": (delphes.SMALL_R, 25), "large_r": (delphes.LARGE_R, 200)}
"""The collection, and the least pT."""


def read_jets(urls: list[str], kind: Kind, most: int) -> tuple[Particles, np.ndarray]:
    """The inputs of the first jets, and the small-R ones' flavours by partons."""
    (collection, min_pt), parts, flavours = _CHOSEN[kind], [], []
    leaf = {"flavour": "Flavor"} if kind == "small_r" else {}
    for leaves in (leaves for url in urls for leaves in delphes.open_blocks(url)):
        jets = delphes.read_objects(leaves, collection, **leaf)
        jets = jets[(jets.pt >= min_pt) & (abs(jets.eta) < 2.5)]
        parts += delphes.jet_particles(leaves, jets)
        flavours.append(jets.more.get("flavour", np.zeros(len(jets))))
        if sum(map(len, parts)) >= most:
            break
    if not sum(map(len, parts)):
        raise click.ClickException(f"these files have no {collection} above {min_pt} GeV")
    return Particles.concatenate(parts).take(slice(most)), np.concatenate(flavours)[:most]
