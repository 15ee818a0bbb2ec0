"""For more rounds, or others: VCB_MISHAPS=200 VCB_MISHAP_SEED=2 pytest -s on this file."""

import os
import subprocess
import sys
from pathlib import Path

from analyses import QUICK, fixture_samples, write_yaml


def test_a_run_that_was_killed_or_damaged_gives_the_same_result_when_run_again(tmp_path):
    samples = {name: one for name, one in fixture_samples().items() if name != "wjets"}
    content = QUICK | {"samples": samples, "processors": {"resolved": None}}
    write_yaml(tmp_path / "analysis.yml", content)
    seed, rounds = os.environ.get("VCB_MISHAP_SEED", "1"), os.environ.get("VCB_MISHAPS", "4")
    script = Path(__file__).with_name("mishaps.py")
    subprocess.run([sys.executable, script, tmp_path, seed, rounds], check=True)
