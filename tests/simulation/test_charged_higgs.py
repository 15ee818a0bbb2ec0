import awkward as ak
import numpy as np
import pytest

from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce

pytestmark = pytest.mark.usefixtures("rough_shares")


@pytest.mark.parametrize("mass", [60, 160])
def test_one_top_gives_cb_and_the_other_a_lepton(environment, tmp_path, leaf, record_of, mass):
    (record,) = produce(slices_from("ttbar_hplus", mass=str(mass)), tmp_path, 40, environment)
    # 2 B (1 - B) = 0.438
    assert record.cross_section == pytest.approx(832 * 2 * 0.001 * 0.32393, rel=1e-4)
    path = tmp_path / f"ttbar_hplus_{mass}/all" / record.jobs[0].file
    assert record_of(path).sample.mass == mass

    pid, mother, first, last = (leaf(path, f"Particle.{n}") for n in ("PID", "M1", "D1", "D2"))
    decaying = (abs(pid) == 37) & (pid[first] != pid)
    assert ak.all(ak.sum(decaying, axis=1) == 1)
    sign = np.sign(pid[decaying])
    assert set(ak.flatten(sign).to_list()) == {-1, 1}
    assert ak.all((pid[first[decaying]] == 4 * sign) & (pid[last[decaying]] == -5 * sign))
    assert np.median(ak.to_numpy(abs(leaf(path, "Particle.Mass")[decaying] - mass))) < 0.02

    parent = ak.where(mother >= 0, abs(pid[mother]), 0)
    assert ak.all(ak.sum((parent == 6) & (abs(pid) == 5), axis=1) == 2)
    leptons = pid[(parent == 24) & (abs(pid) < 20) & (pid % 2 == 1)]
    assert ak.all(np.sign(leptons) == sign)
    assert set(ak.flatten(abs(leptons)).to_list()) == {11, 13, 15}


def test_enrichment_keeps_it_as_readily_as_w_to_bc(environment, tmp_path):
    def tries(process, **options):
        slices = slices_from(process, enrich="resolved", **options)
        return produce(slices, tmp_path, 60, environment)[0].generated

    assert tries("ttbar_hplus", mass="80") == pytest.approx(tries("ttbar_cb"), rel=0.4)


def test_one_sample_has_one_mass(environment, tmp_path):
    produce(slices_from("ttbar_hplus", name="h", mass="80", pt="0,100"), tmp_path, 1, environment)
    other = slices_from("ttbar_hplus", name="h", mass="90", pt="100,inf")
    with pytest.raises(ConfigError, match="another mass"):
        produce(other, tmp_path, 1, environment)
