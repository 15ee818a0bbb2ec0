"""Labelled jets and their network inputs, from Delphes files and JetClass-II Parquet."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.errors import BadFileError, ConfigError, InputError
from vcb_coffea.events.building.hadrons import hadron_content, weak_hadrons
from vcb_coffea.events.building.objects import Objects, matches
from vcb_coffea.sources import base, delphes
from vcb_coffea.sources.delphes.raw import generator_record
from vcb_coffea.sources.delphes.tree import open_tree
from vcb_coffea.sources.patterns import expand_given
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.tagging.jetclass2 import PART_COLUMNS, particles_of
from vcb_coffea.tagging.provenance import EventSources
from vcb_coffea.training import labels
from vcb_coffea.training.generator import Directions, Record
from vcb_coffea.training.jets import Jets
from vcb_coffea.training.labels import Truth

_MAX_ABS_ETA = 4.9  # a jet further forward may have no constituent that the taggers take
_PARQUET_ROWS = 5000
_JET_COLUMNS = ("jet_pt", "jet_eta", "jet_energy", "jet_sdmass", "jet_label")


def is_parquet(url: str) -> bool:
    return url.casefold().endswith(".parquet")


@contextmanager
def _open_parquet(url: str) -> Iterator[Any]:
    fs, path = files.filesystem(url)
    try:
        with fs.open(path, "rb") as stream:
            yield pq.ParquetFile(stream)
    except FileNotFoundError as error:
        raise BadFileError(f"{url}: no such file") from error
    except (pa.ArrowException, OSError) as error:
        raise BadFileError(f"{url}: truncated or not a Parquet file") from error


def identify(locations: Sequence[files.Location]) -> dict[int, str]:
    """Files or patterns, by an identity that survives copying. A file given twice is an error."""
    found: dict[int, str] = {}
    for url in expand_given(locations):
        if is_parquet(url):
            with _open_parquet(url) as table:
                identity = base.file_id(table.metadata.to_dict())
        else:
            with base.open_root(url) as file:
                identity = base.file_id(file.file.uuid)
        if identity in found:
            raise ConfigError(f"{url}: the same file as {found[identity]}; give it once")
        found[identity] = url
    return found


def sources_of(identified: Mapping[int, str]) -> EventSources:
    """Where the events of some files came from. Two files of one simulation job are an error."""
    made_in: dict[tuple[str, int], str] = {}
    for url in filterfalse(is_parquet, identified.values()):
        with base.open_root(url) as file:
            jobs = EventSources.of((), base.simulation_records(file, url)).jobs
        if repeated := jobs & made_in.keys():
            raise ConfigError(f"{url}: holds events of {made_in[min(repeated)]}; give them once")
        made_in |= dict.fromkeys(jobs, url)
    return EventSources(frozenset(identified), frozenset(made_in))


def read_jets(url: str, truth: Truth) -> Iterator[tuple[Jets, Particles]]:
    """A file's labelled jets, in blocks of bounded size."""
    if is_parquet(url) != (truth == "jetclass2"):
        needed = "JetClass-II Parquet files" if truth == "jetclass2" else "Delphes ROOT files"
        raise InputError(f"{url}: a recipe with truth {truth} needs {needed}")
    if truth == "jetclass2":
        yield from _jetclass2(url)
        return
    with open_tree(url) as tree:
        if tree.num_entries == 0:
            return
    for leaves in delphes.open_blocks(url):
        jets, objects = label_delphes(leaves, read_record(leaves), truth)
        yield jets, delphes.jet_particles(leaves, objects)[0]


