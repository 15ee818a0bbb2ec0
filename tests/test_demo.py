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
from nbclient import NotebookClient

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
        for words in ("compact_sophon_ak4", "Compact taggers", "Small samples"):
            assert words in text


def test_the_demo_gives_the_precision_that_the_readme_states(results):
    rows = re.findall(
        r"^\| (Boosted|Resolved|Combined) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|",
        (ROOT / "README.md").read_text(),
        re.M,
    )
    assert len(rows) == 3
    for fit, *stated in rows:
        found = [
            results["precision"][fit.lower()][lumi]["total"] for lumi in ("140", "450", "3000")
        ]
        assert found == pytest.approx(list(map(float, stated)), rel=0.02)


def test_bundled_files_stay_within_their_limits():
    def megabytes(folder):
        return sum(f.stat().st_size for f in (ROOT / folder).rglob("*") if f.is_file()) / 1e6

    assert megabytes("models") < 5
    assert megabytes("models") + megabytes("demo") < 30


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_stored_clean_and_run(folder, results, path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": str(folder)}}).execute()
    assert cells[-1].outputs
    for cell in cells:
        if re.search(r"plot\(|plt\.|display\(figure", cell.source):
            assert any("image/png" in output.get("data", ()) for output in cell.outputs)


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
