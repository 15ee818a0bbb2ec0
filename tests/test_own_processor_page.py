"""Every code block of docs/own-processor.md runs, in the order in which a reader meets it."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from analyses import QUICK, fixture_samples, invoke, write_yaml
from ruamel.yaml import YAML

import vcb_coffea as vcb

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/own-processor.md").read_text(), re.DOTALL)


def shrink(path, settings):
    """The page's settings, on a few hundred events in place of the demo's."""
    demo = YAML(typ="safe").load(path)
    samples = fixture_samples() | {"tw": demo["samples"]["tw"]}
    fit = QUICK["fit"] | {"weighting": {"enabled": False}}
    write_yaml(path, QUICK | {"samples": samples, "fit": fit} | settings)


@pytest.mark.filterwarnings("ignore:Skipping .* NanoEvents")
def test_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"Observable": vcb.Observable}
    for language, text in BLOCKS:
        if language == "python":
            exec(text, names)
        elif language == "yaml":
            shrink(tmp_path / "playground/analysis.yml", YAML(typ="safe").load(text))
        else:
            for program, *arguments in map(shlex.split, text.splitlines()):
                if program == "cp":
                    shutil.copy(ROOT / arguments[0], arguments[1])
                else:
                    invoke(*arguments, *(["--workers", 0] if arguments[0] == "run" else []))

    run = vcb.AnalysisHistograms.load("playground/out/histograms.zip").channels["resolved"]
    of_tw = {"dataset": "tw", "variation": "nominal"}
    under_runner = names["histograms"]["direct"][of_tw].sum().value
    assert under_runner == pytest.approx(run["direct"][of_tw].sum().value)
    assert under_runner > 0
    assert names["channel"]["mass"].values().any()
    assert names["controls"](None)["met"].layout.size == 16
