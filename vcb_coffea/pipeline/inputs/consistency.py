"""Inputs that contradict each other, or the role that they are given."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.setup import Dataset
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.samples import dataset_name
from vcb_coffea.errors import InputError
from vcb_coffea.events.totals import STEPS, Totals
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile
from vcb_coffea.pipeline.inputs.samples import Samples, totals_of

_MOST_TTBAR_PB = 3000.0
# Under one in a thousand events of an inclusive sample is W → bc, so this many are no accident.
_SURELY_PURE = 5


def refuse_mixed_scores(tagged: Iterable[TaggedFile]) -> None:
    origins = {one.header.stored_scores or "our own inference": one.location for one in tagged}
    if len(origins) > 1:
        (one, here), (other, there) = list(origins.items())[:2]
        raise InputError(
            f"scores of different taggers cannot be fitted together: {here} has those of {one}, "
            f"and {there} those of {other}"
        )


def _by_truth(totals: Totals) -> NDArray[np.float64]:
    """Counts and weights, each of the other events and of W → bc.

    Only selected events are sure to have their truth, in every source.
    """
    selected = totals.table[STEPS.index("mass_window") :, ..., :2]
    return np.asarray(selected.sum(axis=2).max(axis=0).T)


def check_role(name: str, role: str, tagged: list[TaggedFile]) -> None:
    """Each file is judged too, as one glob may have caught both kinds."""
    parts = {"": totals_of(tagged, None)}
    parts |= {f" in {one.header.origin.entries[0].file}": one.header.totals for one in tagged}
    for where, totals in parts.items():
        (others, wcb), (other_weight, wcb_weight) = _by_truth(totals)
        is_inclusive = others >= _SURELY_PURE and other_weight > wcb_weight
        if role == "signal" and (is_inclusive or (others and not wcb and not where)):
            few = "few" if wcb else "no"
            raise InputError(f"{name}: has `role: signal`, but {few} W → bc events{where}")
        if role == "background" and wcb >= _SURELY_PURE and wcb_weight > other_weight:
            raise InputError(
                f"{name}: {'most' if others else 'all'} of its events{where} are W → bc, which an "
                "inclusive sample also has. Give them a sample with `role: signal`, and "
                "`replaces` with the name of that one."
            )


def check_truth(name: str, dataset: Dataset, tagged: list[TaggedFile]) -> None:
    """Two samples share out a process by its truth, which each must therefore have."""
    for one in () if dataset.keeps_wcb and dataset.keeps_others else tagged:
        if "truth" in one.header.contents.lacks:
            raise InputError(
                f"{name}: {one.header.origin.entries[0].file} lacks the generator's particles, "
                "without which a signal sample and the one that it replaces count events twice"
            )


def check_units(analysis: Analysis, samples: Samples) -> None:
    for topology in samples.topologies:
        total: dict[str, float] = defaultdict(float)
        for name in samples.named("background", "signal", "alternative", topology=topology):
            total[samples.datasets[name].sample] += samples.cross_sections[name]
        if total[ttbar := analysis.tag_regions.sample] > _MOST_TTBAR_PB:
            raise InputError(
                f"samples.{ttbar}: {total[ttbar]:g} pb is too much for ttbar. Is it in fb?"
            )
        for name, sample in analysis.samples.items():
            if sample.replaces is None:
                continue
            share = analysis.fit.vcb_sm**2 / 2 if sample.role == "signal" else 1
            own, other = total[name], total[sample.replaces]
            if not 0.01 < own / (share * other) < 100:
                raise InputError(
                    f"samples.{name}: {own:g} pb does not go with the {other:g} pb of "
                    f"{sample.replaces}, from which about {share * other:.3g} pb is expected. Is "
                    "one in fb, or does one lack its branching fraction?"
                )


def check_coverage(analysis: Analysis, samples: Samples, wanted: Sequence[str]) -> None:
    for topology in (t for t in wanted if any(t in has for has in samples.served.values())):
        remedy = f"add them, or turn off the processors of the {topology} events with null"
        for name, sample in analysis.samples.items():
            # The fits check that a search's signal has the channels that they use.
            if topology not in samples.served[name] and sample.role != "search":
                raise InputError(
                    f"samples.{name}: has no files for the {topology} channel, which other samples "
                    f"have; {remedy}"
                )
            # Slices may be shared out between the topologies, but not partly.
            free = [dataset_name(name, n) for n, part in sample.parts.items() if not part.channels]
            for pair in combinations(free, 2):
                one, other = (set(samples.datasets[n].scale) for n in pair)
                if one & other and topology in one ^ other:
                    raise InputError(
                        f"{pair[topology in one]}: has no files for the {topology} channel, which "
                        f"another slice has; {remedy}"
                    )
