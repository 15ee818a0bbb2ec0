"""Results made of small made-up numbers, so that no fit need run."""

import numpy as np
import pytest

from vcb_coffea.results import records
from vcb_coffea.results.results import Results

LABELS = {"signal": "W → bc", "top_bc": "Top, b + c in the jet", "ttbar": "tt + light"}


def precision(total):
    parts = dict.fromkeys(("stat", "flavour_tag", "d_bc", "other_syst"), total / 2)
    return records.Precision(
        total=total, mc_stat=0.0, without_mc_stat=total, as_in_paper=0.75 * total, **parts
    )


def distribution(name, stage, channel="wide", **changes):
    fields = {
        "title": f"Wide: {name}",
        "luminosity": 140,
        "axis": "Classifier score",
        "edges": [0, 0.9, 0.999, 1],
        "processes": {"signal": [1, 2, 4], "top_bc": [100, 8, 2], "ttbar": [899, 40, 4]},
        "error": [50, 5, 2],
        "data": None,
    } | ({} if stage == "control" else {"fit": "mine", "kind": "measurement"})
    return records.Distribution(name=name, stage=stage, channel=channel, **fields | changes)


def bin_yields(kind, region, score, signal, background, **more):
    yields = {"signal": signal, "top_bc": 0.25 * background, "ttbar": 0.75 * background}
    known = {"luminosity": 140, "d_bc": None, "simulation_error": 1, "effective_events": 20}
    return records.BinYields(kind=kind, region=region, score=score, yields=yields, **known, **more)


def made_up(**changes):
    """One channel, `wide`, and one fit, `mine`: no name that the library ships."""
    known = {"fit": "mine", "luminosity": 140}
    step = {"channel": "wide", "step": "classifier", "category": "non", "error": 1}
    tier = {"process": "background", "purity": 0.25, "error": 0.5, "pull": 0.2}
    fields = {
        "luminosities": [140],
        "energy": 13.6,
        "vcb_sm": 0.041,
        "injected": {"vcb": 0.041, "lambda_bc": 1},
        "labels": LABELS,
        "measurement": {"mine": {"140": precision(0.12)}},
        "precision": {"mine": {"140": precision(0.2)}},
        "shape_precision": {"mine": {"140": precision(0.18)}},
        "curves": [
            records.Curve(
                scenario=scenario,
                fit="mine",
                luminosity=[100, 200],
                total=[0.25, 0.15],
                without_mc_stat=[0.2, 0.1],
            )
            for scenario in ("nominal", "halved", "inverse_sqrt")
        ],
        "asimov": [records.Measurement(kind="measurement", workspace="w.json", vcb=0.041, **known)],
        "quoted_on": {"wide": "quote"},
        "impacts": {"wide": {"ftag_b_B1": 0.02}},
        "bins": [
            bin_yields("count", "side", (0, 0.9), 3, 9000),
            bin_yields("count", "peak", (0.9, 1), 15, 486),
            bin_yields("shape", "peak", (0.9, 1), 15, 486),
            bin_yields("measurement", "tight", (0, 1), 7, 99, fit="mine", spans={"msd": (50, 80)}),
        ],
        "cutflow": [
            records.CutflowEntry(sample="ttbar", is_wcb=False, events=533, **step),
            records.CutflowEntry(sample="ttbar_cb", is_wcb=True, events=16, **step),
        ],
        "tagging": {
            "wide": records.Tagging(
                method="weighted",
                reason="it passed",
                p_value=0.5,
                excluded_bias=0.125,
                cells=[records.ClosureCell(direct=4.1, weighted=4, **tier)],
            )
        },
        "scores": [
            records.ScoreDistribution(
                title="Wide",
                luminosity=140,
                edges=[0, 0.9, 1],
                backgrounds=backgrounds,
                signal=[3, 15],
                threshold=0.9,
            )
            for backgrounds in ({"qcd": [10, 1], "top_bc": [90, 5]}, {"ttbar": [9000, 458]})
        ],
        "efficiencies": [
            records.Efficiency(
                process="top_bc", d_bc=0.8, edges=[0, 1], values=[0.4], errors=[0.1], p_value=None
            )
        ],
        "diagnostics": records.Diagnostics(
            workspace="w.json",
            poi="strength",
            parameters=[
                records.Parameter(name="strength", value=1, error=0.24, impacts=None),
                records.Parameter(name="jes", value=0, error=0.8, impacts=(0.1, -0.1, 0.08, -0.08)),
                records.Parameter(name="stubborn", value=0, error=1, impacts=None),
            ],
            unranked=["stubborn"],
            correlations=[[1, 0.3, 0], [0.3, 1, 0], [0, 0, 1]],
            errors_from="fisher",
            scan_mu=[0.5, 1, 1.5],
            scan_deviance=[4.3, 0, 4.3],
        ),
        "toys": [
            records.ToyStudy(
                kind="measurement",
                pull_edges=np.linspace(-4, 4, 5).tolist(),
                pull_counts=[0, 9, 10, 1],
                toys=20,
                failed=0,
                true_mu=1,
                mean_mu=1,
                mean_mu_error=0.1,
                coverage=0.7,
                coverage_error=0.1,
                **known,
            )
        ],
        "distributions": [
            distribution("wide_msd", "control", axis="m_SD [GeV]", edges=[50, 70, 90, 110]),
            *(
                distribution(r, stage)
                for stage in ("prefit", "postfit")
                for r in ("tight", "loose")
            ),
            distribution("peak", "prefit", kind="count"),
        ],
    }
    return Results(**fields | changes)


@pytest.fixture(scope="session")
def make():
    return made_up


@pytest.fixture(scope="session")
def region():
    return distribution
