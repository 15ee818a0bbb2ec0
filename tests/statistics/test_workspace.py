"""The written workspaces under the plain cabinetry and pyhf commands."""

import json
import re
import shutil
from collections import defaultdict

import pytest
import yaml
from cabinetry.cli import cabinetry
from click.testing import CliRunner
from pyhf.cli import cli as pyhf

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.statistics.model.fit_inputs import write_inputs
from vcb_coffea.wcb.paper.table_c1 import fit_paper


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def assert_rebuilt(out, name):
    run(cabinetry, "workspace", f"fit_inputs/{name}.yml", "again.json")
    written = json.loads((out / "workspaces" / f"{name}.json").read_text())
    assert json.loads((out / "again.json").read_text()) == written


@pytest.mark.parametrize(
    "name", ["boosted_140", "resolved_450", "combined_3000", "combined_140_measurement"]
)
def test_cabinetry_rebuilds_the_workspace(studied, tmp_path, monkeypatch, name):
    for part in ("workspaces", f"fit_inputs/{name}"):
        shutil.copytree(studied[1] / part, tmp_path / part)
    shutil.copy(studied[1] / f"fit_inputs/{name}.yml", tmp_path / "fit_inputs")
    monkeypatch.chdir(tmp_path)
    assert_rebuilt(tmp_path, name)


def test_cabinetry_rebuilds_held_parameters(histograms, quick, extended, tmp_path, monkeypatch):
    held = "Fixed: [{Name: theory, Value: 1e-5}, {Name: lambda_bc, Value: 0.9}]"
    results = quick(histograms, configurations=extended(general=held))
    values = {one.name: (one.value, one.error) for one in results.diagnostics.parameters}
    assert (values["theory"], values["lambda_bc"]) == ((1e-5, 0), (0.9, 0))
    monkeypatch.chdir(tmp_path)
    assert_rebuilt(tmp_path, "own_140")


def test_the_configuration_reads_back_as_it_was(tmp_path):
    written = {"A": {"B": [1e-5, -2e20, 1.5e-7, "x_1e-05"]}, "C": [{"D": 3e-9, "E": True}], "F": []}
    write_inputs(tmp_path, "a", written, {}, {})
    assert yaml.safe_load((tmp_path / "fit_inputs" / "a.yml").read_text()) == written


def test_the_scales_turn_a_workspace_into_events(studied):
    results, out = studied
    scales = json.loads((out / "fit_inputs/boosted_140_measurement/scales.json").read_text())
    workspace = json.loads((out / "workspaces/boosted_140_measurement.json").read_text())
    data = {one["name"]: one["data"] for one in workspace["observations"]}
    bins = [one for one in results.bins if (one.fit, one.luminosity) == ("boosted", 140)]
    assert len(bins) == sum(map(len, data.values()))
    for one in bins:
        region = f"{one.region}_scaled"
        events = data[region][one.number] / scales[region][one.number]
        assert events == pytest.approx(sum(one.yields.values()))


def test_only_true_yields_keep_a_regions_plain_name(tmp_path):
    fit_paper(tmp_path, FitSettings(luminosities=[140], toys={"count": 0}))
    workspace = json.loads((tmp_path / "workspaces/resolved_140.json").read_text())
    assert workspace["observations"] == [{"name": "resolved_signal", "data": [pytest.approx(63.7)]}]


def test_two_fits_share_no_parameter_of_their_simulation(studied):
    fits_of = defaultdict(set)
    for path in (studied[1] / "workspaces").iterdir():
        for name in re.findall(r'"(mc_stat\w*)"', path.read_text()):
            fits_of[name].add(path.name.partition("_")[0])
    assert len(set().union(*fits_of.values())) > 1
    assert max(map(len, fits_of.values())) == 1


@pytest.mark.parametrize(
    ("table", "fit", "luminosity"),
    [
        ("precision", "combined", "140"),
        ("precision", "boosted", "3000"),
        ("measurement", "boosted", "140"),
        ("measurement", "resolved", "3000"),
    ],
)
def test_cabinetry_gives_the_quoted_error(studied, plain_cabinetry, table, fit, luminosity):
    results, out = studied
    quoted = getattr(results, table)[fit][luminosity]
    (fitted,) = (one for one in results.asimov if one.workspace == quoted.workspace)
    error, ends = plain_cabinetry(out / quoted.workspace)
    assert error == pytest.approx(2 * quoted.total, rel=0.05)
    assert ends == pytest.approx((fitted.mu_low - 1, fitted.mu_high - 1), rel=0.02)


def test_commands_run(studied, tmp_path):
    workspaces, figures = studied[1] / "workspaces", ("--figfolder", tmp_path)
    run(cabinetry, "ranking", workspaces / "resolved_140.json", *figures)
    run(cabinetry, "scan", workspaces / "resolved_3000.json", "mu", *figures)
    assert {path.name for path in tmp_path.iterdir()} == {"ranking.pdf", "scan_mu.pdf"}
    run(cabinetry, "data-mc", workspaces / "boosted_140_measurement.json", *figures)
    assert len(list(tmp_path.glob("boosted_*_scaled_pre*.pdf"))) > 1
    assert "_unitarity" not in (workspaces / "combined_140_measurement.json").read_text()
    fitted = json.loads(run(pyhf, "fit", workspaces / "combined_3000.json"))["mle_parameters"]
    assert [*fitted["mu"], *fitted["lambda_bc"]] == pytest.approx([1, 1], abs=1e-3)
