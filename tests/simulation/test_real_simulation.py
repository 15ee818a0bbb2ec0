"""Tiny runs of real Pythia and Delphes."""

import zlib

import awkward as ak
import numpy as np
import pytest
import uproot
from analyses import vcb

import vcb_coffea
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.simulated import recorded_cross_section
from vcb_coffea.simulation import cards
from vcb_coffea.simulation.errors import SimulationError
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce
from vcb_coffea.simulation.resonances import Resonances


@pytest.fixture(scope="module")
def signal(environment, tmp_path_factory):
    output = tmp_path_factory.mktemp("simulation") / "my sämples [1]"
    options = ("--pt", "200,inf", "--lepton-pt", 20, "--events-per-job", 25, "--workers", 1)
    printed = vcb("simulate", "ttbar_cb", "-o", output, "-n", 50, *options)
    assert "ttbar_cb/pt200-inf/*.root" in printed
    return output


def test_signal_is_semileptonic_w_to_bc_of_both_charges(signal, leaf):
    paths = sorted(signal.glob("*/*/*.root"))
    assert len(paths) == 2
    events = vcb_coffea.open_events(paths, sophon="compact", sophon_ak4="compact")
    assert ak.all(events.is_wcb)
    assert not ak.all(ak.is_none(events.w_candidate))
    for path in paths:
        pid, mother = leaf(path, "Particle.PID"), leaf(path, "Particle.M1")
        pid = pid[(mother >= 0) & (abs(pid[mother]) == 24)]
        neutrinos = pid[(abs(pid) == 12) | (abs(pid) == 14) | (abs(pid) == 16)]
        assert ak.all(ak.num(neutrinos) == 1)
        assert set(np.sign(neutrinos[:, 0]).to_list()) == {-1, 1}
    assert not ak.any(leaf(paths[0], "Vertex.Z") == leaf(paths[1], "Vertex.Z"))


def test_files_say_what_they_are(signal, leaf, record_of):
    paths = sorted(signal.glob("*/*/*.root"))
    records = [record_of(path) for path in paths]
    made = records[1].sample
    assert (made.process, made.pt_min, made.lepton_pt, made.first) == ("ttbar_cb", 200, 20, 25)
    assert (made.energy, made.pile_up, made.enrich, made.large_r_min_pt) == (13, 0, None, 170)
    manifest = Manifest.load(paths[0].parent)
    assert recorded_cross_section(records) == pytest.approx(manifest.cross_section)

    assert made.variations == ("isr_up", "fsr_up", "isr_down", "fsr_down")
    weights = np.concatenate([leaf(path, "Weight.Weight").to_numpy() for path in paths])
    assert (weights[:, 0] == 1).all()
    np.testing.assert_allclose(weights[:, 1:].mean(axis=0), 1, atol=0.25)
    correlation = np.corrcoef(np.log(weights[:, 1:]).T)
    assert max(correlation[0, 2], correlation[1, 3]) < -0.8


@pytest.mark.parametrize(("energy", "total"), [(13.6, 924), (14.0, 985)])
def test_ttbar_at_higher_energies(environment, tmp_path, record_of, energy, total):
    (record,) = produce(slices_from("ttbar", energy=energy), tmp_path, 1, environment)
    assert record.cross_section == pytest.approx(total * 0.438, rel=0.02)
    assert record_of(next(tmp_path.glob("*/*/*.root"))).sample.energy == energy


def test_damage_to_a_file_shows(signal, tmp_path, leaf):
    source, name = next(signal.glob("*/*/*.root")), "ParticleFlowCandidate.Phi"
    with uproot.open(source) as file:
        branch = file["Delphes"][name]
        middle = int(branch.member("fBasketSeek")[0] + branch.member("fBasketBytes")[0] // 2)
    content = bytearray(source.read_bytes())
    content[middle] ^= 1
    (tmp_path / "damaged.root").write_bytes(content)
    with pytest.raises(zlib.error):
        leaf(tmp_path / "damaged.root", name)


def test_cross_section_is_a_share_of_the_higher_order_total(signal):
    record = Manifest.load(signal / "ttbar_cb/pt200-inf")
    assert 0.12 < record.unfiltered_cross_section / (832 * 0.438 * 0.041**2 / 2) < 0.15
    assert record.events == 50 < record.generated
    assert record.cross_section == pytest.approx(
        record.unfiltered_cross_section * 50 / record.generated
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"pt": "200,inf"}, "another lepton_pt"), ({"pt": "0,250"}, "count twice")],
)
def test_a_sample_stays_consistent(signal, environment, options, message):
    with pytest.raises(ConfigError, match=message):
        produce(slices_from("ttbar_cb", **options), signal, 10, environment)


def test_lhe_file_through_another_card(environment, tmp_path, leaf):
    source = tmp_path / "events.lhe"
    # Weights of 1 in a file of 3 pb, which Pythia alone would take for 1 pb.
    text = "".join(Resonances().les_houches((300, 400), 12, seed=1))
    source.write_text(text.replace(" 3 1\n1 0 1 1\n", " -4 1\n3 0 1 1\n"))
    card = environment.prefix / "cards/delphes_card_CMS.tcl"
    (record,) = produce(slices_from("lhe", lhe=source, card=card), tmp_path, None, environment)
    assert (record.events, record.cross_section) == (12, pytest.approx(3))
    path = tmp_path / "lhe/all" / record.jobs[0].file
    assert ak.min(ak.num(leaf(path, "Particle.PID"))) > 100
    assert ak.count(leaf(path, "FatJet.PT")) > 0


def test_tw_has_its_known_leading_order_cross_section(environment, tmp_path):
    (record,) = produce(slices_from("tw"), tmp_path, 100, environment)
    assert record.cross_section == pytest.approx(71.7 * 0.438)
    assert 40 < record.jobs[0].generator_cross_section < 70


def test_puppi_works_and_is_refused_where_it_does_not(environment, tmp_path, monkeypatch, leaf):
    # Diffraction takes Pythia half a minute to set up.
    monkeypatch.setattr(cards, "MINIMUM_BIAS", ["SoftQCD:nonDiffractive = on"])
    (piece,) = slices_from("qcd", pile_up=35.0)
    (record,) = produce([piece], tmp_path, 6, environment)
    path = tmp_path / "qcd/all" / record.jobs[0].file
    assert ak.mean(ak.num(leaf(path, "Vertex.Z"))) > 20
    assert ak.mean(ak.num(leaf(path, "ParticleFlowCandidate.PT"))) < 350
    assert ak.mean(ak.num(leaf(path, "JetPUPPI.PT"))) < 12

    broken = piece.model_copy(update={"sample": "broken", "pythia": ("Vcb:repairPuppi = off",)})
    with pytest.raises(SimulationError, match="PUPPI keeps"):
        produce([broken], tmp_path, 3, environment)
    assert not list(tmp_path.glob("broken/**/*.root"))


def test_a_bad_pythia_setting_is_an_error(environment, tmp_path):
    (tmp_path / "more.cmnd").write_text("Tune:nonsense = 3\n")
    with pytest.raises(SimulationError, match="rejects a setting"):
        produce(slices_from("qcd", pythia=tmp_path / "more.cmnd"), tmp_path, 1, environment)
