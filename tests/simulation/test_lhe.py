import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.errors import InputError
from vcb_coffea.simulation import lhe
from vcb_coffea.simulation.resonances import CHARGED, NEUTRAL, Resonances

THIRDS_OF_CHARGE = {1: -1, 2: 2, 3: -1, 4: 2, 5: -1, 11: -3, 13: -3, 15: -3, 21: 0, 25: 0}


def events_of(text):
    blocks = [block.split("</event>")[0].splitlines()[2:] for block in text.split("<event>")[1:]]
    return [np.array([row.split() for row in block], float) for block in blocks]


def generated(count=7, seed=1, pt=(200, 3000), **settings):
    return "".join(Resonances(**settings).les_houches(pt, count, seed))


@given(st.integers(0, 1000))
def test_resonances_conserve_momentum_and_charge(seed):
    decays = dict.fromkeys(NEUTRAL | CHARGED, 1)
    for rows in events_of(generated(3, seed, mass_min=100, mass_max=1000, decays=decays)):
        incoming, final = rows[rows[:, 1] == -1], rows[rows[:, 1] == 1]
        np.testing.assert_allclose(final[:, 6:10].sum(0), incoming[:, 6:10].sum(0), atol=1e-6)
        assert incoming[:, 9].max() < 6500
        assert sum(np.sign(pid) * THIRDS_OF_CHARGE[abs(pid)] for pid in final[:, 0]) == 0
        assert sorted(final[:, 4]) == sorted(final[:, 5])  # every colour line ends


def test_resonances_follow_their_settings():
    text = generated(400, pt=(200, 600), mass_min=40, mass_over_pt=0.3, decays={"bc": 3, "bb": 1})
    parents = np.concatenate([rows[rows[:, 1] == 2] for rows in events_of(text)])
    pt, mass = np.hypot(parents[:, 6], parents[:, 7]), parents[:, 10]
    assert ((pt > 200) & (pt < 600) & (mass > 40) & (mass < 0.3 * pt)).all()
    assert np.mean(abs(parents[:, 0]) == 37) == pytest.approx(0.75, abs=0.07)


def test_jobs_share_out_a_compressed_windows_file(tmp_path):
    text, path = generated(), tmp_path / "my events.LHE.GZ"
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    survey = lhe.survey(path)
    assert (survey.events, survey.scale, survey.energy) == (7, 1, 13)
    found = []
    for first in (0, 3, 6):
        lhe.copy_events(path, first, 3, tmp_path / "part.lhe")
        part = (tmp_path / "part.lhe").read_text()
        assert part.startswith(text.split("<event>")[0])
        found += events_of(part)
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(events_of(text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (generated()[:-200], "truncated"),
        (generated(0), "no events"),
        ("a,b\n", "not a Les Houches"),
    ],
    ids=["truncated", "empty", "foreign"],
)
def test_bad_file(tmp_path, text, message):
    (tmp_path / "bad.lhe").write_text(text)
    with pytest.raises(InputError, match=message):
        lhe.survey(tmp_path / "bad.lhe")
