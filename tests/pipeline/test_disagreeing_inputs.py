"""Inputs that contradict each other, their own records or the selection."""

import pytest
from analyses import DATA

from vcb_coffea.sources.detect import probe

(REAL,) = probe(str(DATA / "truth.root")).simulation


@pytest.fixture
def made(baseline, tmp_path):
    """Gives new events, which say that `vcb simulate` made them so, with 27 pb by default."""
    count = iter(range(1, 99))

    def file(sample="ttbar", **how):
        number = next(count)
        how = {"enrich": None, "lepton_pt": 20, "unfiltered_cross_section": 27} | how
        sums = {"events": 100, "generated": 100, "weight": 100, "generated_weight": 100}
        record = REAL.model_copy(
            update={
                "sample": REAL.sample.model_copy(update=how | {"job_seed": number}),
                "summary": REAL.summary.model_copy(update=sums),
            }
        )
        return baseline.altered(sample, tmp_path / f"{number}.parquet", number, (record,))

    return file


def untyped(*files, **more):
    return {"files": list(files), "cross_section": None} | more


def sliced(**files):
    return untyped(
        slices={name: f if isinstance(f, dict) else {"files": f} for name, f in files.items()}
    )


def test_a_recorded_cross_section_needs_no_typing_and_takes_a_k_factor(baseline, made, accepted):
    low = made("wjets", process="wjets", pt_min=20, pt_max=200, unfiltered_cross_section=90)
    high = [made("wjets", process="wjets", unfiltered_cross_section=10) for _ in range(2)]
    wjets = sliced(low=low, high=high) | {"k_factor": 1.5}
    samples = accepted(baseline.on_kept_events(samples={"wjets": wjets})).samples
    assert samples.datasets["wjets/low"].scale["boosted"] == pytest.approx(135_000 / 60)
    assert samples.datasets["wjets/high"].scale["boosted"] == pytest.approx(15_000 / 120)


def test_a_real_file_is_held_to_its_record(baseline, refused):
    analysis = baseline.on_kept_events(samples={"ttbar": untyped(str(DATA / "truth.root"))})
    refused(analysis, "ttbar: was simulated with --lepton-pt 25")
    refused(analysis.changed(samples={"ttbar": {"cross_section": 1}}), "its files record 112")


CASES = {
    "one glob over several slices": (
        lambda made: {
            "ttbar": {"files": [made(), made(pt_min=0, pt_max=200)], "cross_section": 54}
        },
        "several slices, with pt_min = 0",
    ),
    "another cross section": (
        lambda made: {"ttbar": {"files": made(), "cross_section": 35}},
        "is 35 pb, but its files record 27 pb. Leave it out",
    ),
    "the recorded cross section in fb": (
        lambda made: {"ttbar": {"files": made(), "cross_section": 27_000}},
        "Is it in fb",
    ),
    "no cross section at all": (
        lambda _: {"wjets": {"cross_section": None}},
        r"wjets: cross_section \(in pb\) is missing",
    ),
    "a file with no record among those with one": (
        lambda made: {"wjets": untyped(made("wjets", process="wjets"), str(DATA / "qcd.root"))},
        r"wjets: cross_section \(in pb\) is missing",
    ),
    "a lepton filter above the cuts": (
        lambda made: {"ttbar": untyped(made(lepton_pt=30))},
        "--lepton-pt 30",
    ),
    "another pile-up": (
        lambda made: {
            "ttbar": untyped(made()),
            "wjets": untyped(made(process="wjets", pile_up=50)),
        },
        "ttbar has pile_up = 0, but wjets has 50",
    ),
    "another energy": (
        lambda made: {"ttbar": untyped(made()), "wjets": untyped(made(process="wjets", energy=14))},
        "ttbar has energy = 13, but wjets has 14",
    ),
    "an inclusive sample beside its slice": (
        lambda made: {"ttbar": sliced(all=made(pt_min=0), high=made())},
        "ttbar/all and ttbar/high overlap",
    ),
    "the same under another name": (
        lambda made: {"ttbar": untyped(made()), "charm": untyped(made(w_decay="cq"))},
        "ttbar and charm overlap",
    ),
    "a sample for training taggers": (
        lambda made: {"qcd": {"files": made(unfiltered_cross_section=None)}},
        "for training taggers only",
    ),
    "a K factor on the background alone": (
        lambda made: {
            "ttbar": untyped(made(), k_factor=1.2),
            "ttbar_cb": {
                "files": made("ttbar_cb", process="ttbar_cb", unfiltered_cross_section=0.022)
            },
        },
        "ttbar_cb: k_factor is 1, but ttbar",
    ),
    "a signal with no role": (
        lambda _: {"ttbar_cb": {"role": "background", "replaces": None}},
        "ttbar_cb: all of its events are W → bc",
    ),
    "a signal file caught by a background's glob": (
        lambda made: {"wjets": {"files": [made(), made(), made("ttbar_cb")], "cross_section": 27}},
        "wjets: all of its events in 3 are W → bc",
    ),
    "a signal with no W → bc": (
        lambda made: {"ttbar_cb": {"files": made("wjets"), "cross_section": 27}},
        "ttbar_cb: has `role: signal`, but no W → bc",
    ),
    "an inclusive file caught by a signal's glob": (
        lambda made: {"ttbar_cb": untyped(made("ttbar_cb"), made("ttbar_cb"), made())},
        "has `role: signal`, but no W → bc events in 3",
    ),
    "a signal in fb": (lambda _: {"ttbar_cb": {"cross_section": 22}}, "one in fb"),
    "both in fb": (
        lambda _: {"ttbar": {"cross_section": 27_000}, "ttbar_cb": {"cross_section": 22}},
        "too much for ttbar. Is it in fb",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_samples_that_disagree_are_refused(baseline, made, refused, case):
    samples, message = CASES[case]
    refused(baseline.on_kept_events(samples=samples(made)), message)


def test_no_part_of_a_sample_is_dropped_from_a_channel(baseline, refused, tmp_path):
    both = {"files": str(baseline.kept["wjets"]), "cross_section": 1}
    file = baseline.altered("wjets", tmp_path / "one.parquet", 1, channels=("resolved",))
    for wjets, message in [
        ({"files": file}, "samples.wjets: has no files for the boosted channel"),
        (sliced(a=both, b=both | {"files": file}), "wjets/b: has no files for the boosted"),
        (
            sliced(a=both | {"files": [both["files"], file], "channels": "boosted"}),
            "has `channels: boosted`, but one has no such events",
        ),
    ]:
        refused(baseline.on_kept_events(samples={"wjets": wjets}), message)
