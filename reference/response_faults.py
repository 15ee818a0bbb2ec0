"""How far a wrong tag response can move |Vcb| unnoticed: python reference/response_faults.py OUT

OUT is the output folder of reference/analysis.yml. Each fault is planted in the resolved ttbar
background, and scaled until the closure test would see it at one standard deviation. The shift of
the combined measurement is then what the closure terms have to stand for.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
from checks import OPTIONS, show
from influence import cell_influences
from scipy.special import softmax

import vcb_coffea as vcb
from vcb_coffea.channels.tags import FLAVOURS, TAGS
from vcb_coffea.channels.weighting.features import jet_examples, jet_features
from vcb_coffea.channels.weighting.outcomes import Tagging, exact_outcomes, in_batches
from vcb_coffea.channels.weighting.response import Response, train_response
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.layout import BACKGROUND
from vcb_coffea.pipeline.run import Prepared
from vcb_coffea.statistics.inference.fit import predict, run_fit
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.studies.closure import closure_test

CHANNEL, REGION, DATASET, LUMINOSITY = "resolved", "patterns", "ttbar/resolved", 140
TRAINING_FILES = 30
SOUND = "Blind to nothing"
# What a faulty response is trained without, as the jets' fields that are zeroed.
BLIND = {
    SOUND: [],
    "Blind to the mass": ["mass"],
    "Blind to η": ["eta"],
    "Blind to nearby hadrons": ["other_b_dr", "other_c_dr"],
    "Blind to the hadrons' pT": ["b_hadron_pt", "c_hadron_pt"],
    "Blind to the generated pT": ["generator_pt"],
    "Blind to the quark of origin": ["quarks"],
}
BLIND["Blind to all of these"] = [field for fields in BLIND.values() for field in fields]


def blinded(events: ak.Array, fields: list[str]) -> ak.Array:
    for field in fields:
        events = ak.with_field(events, ak.zeros_like(events.jets[field]), ("jets", field))
    return events


def b_tagged_more(chances: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    return softmax(np.log(chances) + np.outer(log_odds, np.isin(TAGS, ["B1", "B2"])), axis=1)


def faults(events: ak.Array, responses: dict[str, Response]) -> Iterator[tuple[str, np.ndarray]]:
    """Each jet's chances of its tags. A name that comes twice is an even mixture of the two."""
    sound = responses[SOUND](jet_features(events))
    for name, response in responses.items():
        yield name, response(jet_features(blinded(events, BLIND[name])))

    jets, counts = events.jets, flat(ak.num(events.jets))
    one, other = ak.unzip(ak.cartesian([jets, jets], nested=True))
    is_close = flat(ak.sum(one.deltaR(other) < 0.8, axis=2)) > 1
    causes = {
        "with pT": np.log(flat(jets.pt) / 55),
        "with the number of jets": np.repeat(counts - 5, counts) / 2,
        "near another jet": is_close,
        "from a W": flat(jets.quarks) & (vcb.Quark.W_UP | vcb.Quark.W_DOWN) > 0,
    }
    for flavour, code in FLAVOURS.items():
        for cause, size in causes.items():
            log_odds = 0.2 * size * (flat(jets.hadron_flavour) == code)
            yield f"More b tags of {flavour} jets {cause}", b_tagged_more(sound, log_odds)

    # Both up or both down, which leaves each jet's own rates as they are.
    for which, size in (("close", 1.0 * is_close), ("all", np.full(len(sound), 0.3))):
        step = (b_tagged_more(sound, size) - b_tagged_more(sound, -size)) / 2
        for sign in (1, -1):
            yield f"Correlated b tags of {which} jets", sound + sign * step


def planted_biases(prepared: Prepared) -> dict[str, np.ndarray]:
    """By fault: the relative change of each cell of a block."""
    processor, files = prepared.processor(CHANNEL), prepared.samples.files[DATASET]
    cells, classifier = processor.outcome_cells, prepared.setup.classifiers[CHANNEL]

    def read(file) -> ak.Array:
        return ak.to_packed(processor.selected(vcb.open_events(file.location, dataset=DATASET)))

    training = ak.concatenate([read(file) for file in files[:TRAINING_FILES]])
    responses = {
        name: train_response(jet_examples(blinded(training, fields)), len(TAGS), 1, 1500)
        for name, fields in BLIND.items()
    }
    sums = 0
    for events in map(read, files):
        names, columns = zip(*faults(events, responses), strict=True)
        chances, weight = np.stack(columns, axis=2), flat(events.weight_per_fb)
        tagging, most_jets = Tagging(chances, np.ones_like(chances)), processor.settings.max_jets
        for part in in_batches(exact_outcomes(events, tagging, cells, classifier, most_jets)):
            sums += np.tensordot(weight[part.rows], part.chances, 1)
    yields = cells.to_region[REGION] @ sums
    mixed = {name: yields[:, np.array(names) == name].mean(axis=1) for name in names}
    sound = mixed.pop(SOUND)
    return {name: (own - sound) / np.where(sound > 0, sound, np.inf) for name, own in mixed.items()}


def total_error(inputs: FitInputs, with_closure: bool) -> float:
    def kept(template):
        own = template.variations.items()
        variations = {n: v for n, v in own if with_closure or not n.startswith("closure_")}
        return replace(template, variations=variations)

    parts = inputs.parts("combined", "measurement", LUMINOSITY)
    parts = [replace(part, templates=list(map(kept, part.templates))) for part in parts]
    model = inputs.models["combined", "measurement"]
    prediction = predict(model, parts, LUMINOSITY, inputs.settings)
    return run_fit("measurement", prediction, 0).precision().total


def main(out: str) -> None:
    analysis = vcb.Analysis.load(Path(__file__).with_name("analysis.yml"))
    histograms = vcb.fill_analysis(analysis, out, OPTIONS)
    inputs = FitInputs(histograms, read_fit_files(None), analysis.fit, analysis.all_systematics)
    direct, weighted = (inputs.read(CHANNEL, REGION, method) for method in (False, True))
    channel = histograms.channels[CHANNEL]
    _, biases = closure_test(channel, REGION, direct, weighted, analysis.fit.weighting)
    # Without a `process_of`, the whole background is tested together.
    tests = [one for one in biases if one.process == BACKGROUND and one.form in (None, "log")]
    tests.sort(key=lambda one: one.term)
    background = weighted.of("quote").total(BACKGROUND).reshape(weighted.quote.layout.blocks, -1)
    influence = cell_influences(analysis, histograms, LUMINOSITY)[CHANNEL, REGION]
    shifts = (influence.reshape(background.shape) * background).sum(axis=0)
    yields, rows = background.sum(axis=0), []
    for name, bias in planted_biases(vcb.prepare_analysis(analysis, out, OPTIONS)).items():
        sizes = [one.pattern @ (bias * yields) / (one.pattern**2 @ yields) for one in tests]
        seen_at = np.linalg.norm([size / one.error for size, one in zip(sizes, tests, strict=True)])
        rows.append([name, sizes[0], seen_at, shifts @ bias, shifts @ bias / seen_at])
    columns = "Bias of the first tier", "Standard deviations", "Shift of |Vcb|", "At one of them"
    show("Planted faults", ["Fault", *columns], rows)
    unseen = np.abs([row[-1] for row in rows])
    print(f"At one standard deviation: median {np.median(unseen):.3f}, worst {unseen.max():.3f}")
    with_terms, without = (total_error(inputs, wanted) for wanted in (True, False))
    print(f"The closure terms add {(with_terms**2 - without**2) ** 0.5:.3f} to {without:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
