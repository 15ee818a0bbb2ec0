import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from vcb_coffea.cli import main
from vcb_coffea.config.fit import FitSettings
from vcb_coffea.wcb.paper.table_c1 import fit_paper

# The paper's Table 1, and an independent likelihood: boosted D_bc and stat, resolved stat.
TABLE_1 = {
    "140": (0.100, 0.191, 0.154),
    "450": (0.056, 0.106, 0.086),
    "3000": (0.022, 0.041, 0.033),
}
INDEPENDENT = {
    "140": (0.1006, 0.1899, 0.1537),
    "450": (0.0561, 0.1059, 0.0857),
    "3000": (0.0217, 0.0410, 0.0332),
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper") / "a b é"
    result = CliRunner().invoke(
        main, ["--debug", "paper", "-o", str(folder)], catch_exceptions=False
    )
    assert "not reproduced" in " ".join(result.output.split())
    return folder


@pytest.fixture(scope="module")
def results(out):
    return json.loads((out / "results.json").read_text())


@pytest.mark.parametrize("luminosity", TABLE_1)
def test_table_1(results, luminosity):
    boosted, resolved = (results["precision"][fit][luminosity] for fit in ("boosted", "resolved"))
    found = boosted["d_bc"], boosted["stat"], resolved["stat"]
    assert found == pytest.approx(TABLE_1[luminosity], abs=0.002)
    assert found == pytest.approx(INDEPENDENT[luminosity], abs=1e-4)


def test_every_precision_is_that_of_release_0_1_0(results):
    pinned = Path(__file__).parents[1] / "data" / "release_0_1_0" / "paper_results.json"
    table = json.loads(pinned.read_text())["precision"]
    assert [list(row) for row in table.values()] == [list(TABLE_1)] * 3
    for fit, row in table.items():
        for luminosity, expected in row.items():
            found = results["precision"][fit][luminosity]
            assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-8)
            assert found["as_in_paper"] == pytest.approx(found["total"])


@pytest.mark.parametrize("fit", ["boosted", "resolved", "combined"])
def test_cabinetry_gives_the_quoted_errors(out, results, plain_cabinetry, fit):
    for one in results["precision"][fit].values():
        error, _ = plain_cabinetry(out / one["workspace"])
        assert error == pytest.approx(2 * one["total"], rel=0.02)


def test_outputs(out, results):
    names = {f"{fit}_{key}.json" for fit in ("boosted", "resolved", "combined") for key in TABLE_1}
    assert {path.name for path in (out / "workspaces").iterdir()} == names
    assert "tuned" in (out / "report.html").read_text()
    assert results["precision"]["combined"]["3000"]["total"] == pytest.approx(0.051, abs=5e-4)
    assert results["two_experiments"][-1]["independent"] == pytest.approx(0.036, abs=5e-4)


def test_scenarios_scale_only_flavour_tagging(results):
    parts = results["precision"]["resolved"]["3000"]
    scales = {"nominal": 1, "halved": 0.5, "inverse_sqrt": (140 / 3000) ** 0.5}
    curves = [curve for curve in results["curves"] if curve["fit"] == "resolved"]
    assert len(curves) == 3
    for curve in curves:
        luminosity = np.array(curve["luminosity"])
        scale = scales[curve["scenario"]]
        if curve["scenario"] == "inverse_sqrt":
            scale = scale * np.sqrt(3000 / luminosity)
        expected = np.hypot(
            parts["stat"] * np.sqrt(3000 / luminosity), parts["flavour_tag"] * scale
        )
        assert curve["total"] == pytest.approx(expected, rel=1e-3)


def test_shared_systematics_do_not_shrink_for_two_experiments(results):
    parts, two = results["precision"]["resolved"]["3000"], results["two_experiments"][1]
    expected = np.hypot(parts["stat"] / 2**0.5, parts["flavour_tag"])
    assert two["shared_systematics"] == pytest.approx(expected, rel=1e-4)


def test_500_toys_cover_and_are_unbiased(results):
    assert [study["toys"] for study in results["toys"]] == [500] * 3
    for study in results["toys"]:
        assert abs(study["coverage"] - 0.683) < 2.5 * study["coverage_error"]
        assert abs(study["mean_mu"] - 1) < 2.5 * study["mean_mu_error"]


def test_a_different_signal_scale_factor_goes_straight_into_mu(results):
    for shift in results["premise_shifts"][:4]:
        assert shift["vcb_shift"] == pytest.approx(shift["ratio"] ** 0.5 - 1, abs=2e-4)


@pytest.mark.parametrize("lambda_bc", [1.0, 0.8])
@pytest.mark.parametrize("vcb", [0.035, 0.041, 0.050])
def test_injection(tmp_path, vcb, lambda_bc):
    settings = FitSettings(
        luminosities=[3000],
        inject={"vcb": vcb, "lambda_bc": lambda_bc},
        toys={"count": 0},
    )
    boosted, resolved, combined = fit_paper(tmp_path, settings).asimov
    assert [boosted.vcb, resolved.vcb, combined.vcb] == pytest.approx([vcb] * 3, rel=1e-4)
    assert boosted.lambda_bc == pytest.approx(lambda_bc, rel=1e-4)
    bias = boosted.vcb_without_lambda / vcb - 1
    assert abs(bias) < 1e-4 if lambda_bc == 1 else bias < -0.1

    # The paper's Eq. 3, written out for the data of the resolved region.
    mu, r = (vcb / 0.041) ** 2, 0.041**2 / 2
    (observed,) = json.loads((tmp_path / resolved.workspace).read_text())["observations"]
    expected = (26 * mu + 37.7 * (1 - mu * r) / (1 - r)) * 3000 / 140
    assert observed["data"] == pytest.approx([expected], rel=1e-12)
