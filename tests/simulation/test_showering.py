"""Les Houches files through Pythia: matching, vetoes, weights and failures."""

import re

import awkward as ak
import numpy as np
import pytest
from analyses import vcb

from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.simulation import lhe
from vcb_coffea.simulation.commands import value_of
from vcb_coffea.simulation.errors import SimulationError
from vcb_coffea.simulation.matching import matching_settings
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce
from vcb_coffea.simulation.resonances import Resonances
from vcb_coffea.simulation.settings import Slice
from vcb_coffea.sources import delphes

# The kinds of line in Pythia's example for MLM matching.
EXAMPLE = """
! As for a main program.
Main:numberOfEvents = 10000 ! all of them
Beams:frameType = 4
JetMatching:merge = on
JetMatching:scheme = 1
JetMatching:setMad = on
JetMatching:qCut = 10.0
JetMatching:coneRadius = 1.0
JetMatching:etaJetMax = 10.0
JetMatching:nJetMax = 2
Check:epTolErr = 1e-2
LHEFInputs:nSubruns = 1
Main:subrun = 0
Beams:LHEF = another_file.lhe.gz
"""


def lepton_pairs(count, run_card=""):
    """Events of 1 pb with no parton, from a run that also had events with one."""
    text = "".join(Resonances(decays={"mumu": 1}).les_houches((300, 400), count, seed=1))
    processes = "<MG5ProcCard>\ngenerate p p > h h\nadd process p p > h h j\n</MG5ProcCard>\n"
    header = f"<header>\n{processes}<MGRunCard>\n{run_card}\n</MGRunCard>\n</header>\n"
    return text.replace("<init>", header + "<init>")


@pytest.fixture
def cases(shared):
    return shared.parent / "cases"


@pytest.fixture
def sliced(tmp_path):
    def make(source, settings="", name="lhe"):
        if isinstance(source, str):
            (tmp_path / f"{name}.lhe").write_text(source)
            source = tmp_path / f"{name}.lhe"
        (tmp_path / "more.cmnd").write_text(settings)
        return slices_from("lhe", name=name, lhe=source, pythia=tmp_path / "more.cmnd")[0]

    return make


@pytest.fixture
def shower(sliced, environment, tmp_path):
    """Gives the manifest and the first file."""

    def run(source, settings="", name="lhe", **options):
        (record,) = produce(
            [sliced(source, settings, name)], tmp_path, None, environment, **options
        )
        return record, tmp_path / name / "all" / record.jobs[0].file

    return run


def test_powheg_vetoes_emissions_above_the_scale_of_the_event(shower, leaf):
    text = re.sub(r"\S+ -1 -1\n", "2 -1 -1\n", lepton_pairs(15))

    def jets(name, settings):
        _, path = shower(text, f"PartonLevel:MPI = off\n{settings}", name)
        return ak.sum(leaf(path, "GenJet.PT") > 20) - 4 * 15  # each muon is a jet too

    assert jets("vetoed", "POWHEG:veto = 1") <= 0
    assert jets("unlimited", "SpaceShower:pTmaxMatch = 2") > 5


def test_a_powheg_file_is_vetoed(cases, shower, leaf, monkeypatch):
    def particles(name, settings):
        record, path = shower(cases / "powheg_ttbar.lhe", settings, name)
        assert (record.events, record.cross_section) == (6, pytest.approx(7217.2))
        return leaf(path, "ParticleFlowCandidate.PT").to_list()

    # With one seed and one starting scale, only the vetoes can tell the two apart.
    monkeypatch.setattr(Slice, "job_seed", lambda *_: 1)
    unlimited = particles("unlimited", "SpaceShower:pTmaxMatch = 2\nTimeShower:pTmaxMatch = 2")
    assert particles("vetoed", "POWHEG:veto = 1") != unlimited


def test_a_wrong_number_of_powheg_particles_gives_the_cause(cases, shower):
    with pytest.raises(SimulationError, match="wrong number of final state particles"):
        shower(cases / "powheg_ttbar.lhe", "POWHEG:veto = 1\nPOWHEG:nFinal = 7")


@pytest.mark.parametrize("settings", ["", "JetMatching:merge = on"])
def test_matching_comes_from_the_header(cases, sliced, shower, settings):
    source = cases / "madgraph_mlm.lhe"
    lines = matching_settings(sliced(source, settings), lhe.survey(source))
    keys = ("qCut", "nJetMax", "nQmatch")
    assert [float(value_of(lines, f"JetMatching:{key}")) for key in keys] == [15, 2, 4]
    record, _ = shower(source, settings)
    assert 4 < record.events < 16
    assert record.cross_section == pytest.approx(3750.836 * record.events / 20)


def test_settings_written_for_pythias_own_program(cases, environment, tmp_path):
    (tmp_path / "mlm.cmnd").write_text(EXAMPLE)
    inputs = ("--lhe", cases / "madgraph_mlm.lhe", "--pythia", tmp_path / "mlm.cmnd")
    printed = vcb("simulate", "lhe", *inputs, "-o", tmp_path)
    assert re.search(r"take the place of: .*another_file", printed)
    assert 2 < int(re.search(r"all: (\d+) events", printed)[1]) < 16


@pytest.mark.parametrize("strategy", [3, -4])
def test_matched_cross_section_counts_every_veto(shower, strategy):
    text = lepton_pairs(40, "1 = ickkw\n20 = xqcut")
    record, _ = shower(text.replace(" 3 1\n1 0", f" {strategy} 1\n1 0"), events_per_job=20)
    assert 5 < record.events < 35
    assert record.cross_section == pytest.approx(record.events / 40)


