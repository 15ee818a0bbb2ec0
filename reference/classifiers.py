"""Each kind of event classifier on the same events: python reference/classifiers.py OUT [NAME...]

It trains and fills reference/analysis.yml once for each, in OUT, without the measurement's shifts.
"""

import sys
import time
from pathlib import Path

from checks import OPTIONS, show
from cuts import resolved_purity, top_bc_rejection

import vcb_coffea as vcb
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.statistics.inputs import FitInputs

EVENTS = 100_000
CLASSIFIERS = {
    "assignment": {"assignment": {"max_events": EVENTS}},
    # Small, and with no events set aside: a few thousand would end its training at the start.
    "transformer": {"max_events": EVENTS, "mass_features": True, "optimiser": "muon"}
    | {"width": 32, "pair_width": 16, "heads": 4, "layers": 3, "class_layers": 1, "dropout": 0}
    | {"epochs": 15, "batch_size": 128, "learning_rate": 0.003, "validation_fraction": 0},
}


def row(name: str, out: str) -> list:
    reference = vcb.Analysis.load(Path(__file__).with_name("analysis.yml")).model_dump()
    channel = {"classifier": CLASSIFIERS[name] | {"folds": 2}}
    changes = {"boosted": channel, "resolved": channel, "fit": {"measurement": {"enabled": False}}}
    analysis = vcb.Analysis.parse(reference | changes, name)
    started = time.process_time()
    histograms = vcb.fill_analysis(analysis, out, OPTIONS)
    minutes = (time.process_time() - started) / 60
    inputs = FitInputs(histograms, read_fit_files(None), analysis.fit, analysis.all_systematics)
    cuts = [resolved_purity(inputs, least) for least in (250, 25)]
    return [
        name,
        *(f"{s:.0f} / {b:.0f} = {s / b:.2f} ({effective:.0f})" for s, b, effective in cuts),
        *(f"{top_bc_rejection(inputs, efficiency):.0f}" for efficiency in (0.25, 0.13)),
        minutes,
    ]


if __name__ == "__main__":
    out, *names = sys.argv[1:]
    columns = ["Classifier", "Resolved S/B (effective events), S ≥ 250", "S ≥ 25"]
    columns += ["top_bc rejection at 25%", "At 13%", "CPU-minutes"]
    show("Classifiers", columns, [row(name, out) for name in names or CLASSIFIERS])
