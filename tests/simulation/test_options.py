import pytest
from analyses import vcb
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.environment import Environment
from vcb_coffea.simulation.errors import SimulationError
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.processes import hadronic_share, w_channels
from vcb_coffea.simulation.snippet import first_gap


def test_slices_in_pt_and_flavour():
    slices = slices_from("ttbar", pt="0,200,inf", w_decay="cq,uq")
    assert [piece.name for piece in slices] == [
        "pt0-200_cq",
        "pt0-200_uq",
        "pt200-inf_cq",
        "pt200-inf_uq",
    ]
    assert slices == slices_from(" TTbar ", pt="0, 2e2, Inf", w_decay="CQ, uq")


@given(st.sets(st.integers(1, 2000), max_size=5), st.sampled_from(["all", "cq,uq"]))
def test_slices_tile_the_process(inner, flavours):
    edges = ",".join(map(str, [0, *sorted(inner), "inf"]))
    slices = slices_from("ttbar", pt=edges, w_decay=flavours)
    assert all(one.overlaps(other) == (one is other) for one in slices for other in slices)
    assert first_gap(slices) is None
    if len(slices) > 1:
        assert all(first_gap([p for p in slices if p is not gone]) for gone in slices)


def test_flavour_slices_add_up():
    assert hadronic_share("cb") == pytest.approx(0.041**2 / 2)
    assert sum(map(hadronic_share, ("cq", "uq", "cb"))) == pytest.approx(1)
    assert sum(float(line.split()[3]) for line in w_channels("cq", 0.5)) == pytest.approx(1)


def test_no_two_jobs_share_a_seed():
    slices = [
        piece
        for process in ("ttbar", "top_jets")
        for name in ("one", "other")
        for seed in (0, 1)
        for piece in slices_from(process, name=name, seed=seed, pt="200,300,inf", w_decay="cq,uq")
    ]
    seeds = [piece.job_seed(first, 0) for piece in slices for first in (0, 2000)]
    assert len(set(seeds)) == len(seeds) == 64


def test_seeds_and_digests_outlive_new_settings():
    """A sample that was begun earlier can be resumed only while these stay."""
    (piece,) = slices_from("ttbar")
    assert (piece.digest(), piece.job_seed(0, 0)) == ("10f6f5c70bbf90df", 321402074)
    assert "mass" not in piece.identity()


@pytest.mark.parametrize(
    ("process", "options", "message"),
    [
        ("zz", {}, "unknown process"),
        ("ttbar", {"pt": "200"}, "edges"),
        ("ttbar", {"pt": "200,100"}, "must rise"),
        ("ttbar", {"pt": "0,nan"}, "finite"),
        ("ttbar", {"pt": "a,b"}, "numbers"),
        ("ttbar", {"w_decay": "all,cq"}, "each once"),
        ("ttbar", {"w_decay": "cb"}, "ttbar_cb"),
        ("ttbar_cb", {"w_decay": "cq"}, "only that"),
        ("ttbar", {"name": "../up"}, "name"),
        ("ttbar", {"mass": "125"}, "for resonances"),
        ("ttbar", {"pile_up": 1e6}, "200"),
        ("ttbar", {"energy": 7.0}, "13, 13.6 or 14"),
        ("qcd", {"enrich": "boosted"}, "--enrich is for"),
        ("ttbar_hplus", {}, "one mass"),
        ("ttbar_hplus", {"mass": "80,130"}, "one mass"),
        ("ttbar_hplus", {"mass": "170"}, "60 to 160"),
        ("ttbar_hplus", {"mass": "nan"}, "finite"),
        ("ttbar_hplus", {"mass": "130", "decays": "bb"}, "for resonances"),
        ("ttbar_hplus", {"mass": "130", "w_decay": "cq"}, "no slices in W flavour"),
        ("wjets", {"w_decay": "cq"}, "no slices in W flavour"),
        ("qcd", {"pt": "0,100"}, "20 GeV"),
        ("lhe", {}, "--lhe"),
        ("resonances", {"pt": "200,inf"}, "upper pT"),
        ("resonances", {"decays": "bt"}, "unknown decay"),
        ("resonances", {"decays": "bb,bb=2"}, "twice"),
        ("resonances", {"mass": "100,200", "mass_over_pt": 0.3}, "allows no mass"),
    ],
)
def test_refused(process, options, message):
    with pytest.raises(ConfigError, match=message):
        slices_from(process, **options)


def test_pythia_settings_saved_on_windows(tmp_path):
    path = tmp_path / "more.cmnd"
    path.write_bytes("\ufeff! matching\r\nJetMatching:qCut = 30\r\n\r\n".encode())
    assert slices_from("ttbar", pythia=path)[0].pythia == ("JetMatching:qCut = 30",)
    for line in ("RANDOM:seed=1", "Beams:eCM = 14000"):
        path.write_text(line)
        with pytest.raises(ConfigError, match="sets itself"):
            slices_from("ttbar", pythia=path)


@pytest.mark.parametrize(
    ("process", "options", "text", "message"),
    [
        ("ttbar", {"enrich": "resolved"}, "PartonShowers:model = 2", "does not go with --enrich"),
        ("ttbar_hplus", {"mass": "130"}, "37:m0 = 90", "sets itself"),
        ("ttbar", {}, "Beams:LHEF = events.lhe", "vcb simulate lhe"),
        ("qcd", {}, "Main:subrun = 0\nTune:pp = 5\nMain:subrun = 1\nTune:pp = 14", "subruns"),
    ],
)
def test_pythia_settings_that_contradict_the_command(tmp_path, process, options, text, message):
    (tmp_path / "more.cmnd").write_text(text)
    with pytest.raises(ConfigError, match=message):
        slices_from(process, pythia=tmp_path / "more.cmnd", **options)


def test_missing_installation_says_how_to_get_one(tmp_path):
    printed = vcb("simulate", "ttbar", "-n", "1e1", "--environment", tmp_path, expect=1)
    assert "vcb simulate --setup" in printed
    assert "Traceback" not in printed


def test_setup_leaves_a_foreign_folder_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(SimulationError, match="not empty"):
        Environment.create(tmp_path)
