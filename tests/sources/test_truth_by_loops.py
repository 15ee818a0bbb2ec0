"""Hadron truth, matched quarks and weights, against plain loops over one event at a time."""

import math
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import uproot
from tagging_helpers import TTBAR, pooling_job, tag_file

from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.config.selection import Selection
from vcb_coffea.events.origin import Recipe
from vcb_coffea.events.schema import Quark
from vcb_coffea.events.tagged import join
from vcb_coffea.sources import detect
from vcb_coffea.sources.base import TagJob
from vcb_coffea.tagging.inference import Backend

TRUTH = Path(__file__).parents[1] / "data" / "truth.root"
Particle = namedtuple("Particle", "pt eta phi pid mother")
Jet = namedtuple("Jet", "pt eta phi")
# By their PDG codes: the only B and D hadrons that decay weakly.
WEAK = dict.fromkeys((511, 521, 531, 541, 5122, 5132, 5232, 5332), 5)
WEAK |= dict.fromkeys((411, 421, 431, 4122, 4132, 4232, 4332), 4)


def distance(a, b):
    return math.hypot(a.eta - b.eta, math.remainder(a.phi - b.phi, math.tau))


def owner(particle, jets, radius):
    near = [jet for jet in jets if distance(jet, particle) < radius]
    return min(near, key=lambda jet: distance(jet, particle), default=None)


def flavour(particle):
    return WEAK.get(abs(particle.pid), 0)


def children(record, mother):
    return [row for row, particle in enumerate(record) if particle.mother == mother]


def hadrons_of(record):
    found = []
    for row, particle in enumerate(record):
        if not flavour(particle) or particle.pt <= 2:
            continue
        if any(flavour(record[child]) == flavour(particle) for child in children(record, row)):
            continue
        ancestor = particle.mother
        while ancestor >= 0 and flavour(record[ancestor]) != 5:
            ancestor = record[ancestor].mother
        if flavour(particle) == 5 or ancestor < 0:
            found.append(particle)
    return found


def quarks_of(record):
    found = []
    for row, boson in enumerate(record):
        if abs(boson.pid) != 24:
            continue
        products = [record[child] for child in children(record, row)]
        if any(abs(product.pid) == 24 for product in products):
            continue
        quarks = [product for product in products if abs(product.pid) <= 5]
        found += [(q, Quark.W_DOWN if q.pid % 2 else Quark.W_UP) for q in quarks]
        while boson.mother >= 0 and abs(record[boson.mother].pid) == 24:
            boson = record[boson.mother]
        if boson.mother >= 0 and abs(record[boson.mother].pid) == 6:
            role = Quark.HADRONIC_TOP_B if quarks else Quark.LEPTONIC_TOP_B
            siblings = [record[child] for child in children(record, boson.mother)]
            found += [(sibling, role) for sibling in siblings if abs(sibling.pid) == 5]
    return found


def hadron_fields(jet, jets, hadrons, radius):
    fields = {}
    for code, name in ((5, "b"), (4, "c")):
        hard = [hadron for hadron in hadrons if flavour(hadron) == code and hadron.pt > 5]
        own = [hadron for hadron in hard if owner(hadron, jets, radius) == jet]
        fields[f"n_{name}_hadrons"] = len(own)
        fields[f"{name}_hadron_pt"] = sum(hadron.pt for hadron in own)
        fields[f"other_{name}_dr"] = min([3, *(distance(jet, h) for h in hard if h not in own)])
    return fields


def extra_flavour(jets, hadrons, quarks):
    taken = {}
    alike = [(q, h) for q, _ in quarks for h in hadrons if abs(q.pid) == flavour(h)]
    for quark, hadron in sorted(alike, key=lambda pair: distance(*pair)):
        if quark not in taken and hadron not in taken.values():
            taken[quark] = hadron
    found = 0
    for jet in jets:
        inside = [hadron for hadron in hadrons if hadron.pt > 5 and owner(hadron, jets, 0.4) == jet]
        heaviest = max(map(flavour, inside), default=0)
        explained = any(flavour(h) == heaviest and h in taken.values() for h in inside)
        if jet.pt >= 20 and abs(jet.eta) < 2.5 and not explained:
            found = max(found, heaviest)
    return found