def test_a_job_may_lose_all_its_events_to_matching(shower):
    record, _ = shower(lepton_pairs(3, "1 = ickkw\n8 = xqcut"), events_per_job=1)
    assert {job.events for job in record.jobs} == {0, 1}
    assert record.cross_section == pytest.approx(record.events / 3)


@pytest.mark.parametrize(
    ("run_card", "settings", "message"),
    [
        ("", "JetMatching:merge = on", "no xqcut"),
        ("0 = ickkw", "JetMatching:merge = on\nJetMatching:setMad = on", "matches nothing"),
        ("", "JetMatching:qCut = 30", "does nothing"),
        ("", "POWHEG:nFinal = 2", "does nothing"),
        ("1 = ickkw\n20 = xqcut", "JetMatching:merge = off", "count twice"),
        ("3 = ickkw", "", "FxFx"),
        ("2 = ickkw", "", "ickkw = 2"),
        ("30 = ktdurham", "", "CKKW-L"),
        ("", "Merging:doKTMerging = on", "CKKW-L"),
    ],
)
def test_matching_that_would_not_work_is_refused(shower, run_card, settings, message):
    with pytest.raises(ConfigError, match=message):
        shower(lepton_pairs(1, run_card), settings)


def test_listed_weights_reach_the_file(cases, shower, leaf, record_of):
    text = (cases / "powheg_ttbar.lhe").read_text()
    listed = [block.split() for block in re.findall(r"<weights>(.*?)</weights>", text, re.DOTALL)]
    _, path = shower(cases / "powheg_ttbar.lhe")
    assert record_of(path).sample.variations[5] == "lhe_MUR2.0_MUF2.0_PDF99208082"
    weights = leaf(path, "Weight.Weight").to_numpy()
    np.testing.assert_allclose(weights[:, 5:], np.array(listed, float), rtol=1e-6)
    assert list(np.sign(weights[:, 0])) == [1, -1, -1, 1, 1, 1]


def test_shower_weights_are_near_the_les_houches_weight(shower, leaf, record_of):
    weighted = lepton_pairs(6).replace(" 0 0 0 0 3 1", " 0 0 0 0 -4 1")
    _, path = shower(weighted.replace("<event>\n8 1 1 ", "<event>\n8 1 -2e7 "))
    weights, job = leaf(path, "Weight.Weight").to_numpy(), record_of(path)
    ratios = weights[:, 1:5] / weights[:, :1]
    assert np.median(ratios) == pytest.approx(1, abs=0.3)
    assert (ratios.std() > 0.01, weights[0, 0]) == (True, -2e7)

    def read(*jobs):
        for leaves in delphes.open_blocks(str(path)):
            found = delphes.read_events(leaves, jobs).variations
        return np.transpose(list(found.values()))

    np.testing.assert_allclose(read(job)[:, :4], ratios, rtol=1e-6)
    # A job of release 0.2.0 has one more factor of the weight, in those four alone.
    sample = job.sample.model_copy(update={"shower_weights_are_sound": False})
    old = job.model_copy(update={"sample": sample})
    np.testing.assert_allclose(read(old)[:, :4] * weights[:, :1], ratios, rtol=1e-6)
    np.testing.assert_array_equal(read(old)[:, 4:], read(job)[:, 4:])
    with pytest.raises(InputError, match="before merging"):
        read(old, job)


@pytest.mark.parametrize("version", ["1.0", "3.0"])
def test_named_weights_reach_the_file(shower, leaf, record_of, version):
    block = "<rwgt>\n<wgt id='up'> 1.5 </wgt>\n<wgt id=\"1002\"> 0.25 </wgt>\n</rwgt>\n</event>"
    text = lepton_pairs(2).replace("</event>", block)
    _, path = shower(text.replace('version="1.0"', f'version="{version}"'))
    assert record_of(path).sample.variations[4:] == ("lhe_up", "lhe_1002")
    assert leaf(path, "Weight.Weight")[:, 5:].to_list() == [[1.5, 0.25]] * 2


@pytest.mark.parametrize("events_per_job", [3, 100])
def test_events_without_colour_give_pythias_diagnosis(cases, shower, events_per_job):
    with pytest.raises(SimulationError, match="incorrect colour assignment"):
        shower(cases / "no_colour.lhe", events_per_job=events_per_job)


def test_failures_are_not_taken_for_vetoes(shower):
    colourless = lepton_pairs(20, "1 = ickkw\n20 = xqcut").replace(" 501 ", " 0 ")
    with pytest.raises(SimulationError, match="incorrect colour assignment"):
        shower(colourless)


def test_a_missing_parton_density_gives_pythias_diagnosis(shower, tmp_path):
    with pytest.raises(SimulationError, match=r"(?s)could not set up PDF.*LHAPDF"):
        shower(lepton_pairs(1), "PDF:pSet = LHAPDF6:NoSuchSet")
    assert "LHAPDF" in (tmp_path / "lhe/all/failed_job.log").read_text()


def test_settings_written_by_madgraph(cases, sliced, shower):
    settings = "HEPMCoutput:file = hepmc.gz\nHEPMCoutput:scaling = 1e9\nSysCalc:qWeed = 10"
    source = cases / "madgraph_mlm.lhe"
    piece = sliced(source, f"{settings}\nJetMatching:qCut = 15")
    assert piece.pythia == ("JetMatching:qCut = 15",)
    lines = matching_settings(piece, lhe.survey(source))
    assert value_of(lines, "Beams:setProductionScalesFromLHEF") == "on"
    assert 4 < shower(source, settings)[0].events < 16
