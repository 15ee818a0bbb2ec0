"""dask-awkward needs an older Dask, which `make test` installs to one side."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from analyses import assert_same_histograms

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError

OVERLAY = Path(sys.prefix) / "with-dask-awkward"
SCRIPT = """
import sys
import awkward as ak
import dask_awkward
import vcb_coffea as vcb

analysis, out = vcb.Analysis.load(sys.argv[1]), sys.argv[2]
prepared = vcb.prepare_analysis(analysis, out, vcb.RunOptions(workers=0, chunk_size=50))
datasets = [
    vcb.open_events(f"{out}/tagged/{name}.*/*.parquet", analysis=analysis, dataset=name, lazy=True)
    for name in analysis.samples
]
assert all(isinstance(events, dask_awkward.Array) and events.npartitions > 1 for events in datasets)
assert ak.all(datasets[0].lepton.px.compute() <= datasets[0].lepton.pt.compute())
channels = {name: vcb.run_processor(prepared.processor(name), *datasets) for name in prepared.codes}
vcb.AnalysisHistograms(channels).save(f"{out}/lazy.zip")
"""


def test_lazy_events_give_the_same_histograms(baseline, tmp_path):
    if not (OVERLAY.is_dir() or find_spec("dask_awkward") or "CI" in os.environ):
        pytest.skip("needs the dask-awkward extra")
    (tmp_path / "analysis.yml").write_text(baseline.analysis().to_yaml())
    subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path / "analysis.yml", tmp_path / "out"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(OVERLAY), *sys.path])},
        check=True,
    )
    lazy = vcb.AnalysisHistograms.load(tmp_path / "out/lazy.zip")
    assert_same_histograms(lazy, baseline.histograms)


@pytest.mark.skipif(find_spec("dask_awkward") is not None, reason="the extra is installed")
def test_without_the_extra_the_error_names_it(baseline):
    with pytest.raises(ConfigError, match="`dask-awkward` extra"):
        vcb.open_events(baseline.out / "tagged/ttbar.*/*.parquet", lazy=True)