def rows_of(path, tree, kind, branches):
    with uproot.open(path) as file:
        columns = [file[tree][branch].array().to_list() for branch in branches]
    return [
        [kind(*values) for values in zip(*row, strict=True)] for row in zip(*columns, strict=True)
    ]


def compare(events, records, small, large):
    """Gives the kinds of quark that some jet matched."""
    met = set()
    for event in events.to_list():
        record, jets, large_jets = (rows[event["entry"]] for rows in (records, small, large))
        hadrons, quarks = hadrons_of(record), quarks_of(record)
        for name, every, radius in (("jets", jets, 0.4), ("large_jets", large_jets, 0.8)):
            for ours in event[name]:
                jet = Jet(ours["pt"], ours["eta"], ours["phi"])
                expected = hadron_fields(jet, every, hadrons, radius)
                if name == "jets":
                    roles = {role for quark, role in quarks if owner(quark, jets, 0.4) == jet}
                    expected["quarks"] = sum(roles)
                    met |= roles
                assert {key: ours[key] for key in expected} == pytest.approx(expected, rel=1e-5)
        assert event["extra_flavour"] == extra_flavour(jets, hadrons, quarks)
        for name, wanted in (("w_up_flavour", Quark.W_UP), ("w_down_flavour", Quark.W_DOWN)):
            assert event[name] in ([abs(q.pid) for q, role in quarks if role == wanted] or [0])
        for name, pid in (("top_pt", 6), ("antitop_pt", -6)):
            assert event[name] == [0, *(each.pt for each in record if each.pid == pid)][-1]
    return met


def compare_delphes(path):
    tagged = tag_file(path, pooling_job())
    leaves = ("PT", "Eta", "Phi", "PID", "M1")
    records = rows_of(path, "Delphes", Particle, [f"Particle.{leaf}" for leaf in leaves])
    jets = (
        rows_of(path, "Delphes", Jet, [f"{name}.{leaf}" for leaf in leaves[:3]])
        for name in ("JetPUPPI", "JetPUPPIAK8")
    )
    roles = compare(tagged.events, records, *jets)
    for jet in (jet for jets in tagged.events.jets.to_list() for jet in jets):
        assert jet["hadron_flavour"] == (
            5 if jet["n_b_hadrons"] else 4 if jet["n_c_hadrons"] else 0
        )
    return tagged, roles


def test_a_pruned_record():
    tagged, roles = compare_delphes(TRUTH)
    assert roles == set(Quark)
    assert {0, 5} <= set(tagged.events.extra_flavour.to_list())
    assert tagged.contents.lacks == ()


@pytest.mark.parametrize("sample", ["ttbar", "ttbar_cb", "tw", "ww_cb"])
def test_a_full_record(shared, sample):
    tagged, roles = compare_delphes(shared / f"delphes/{sample}.root")
    assert {Quark.W_UP, Quark.W_DOWN} <= roles
    assert tagged.contents.lacks == ("generator_jets",)


def test_partons_stand_in_for_a_record_without_hadrons():
    tagged = tag_file(TTBAR, pooling_job())
    jets = tagged.events.jets
    assert "hadrons" in tagged.contents.lacks
    assert jets.hadron_flavour.to_list() == jets.flavour.to_list()
    assert (jets.n_b_hadrons == 1).to_list() == (jets.flavour == 5).to_list()


def test_generator_jets():
    events = tag_file(TRUTH, pooling_job()).events
    for name, branch, radius in (("jets", "GenJet", 0.2), ("large_jets", "GenJetAK8", 0.4)):
        generated = rows_of(TRUTH, "Delphes", Jet, [f"{branch}.{n}" for n in ("PT", "Eta", "Phi")])
        for entry, jets in zip(events.entry, events[name], strict=True):
            matches = [owner(jet, generated[entry], radius) for jet in jets]
            assert jets.generator_pt.to_list() == [match.pt if match else 0 for match in matches]


