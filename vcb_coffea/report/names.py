"""What the report calls each process, fit and file, and the one colour that each has."""

import itertools
import re
from collections.abc import Iterable

from vcb_coffea.results.records import Measurement, ScoreDistribution
from vcb_coffea.results.results import Results

SIGNAL, SIGNAL_COLOUR = "signal", "#e42536"
# Petroff's palettes, which readers with colour blindness can tell apart, and then a few more.
PALETTE = (
    *("#3f90da", "#832db6", "#2a7f62", "#ffa90e", "#92dadd", "#94a4a2", "#a96b59", "#b9ac70"),
    *("#e76300", "#717581", "#c849a9", "#1845fb", "#a6d854", "#f4b6c2", "#1b3a57", "#d9d0f0"),
)
_FIT_PALETTE = ("#5790fc", "#f89c20", "#e42536", "#964a8b", "#9c9ca1", "#7a21dd", "#2a7f62")

# Results of format 1 have these processes, and no labels.
_FORMAT_1 = {
    SIGNAL: "W → bc",
    "top_bc": "Top, b + c in the jet",
    "hadronic_w": "Other hadronic W",
    "no_hadronic_w": "No hadronic W",
}
_CATEGORIES = {
    "top_bqq": "Top, b + qq′ in the jet",
    "top_bc": "Top, b + c in the jet",
    "top_bq": "Top, b + q in the jet",
    "w_qq": "W → qq′ jet",
    "non": "Unmatched jet",
    "qcd": "QCD jet",
}


def process_labels(results: Results) -> dict[str, str]:
    return results.labels or _FORMAT_1


def process_label(results: Results, name: str) -> str:
    return process_labels(results).get(name, name)


def score_labels(results: Results, scores: ScoreDistribution) -> dict[str, str]:
    """Its backgrounds are truth categories or samples. The sample ttbar is not the process."""
    if scores.backgrounds.keys() <= _CATEGORIES.keys():
        return {name: results.labels.get(name, _CATEGORIES[name]) for name in scores.backgrounds}
    return {name: name for name in scores.backgrounds}


def process_colours(results: Results) -> dict[str, str]:
    """By label, so that what reads the same looks the same."""
    names = [*process_labels(results)]
    names += [name for one in results.distributions for name in one.processes]
    names += [name for one in results.bins for name in one.yields]
    labels = [process_label(results, name) for name in names if name != SIGNAL]
    labels += [label for one in results.scores for label in score_labels(results, one).values()]
    return _coloured(labels, PALETTE) | {process_label(results, SIGNAL): SIGNAL_COLOUR}


def fit_colours(results: Results) -> dict[str, str]:
    """A channel has the colour of the fit of its name."""
    names = [*results.precision, *results.measurement, *results.shape_precision, *results.impacts]
    names += [one.fit for one in results.curves] + [one.fit for one in results.toys]
    return _coloured(names, _FIT_PALETTE)


def _coloured(names: Iterable[str], palette: Iterable[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(names), itertools.cycle(palette)))


def titled(name: str) -> str:
    """Unlike `str.capitalize`, it leaves a user's capitals alone."""
    return name[:1].upper() + name[1:]


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)


def diagnosed_fit(results: Results) -> Measurement | None:
    """The fit that the ranking, pulls, correlations and scan are of."""
    found, fits = results.diagnostics, (*results.observed, *results.asimov)
    return next((one for one in fits if found and one.workspace == found.workspace), None)
