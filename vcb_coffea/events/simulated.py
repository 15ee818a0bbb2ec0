"""What a file from `vcb simulate` says about itself. Tagged events carry it on."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from vcb_coffea.errors import InputError
from vcb_coffea.files import Location

RECORD_NAME = "vcb_simulate"
"""The key in the ROOT file, of a string that holds a `JobRecord` as JSON."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Description(_Frozen):
    """The slice that a job belongs to, and its place there. Momenta are in GeV."""

    process: str
    sample: str
    pt_min: float
    pt_max: float | None
    w_decay: str
    enrich: str | None
    lepton_pt: float
    """Only events with an electron or a muon above this were kept."""
    energy: float
    """In TeV."""
    pile_up: float
    pythia: tuple[str, ...]
    settings: str
    """A digest of every setting of the slice."""
    source: str | None
    """The checksum of the Les Houches file, if there was one."""
    large_r_min_pt: float | None
    """Where the detector card starts to store large-R jets, if it is ours."""
    unfiltered_cross_section: float | None
    """The slice's share of a higher-order total, in pb. Without one, the generator's is used."""
    lhe_scale: float
    variations: tuple[str, ...]
    """The names of `Weight.Weight`, after the nominal weight."""
    shower_weights_are_sound: bool = False
    """Release 0.2.0 multiplied them by the Les Houches weight twice."""
    mass: float | None = None
    """Of a new particle."""
    first: int
    size: int
    job_seed: int


class Summary(_Frozen):
    """`generated` counts events before enrichment and filters, and `events` those written."""

    events: int
    generated: int
    weight: float
    generated_weight: float
    generator_cross_section: float
    cpu_seconds: float = 0.0


class JobRecord(_Frozen):
    sample: Description
    summary: Summary


def inflated_weights(records: Sequence[JobRecord], where: Location) -> int:
    """How many of a file's first variations still have to be divided by the nominal weight."""
    counts = {
        sum(not name.startswith("lhe_") for name in made.variations)
        if made.source and not made.shower_weights_are_sound
        else 0
        for made in (record.sample for record in records)
    }
    if len(counts) > 1:
        raise InputError(
            f"{where}: merges Les Houches jobs of release 0.2.0, whose shower weights need "
            "mending, with others. List the files as they were before merging."
        )
    return max(counts, default=0)


def cross_section_of(
    jobs: Sequence[Summary], sizes: Sequence[int], unfiltered: float | None, lhe_scale: float
) -> float | None:
    """In pb, of the events that some jobs wrote. `sizes` weigh the generator's estimates."""
    generated_weight = sum(job.generated_weight for job in jobs)
    if not generated_weight:
        return None
    efficiency = sum(job.weight for job in jobs) / generated_weight
    if unfiltered is not None:
        return unfiltered * efficiency
    estimates = (job.generator_cross_section for job in jobs)
    mean = sum(size * value for size, value in zip(sizes, estimates, strict=True)) / sum(sizes)
    return lhe_scale * mean * efficiency


def recorded_cross_section(records: Sequence[JobRecord]) -> float | None:
    """In pb, for jobs of one slice."""
    made = records[0].sample
    # Matching decides how many events of an LHE file are generated, so those cannot weigh.
    sizes = [r.sample.size if made.source else r.summary.generated for r in records]
    summaries = [record.summary for record in records]
    return cross_section_of(summaries, sizes, made.unfiltered_cross_section, made.lhe_scale)