def test_variation_weights_of_delphes():
    tagged, (job,) = tag_file(TRUTH, pooling_job()), detect.probe(str(TRUTH)).simulation
    with uproot.open(TRUTH) as file:
        stored = file["Delphes"]["Weight.Weight"].array().to_numpy().astype(float)
        nominal = file["Delphes"]["Event.Weight"].array().to_numpy()[:, 0]
    ratios = stored[:, 1:] / stored[:, :1]
    assert tagged.contents.variations == job.sample.variations
    assert {"isr_up", "isr_down", "fsr_up", "fsr_down"} <= set(job.sample.variations)
    assert ratios.std(axis=0).min() > 0.01
    np.testing.assert_allclose(
        tagged.events.variations.to_list(), ratios[tagged.events.entry], 1e-6
    )
    sums = dict(zip(job.sample.variations, nominal @ ratios, strict=True))
    assert tagged.totals.varied_weights == pytest.approx(sums)


def test_joined_files_keep_the_variations_that_all_have():
    with_weights, without = (tag_file(path, pooling_job()) for path in (TRUTH, TTBAR))
    joined = join([with_weights, without])
    assert (joined.contents.variations, joined.contents.lacks) == ((), without.contents.lacks)
    assert joined.events.variations.to_list() == [[]] * len(joined.events)


@pytest.fixture(scope="module")
def nanoaod(shared):
    """With lepton cuts so loose that many events pass."""
    path = str(shared / "public/nano_tt_v15.root")
    loose = {"min_pt": 5, "max_isolation": 1e3}
    selection = Selection.parse({"muon": loose, "electron": loose}, "test")
    any_lepton = NanoAODSettings(muon_id=None, electron_id=None)
    file, job = detect.probe(path), TagJob(selection, Backend(), nanoaod=any_lepton)
    chunks = file.chunks(0, file.entries, 120)
    return path, join(
        [detect.tag_chunk(job, file.kind, c, Recipe(selection=selection)) for c in chunks]
    )


def test_truth_of_nanoaod(nanoaod):
    path, tagged = nanoaod
    leaves = ("pt", "eta", "phi", "pdgId", "genPartIdxMother")
    records = rows_of(path, "Events", Particle, [f"GenPart_{leaf}" for leaf in leaves])
    jets = (
        rows_of(path, "Events", Jet, [f"{name}_{leaf}" for leaf in leaves[:3]])
        for name in ("Jet", "FatJet")
    )
    assert len(tagged.events) > 40
    assert {Quark.W_UP, Quark.HADRONIC_TOP_B} <= compare(tagged.events, records, *jets)
    assert tagged.contents.lacks == ()


def test_variation_weights_of_nanoaod(nanoaod):
    path, tagged = nanoaod
    names = tagged.contents.variations
    with uproot.open(path) as file:
        stored = file["Events"].arrays(["genWeight", "PSWeight", "LHEScaleWeight", "LHEPdfWeight"])
    assert len(names) == 4 + 9 + 103
    for name, column in {
        "isr_up": stored.PSWeight[:, 0],
        "fsr_up": stored.PSWeight[:, 1],
        "isr_down": stored.PSWeight[:, 2],
        "fsr_down": stored.PSWeight[:, 3],
        "lhe_scale_8": stored.LHEScaleWeight[:, 8],
        "lhe_pdf_57": stored.LHEPdfWeight[:, 57],
    }.items():
        ours = tagged.events.variations[:, names.index(name)]
        assert ours.to_list() == column[tagged.events.entry].to_list()
        assert tagged.totals.varied_weights[name] == pytest.approx(
            sum(column * stored.genWeight), 1e-5
        )
