"""With a data sample, nothing shows the signal-enriched bins or |Vcb| until it is asked to."""

import zipfile

import numpy as np
import pytest
import uproot
from analyses import invoke

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError


def shown(out):
    """Each file's content, but for those that hold the time of writing."""
    every = (p for p in out.rglob("*") if p.is_file() and "stages" not in p.parts)
    dated = (".root", ".zip", ".pdf", ".npz")
    return {p.relative_to(out): p.suffix in dated or p.read_bytes() for p in every}


def counts(out):
    """The first region's data, as each file of histograms at any depth has them."""
    found = [uproot.open(path)["resolved/observed"].values() for path in out.rglob("*.root")]
    for path in filter(zipfile.is_zipfile, out.rglob("*")):
        if path.suffix != ".npz":
            for channel in vcb.AnalysisHistograms.load(path).channels.values():
                found.append(channel["observed"].values())
    assert len(found) == 2
    np.testing.assert_array_equal(*found)
    return found[0]


@pytest.fixture
def run(baseline, tmp_path):
    """Runs a command on data that are a copy of the simulated ttbar."""
    out = baseline.copy_of_output(tmp_path / "out")

    def command(verb, *options):
        file = baseline.altered("ttbar", tmp_path / "data.parquet", 1)
        analysis = baseline.analysis(
            # So much signal that most cells are enriched, whatever the scores.
            samples={"data": {"role": "data", "files": file}, "ttbar_cb": {"cross_section": 2.2}},
            processors={"boosted": None},
            resolved={"min_tags": 0},
            fit={
                "observed": {"luminosity": 0.003},
                "thresholds": {"resolved_score": 0},
            },
        )
        (tmp_path / "analysis.yml").write_text(analysis.to_yaml())
        here = ("--workers", 0) if verb == "run" else ()
        invoke(verb, tmp_path / "analysis.yml", "-o", out, *here, *options)
        return vcb.Results.load(out / "results.json")

    command.out, command.file = out, tmp_path / "analysis.yml"
    return command


def test_blind_until_asked_and_blind_again_after(run):
    out = run.out
    blind = run("run")
    files, hidden = shown(out), counts(out)
    assert blind.blind
    assert blind.observed == []
    assert not any("observed" in str(name) for name in files)

    for there, back in (("run", "fit"), ("fit", "run")):
        results = run(there, "--unblind")
        assert not results.blind
        assert any(one.vcb is not None for one in results.observed)
        assert list(out.glob("workspaces/*observed*"))
        every = counts(out)
        assert np.isfinite(every).all()
        assert every[np.isnan(hidden)].sum() > 0
        np.testing.assert_array_equal(np.where(np.isnan(hidden), np.nan, every), hidden)

        assert run(back) == blind
        np.testing.assert_array_equal(counts(out), hidden)
        assert shown(out) == files

    # A plot's bin is blind if any cell of it is, so the plots show no more than the open cells.
    plots = [one for one in blind.distributions if one.stage != "control" and one.data]
    for stage in {one.stage for one in plots}:
        drawn = sum(n or 0 for one in plots if one.stage == stage for n in one.data)
        assert drawn <= np.nansum(hidden) + 1e-6

    (out / "stages/data.sealed").write_bytes(b"damaged")
    with pytest.raises(ConfigError, match=r"data\.sealed is damaged"):
        vcb.fit_analysis(run.file, out, options=vcb.RunOptions(unblind=True))
    with pytest.raises(ConfigError, match="a trial with --max-files uses none"):
        vcb.run_analysis(run.file, out, vcb.RunOptions(unblind=True, max_files=1))
