import json

import pytest
from click.testing import CliRunner

from vcb_coffea.cli import main


def test_options_replace_the_analysis_files_settings(baseline, tmp_path):
    out = baseline.copy_of_output(tmp_path / "out")

    def fit(options):
        return CliRunner().invoke(
            main, ["fit", str(baseline.file), "-o", str(out), *options.split()]
        )

    done = fit(
        "--luminosity 3e2 --d-bc 0 --boosted-score 0.2 --resolved-score 0.1 --toys 0 "
        "--inject-vcb 0.05 --inject-lambda 0.8"
    )
    assert done.exit_code == 0, done.output
    assert "Expected relative uncertainty" in done.output
    results = json.loads((out / "results.json").read_text())
    assert results["injected"] == pytest.approx({"vcb": 0.05, "lambda_bc": 0.8})
    assert list(results["thresholds"]["300"].values()) == [0, 0.2, 0.1, 0.1]

    refused = fit("--luminosity -1")
    assert refused.exit_code == 1
    assert "luminosities" in refused.output