def _jetclass2(url: str) -> Iterator[tuple[Jets, Particles]]:
    with _open_parquet(url) as table:
        wanted = [*_JET_COLUMNS, *PART_COLUMNS.values()]
        if missing := sorted(set(wanted) - set(table.schema_arrow.names)):
            raise InputError(f"{url}: not JetClass-II, as it lacks {', '.join(missing[:4])}")
        first = 0
        for rows in table.iter_batches(_PARQUET_ROWS, columns=wanted):
            pt, eta, _, msd, label = (np.asarray(rows[name]) for name in _JET_COLUMNS)
            if not np.isin(label, np.arange(len(labels.label_names("jetclass2")))).all():
                raise InputError(f"{url}: jet_label has a value that is none of Sophon's classes")
            particles = particles_of(rows)
            if not (np.isfinite(particles.features).all() and particles.lengths.all()):
                raise InputError(f"{url}: a jet has no constituents, or one that is not finite")
            jets = Jets(
                entry=first + np.arange(len(pt)),
                label=label.astype(np.int16),
                pt=pt.astype(np.float32),
                eta=eta.astype(np.float32),
                msd=msd.astype(np.float32),
                generator_pt=np.full(len(pt), np.nan, dtype=np.float32),
            )
            first += len(pt)
            yield jets, particles


def read_record(leaves: delphes.Leaves) -> Record:
    def column(name: str) -> NDArray[Any]:
        return leaves.read(f"Particle.{name}").flat()

    counts = leaves.read("Particle.PID").counts
    event = np.repeat(np.arange(len(leaves)), counts)
    first_row = (np.cumsum(counts) - counts)[event]
    mother, daughter = (
        np.where((link >= 0) & (link < counts[event]), first_row + link, -1)
        for link in (column("M1"), column("D1"))
    )
    return Record(
        event=event,
        pid=column("PID"),
        status=np.abs(column("Status")),
        mother=mother,
        daughter=daughter,
        pt=column("PT"),
        eta=column("Eta"),
        phi=column("Phi"),
    )


def _small_jets(leaves: delphes.Leaves) -> Objects:
    """With a `flavour` that is 5 or 4 by hadrons, as in the analysis, and else by partons."""
    jets = delphes.read_objects(leaves, delphes.SMALL_R, flavour="Flavor")
    if not (generated := generator_record(leaves)).has_hadrons:
        return jets
    heavy = hadron_content(jets, weak_hadrons(generated), labels.SMALL_R)["hadron_flavour"]
    light = np.where(np.isin(jets.more["flavour"], (4, 5)), 0, jets.more["flavour"])
    return jets.with_columns(flavour=np.where(heavy > 0, heavy, light))


def label_delphes(leaves: delphes.Leaves, record: Record, truth: Truth) -> tuple[Jets, Objects]:
    """The jets that have a label, and where they are in their events."""
    large = labels.KINDS[truth] == "large_r"
    objects = delphes.read_large_jets(leaves) if large else _small_jets(leaves)
    objects = objects[np.abs(objects.eta) < _MAX_ABS_ETA]
    directions = Directions(objects.event, objects.eta, objects.phi)
    if truth == "flavour":
        label = labels.flavour_labels(directions, record, objects.more["flavour"])
    elif truth == "two_body":
        label = labels.two_body_labels(directions, record)
    else:
        label = labels.prong_labels(directions, record)
    generator_pt = np.full(len(objects), np.nan, dtype=np.float32)
    if not large and "GenJet.PT" in leaves.names:
        generated = delphes.read_objects(leaves, "GenJet")
        axes = Directions(generated.event, generated.eta, generated.phi)
        jet, nearest = matches(directions, axes, labels.SMALL_R / 2)
        generator_pt[jet] = generated.pt[nearest]
        # Generator jets lack the neutrinos of b and c decays, which the regression should restore.
        jet, rows = record.near(directions, record.hadron_neutrinos(), labels.SMALL_R)
        generator_pt += np.bincount(jet, record.pt[rows], len(objects))
    jets = Jets(
        entry=leaves.first_entry + objects.event,
        label=label,
        pt=objects.pt.astype(np.float32),
        eta=objects.eta.astype(np.float32),
        msd=objects.more["msd"] if large else np.zeros(len(objects), dtype=np.float32),
        generator_pt=generator_pt,
    )
    labelled = label != labels.UNLABELLED
    return jets.take(labelled), objects[labelled]
