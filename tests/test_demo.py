"""The README's commands and the notebooks, from a wheel, outside the checkout."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from demo_yields import differences
from nbclient import NotebookClient

import vcb_coffea as vcb
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.minimise import best_covariance, best_fit
from vcb_coffea.wcb.paper import published

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# Loaded by the command and by each of its workers.
NO_TORCH_NO_NETWORK = """
import sys

def stay_local(event, arguments):
    if event == "import" and arguments[0] in ("torch", "weaver"):
        raise ModuleNotFoundError(arguments[0])
    if event == "socket.connect" and not str(arguments[1][0]).startswith(("127.", "/", "::1")):
        raise OSError("the network is unreachable")

sys.addaudithook(stay_local)
"""


def readme_commands():
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    lines = (shlex.split(line, comments=True) for block in blocks for line in block.splitlines())
    return [words for words in lines if words[:1] == ["vcb"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the README's commands have been run."""
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("user")
    install = "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, ROOT
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    (site / "sitecustomize.py").write_text(NO_TORCH_NO_NETWORK)
    assert readme_commands()[0][:2] == ["vcb", "demo"]
    for _, *arguments in readme_commands():
        subprocess.run(
            [sys.executable, site / "bin/vcb", *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(site)},
            check=True,
        )
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "vcb-demo/results.json").read_text())


def test_the_demo_ran_from_the_wheel_and_says_what_it_is(folder, results):
    assert "_bundled" in results["provenance"]["processors"]["boosted"]["file"]
    assert list((folder / "vcb-demo/tagged").rglob("*.parquet"))
    for output in ("results.json", "report.html"):
        text = (folder / "vcb-demo" / output).read_text()
        for words in ("compact_sophon_ak4", "Compact taggers", "thinned"):
            assert words in text


def test_the_demos_nominal_yields_are_those_of_release_0_2_0(folder):
    found = differences(vcb.AnalysisHistograms.load(folder / "vcb-demo/histograms.zip"))
    assert len(found) > 200
    assert {name: size for name, size in found.items() if not size < 1} == {}


def test_the_reference_gives_the_precision_that_the_readme_states(folder):
    results = json.loads((folder / "vcb-reference/results.json").read_text())
    readme = (ROOT / "README.md").read_text()
    rows = re.findall(r"^\| (Boosted|Resolved|Combined)((?: \| [\d.]+)+) \|$", readme, re.M)
    assert len(rows) == 3
    for fit, stated in rows:
        low, high = (results["measurement"][fit.lower()][key] for key in ("140", "3000"))
        count, paper = (t[fit.lower()]["3000"] for t in (results["precision"], published.PRECISION))
        found = [low["total"], high["total"], count["as_in_paper"], paper["total"]]
        assert found == pytest.approx(list(map(float, stated.split("|")[1:])), rel=0.03)


def test_the_demo_has_real_sensitivity(results):
    assert results["measurement"]["combined"]["3000"]["total"] < 0.2
    assert {one["method"] for one in results["tagging"].values()} == {"weighted"}


def cabinetry(folder, *arguments):
    command = [Path(sys.executable).with_name("cabinetry"), *arguments]
    done = subprocess.run(command, cwd=folder / "vcb-demo", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("table", "fit", "luminosity"),
    [
        ("precision", "combined", "3000"),
        ("measurement", "boosted", "140"),
        ("measurement", "combined", "140"),
    ],
)
def test_plain_cabinetry_gives_the_demos_error(folder, results, table, fit, luminosity):
    quoted = results[table][fit][luminosity]
    error = re.search(r" mu +=.* \+/- (\S+)", cabinetry(folder, "fit", quoted["workspace"]))[1]
    assert float(error) == pytest.approx(2 * quoted["total"], rel=0.05)


def test_minos_gives_the_demos_interval(folder, results):
    workspace = results["measurement"]["resolved"]["3000"]["workspace"]
    (fitted,) = (one for one in results["asimov"] if one["workspace"] == workspace)
    printed = cabinetry(folder, "fit", "--minos", "mu", workspace)
    sides = [float(side) for side in re.search(r" mu +=.* -(\S+) \+(\S+)", printed).groups()]
    assert sides == pytest.approx([1 - fitted["mu_low"], fitted["mu_high"] - 1], rel=0.02)


def test_cabinetry_ranks_and_scans_the_demo(folder, results):
    workspace = results["precision"]["resolved"]["3000"]["workspace"]
    cabinetry(folder, "ranking", workspace, "--figfolder", folder / "drawn")
    cabinetry(folder, "scan", workspace, "mu", "--figfolder", folder / "drawn")
    assert {path.name for path in (folder / "drawn").iterdir()} == {"ranking.pdf", "scan_mu.pdf"}


def test_every_free_factor_of_the_demo_has_room_for_its_error(folder, results):
    """Or else a fit of data often ends at a bound, and `cabinetry ranking` stops."""
    for fit in results["measurement"].values():
        workspace = json.loads((folder / "vcb-demo" / fit["140"]["workspace"]).read_text())
        likelihood = Likelihood(workspace, {})
        best = best_fit(likelihood)
        errors = best_covariance(likelihood, best).diagonal() ** 0.5
        assert (likelihood.lower < best.points[0] - errors).all()
        assert (likelihood.upper > best.points[0] + errors).all()


def test_bundled_files_stay_within_their_limits():
    def megabytes(folder):
        return sum(f.stat().st_size for f in (ROOT / folder).rglob("*") if f.is_file()) / 1e6

    assert megabytes("models") < 5
    reference = (ROOT / "reference/histograms.zip").stat().st_size / 1e6
    assert reference + sum(map(megabytes, ("models", "demo", "examples"))) < 40


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_stored_clean_and_run(folder, results, path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(folder)}}).execute()
    assert cells[-1].outputs
    after = json.loads((folder / "vcb-demo/results.json").read_text())
    assert after["injected"] == results["injected"], "it wrote another truth over the demo's"
    for cell in cells:
        if re.search(r"plot\(|plt\.|display\(figure", cell.source):
            assert any("image/png" in output.get("data", ()) for output in cell.outputs)


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
