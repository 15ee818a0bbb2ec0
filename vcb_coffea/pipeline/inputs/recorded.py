"""What files from `vcb simulate` record, held against the analysis and against each other."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from vcb_coffea.config.samples import Role, Sample
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.simulated import Description, JobRecord, recorded_cross_section
from vcb_coffea.events.totals import Totals
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile

_OF_A_SLICE = (
    *("process", "mass", "pt_min", "pt_max", "w_decay", "enrich"),
    *("lepton_pt", "energy", "pile_up", "pythia"),
)
# The filter acts on generated leptons, and some are measured harder than they were.
_LEPTON_FILTER_SHARE, _LEPTON_FILTER_ETA = 0.9, 2.7
_AGREEMENT = 0.03


def jobs_of(name: str, tagged: Sequence[TaggedFile]) -> list[JobRecord]:
    """Those of one dataset, which must be of one slice."""
    sources: dict[tuple[str, int], tuple[JobRecord, frozenset[int], str]] = {}
    for one in tagged:
        origin = one.header.origin
        ids = frozenset(span.file_id for span in origin.entries)
        for job in origin.simulation:
            identity = job.sample.settings, job.sample.job_seed
            _, others, where = sources.setdefault(identity, (job, ids, origin.entries[0].file))
            if ids.isdisjoint(others):
                raise InputError(
                    f"{name}: {where} and {origin.entries[0].file} hold the same job of "
                    "`vcb simulate`, whose events would count twice"
                )
    jobs = [job for job, _, _ in sources.values()]
    for key in _OF_A_SLICE:
        if len(values := {getattr(job.sample, key) for job in jobs}) > 1:
            listed = " and ".join(sorted(map(str, values))[:2])
            raise InputError(
                f"{name}: its files are of several slices, with {key} = {listed}, whose events "
                "weigh differently. List each under `slices`, as the samples.yml beside them does."
            )
    return jobs


def cross_section_of(
    name: str, typed: float | None, tagged: Sequence[TaggedFile], totals: Totals
) -> float:
    """In pb: the typed one, which must agree with any that the files record, or else that."""
    jobs = jobs_of(name, tagged)
    recorded = recorded_cross_section(jobs) if jobs else None
    if typed is None:
        if recorded is None or not all(one.header.origin.simulation for one in tagged):
            raise InputError(f"{name}: cross_section (in pb) is missing, and its files record none")
        return recorded
    if recorded is not None:
        # The filter's efficiency in these files is not quite that in the whole slice.
        squares = totals.table[0, ..., 2].sum() * totals.n_events / totals.sum_weights**2
        spread = math.sqrt(squares / sum(job.summary.events for job in jobs))
        is_whole = all(job.summary.events == job.summary.generated for job in jobs)
        if abs(math.log(typed / recorded)) > _AGREEMENT + (0 if is_whole else 4 * spread):
            in_fb = " Is it in fb?" * (300 < typed / recorded < 3000)
            raise InputError(
                f"{name}: cross_section is {typed:g} pb, but its files record {recorded:.4g} pb."
                f"{in_fb} Leave it out, and give any K factor as `k_factor`."
            )
    return typed


@dataclass(frozen=True)
class Made:
    """How a dataset was simulated, and what it is used for."""

    how: Description
    role: Role
    sample: str
    topologies: frozenset[str]

    def overlaps(self, other: "Made") -> bool:
        a, b = self.how, other.how
        apart = self.role in ("alternative", "search") or other.role in ("alternative", "search")
        return (
            (self.sample == other.sample or not apart)
            and (a.process, a.mass) == (b.process, b.mass)
            and a.source is None
            and bool(self.topologies & other.topologies)
            and max(a.pt_min, b.pt_min) < min(a.pt_max or math.inf, b.pt_max or math.inf)
            and (a.w_decay == b.w_decay or "all" in (a.w_decay, b.w_decay))
        )


def check_made(made: Mapping[str, Made], selection: Selection) -> None:
    leptons = selection.muon, selection.electron
    lowest, widest = min(c.min_pt for c in leptons), max(c.max_abs_eta for c in leptons)
    for name, one in made.items():
        if one.how.unfiltered_cross_section is None and one.how.source is None:
            raise InputError(f"{name}: the process {one.how.process} is for training taggers only")
        filter_pt = one.how.lepton_pt
        if filter_pt and selection.n_leptons[0] == 0:
            raise InputError(
                f"{name}: was simulated with --lepton-pt {filter_pt:g}, so it lacks the events "
                "without a lepton that selection.n_leptons takes"
            )
        if filter_pt and (filter_pt > _LEPTON_FILTER_SHARE * lowest or widest > _LEPTON_FILTER_ETA):
            raise InputError(
                f"{name}: was simulated with --lepton-pt {filter_pt:g} within abs(η) < "
                f"{_LEPTON_FILTER_ETA}, so it lacks some leptons that `selection` takes, from "
                f"{lowest:g} GeV. The filter must be a tenth or more below the cuts."
            )
    for (name, one), (other_name, other) in combinations(made.items(), 2):
        alike = ("energy",) if "alternative" in (one.role, other.role) else ("energy", "pile_up")
        for key in alike:
            if (here := getattr(one.how, key)) != (there := getattr(other.how, key)):
                raise InputError(f"{name} has {key} = {here:g}, but {other_name} has {there:g}")
        if one.overlaps(other):
            raise InputError(
                f"{name} and {other_name} overlap: both have some of the same "
                f"{one.how.process} events, which would count twice. Drop one, or give each its "
                "`channels`."
            )


def check_k_factors(made: Mapping[str, Made], samples: Mapping[str, Sample]) -> None:
    """A K factor on only one of a signal and its inclusive sample would bias |Vcb|."""
    of_ours = {one.sample for one in made.values() if one.how.source is None}
    for name, sample in samples.items():
        if sample.role == "signal" and {name, sample.replaces} <= of_ours:
            other = samples[str(sample.replaces)].k_factor
            if sample.k_factor != other:
                raise InputError(
                    f"samples.{name}: k_factor is {sample.k_factor:g}, but {sample.replaces}, "
                    f"which is the same process, has {other:g}"
                )
