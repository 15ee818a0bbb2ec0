"""The written workspaces under the plain cabinetry and pyhf commands."""

import json
import shutil

import pytest
from cabinetry.cli import cabinetry
from click.testing import CliRunner
from pyhf.cli import cli as pyhf

from vcb_coffea.errors import ConfigError
from vcb_coffea.resources import bundled


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    "name", ["boosted_140", "resolved_450", "combined_3000", "combined_3000_shape"]
)
def test_cabinetry_rebuilds_the_workspace(studied, tmp_path, monkeypatch, name):
    moved = shutil.copytree(studied[1], tmp_path / "moved")
    monkeypatch.chdir(moved)
    run(cabinetry, "workspace", f"fit_inputs/{name}.yml", "again.json")
    written = json.loads((moved / "workspaces" / f"{name}.json").read_text())
    assert json.loads((moved / "again.json").read_text()) == written


def test_commands_run(studied, tmp_path):
    workspaces = studied[1] / "workspaces"
    for name in ("combined_140", "resolved_3000_shape"):
        run(cabinetry, "fit", workspaces / f"{name}.json", "--figfolder", tmp_path)
    run(cabinetry, "ranking", workspaces / "resolved_140.json", "--figfolder", tmp_path)
    run(cabinetry, "scan", workspaces / "resolved_140.json", "mu", "--figfolder", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"ranking.pdf", "scan_mu.pdf"}
    fitted = json.loads(run(pyhf, "fit", workspaces / "combined_3000.json"))["mle_parameters"]
    assert [*fitted["mu"], *fitted["lambda_bc"]] == pytest.approx([1, 1], abs=1e-3)


@pytest.fixture
def edited(tmp_path_factory):
    def edit(old, new):
        folder = shutil.copytree(bundled("fits"), tmp_path_factory.mktemp("own") / "fits")
        text = (folder / "boosted.yml").read_text()
        assert old in text
        text = "\ufeff" + text.replace(old, new, 1)
        (folder / "boosted.yml").write_text(text, newline="\r\n")
        return str(folder)

    return edit


def test_without_lambda_the_result_is_biased(histograms, quick, edited):
    inject = {"vcb": 0.05, "lambda_bc": 0.8}
    held = edited(
        "  # Fixed: [{Name: ftag_b_B1, Value: 0}]", "  Fixed: [{Name: lambda_bc, Value: 1}]"
    )
    free = quick(histograms, inject=inject).asimov[0]
    results = quick(histograms, inject=inject, configurations=held)
    assert free.vcb == pytest.approx(0.05, rel=1e-4)
    assert results.asimov[0].vcb == pytest.approx(free.vcb_without_lambda, rel=1e-4)
    assert abs(results.asimov[0].vcb / 0.05 - 1) > 0.01


def test_an_added_normalisation_enters_the_breakdown(histograms, quick, edited):
    entry = "{Name: sigma, Type: Normalization, Samples: signal, "
    entry += "Up: {Normalization: 1e-1}, Down: {Normalization: -1e-1}}"
    folder = edited("Systematics:\n", f"Systematics:\n  - {entry}\n")
    found = quick(histograms, configurations=folder).precision["boosted"]["140"]
    assert found.other_syst == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Name: boosted_signal", "Name: boosted_sr", "no 'boosted_sr' in Regions"),
        ("Samples: [signal, top_bc,", "Samples: [signal, topbc,", "no 'topbc' in Samples"),
        ("POI: mu", "POI: lambda_bc", "POI must be mu"),
        ("Nominal: 1", "Nominal: one", "NormFactors.0.Nominal"),
        ("Name: ftag_b_B2", "Name: ftag_B2_b_typo", "ftag_B2_b_typo"),
        ("Type: NormPlusShape", "Type: Normalization", "needs an Up and a Down"),
    ],
)
def test_faulty_configurations(histograms, quick, edited, old, new, message):
    with pytest.raises(ConfigError, match=f"boosted.yml.*{message}"):
        quick(histograms, configurations=edited(old, new))
