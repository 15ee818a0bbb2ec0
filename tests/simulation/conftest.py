import os

import pytest
import uproot

from vcb_coffea.events.simulated import RECORD_NAME, JobRecord
from vcb_coffea.simulation import jobs
from vcb_coffea.simulation.environment import VARIABLE, Environment, default_prefix


@pytest.fixture(scope="session")
def environment():
    """Real Pythia and Delphes. An installation that is named but broken is a failure."""
    if VARIABLE not in os.environ and not default_prefix().exists():
        pytest.skip("no Pythia and Delphes; run `vcb simulate --setup`")
    return Environment.find()


@pytest.fixture
def rough_shares(monkeypatch):
    """For tests that do not look at a slice's cross section, which takes seconds to find."""
    monkeypatch.setattr(jobs, "CROSS_SECTION_EVENTS", 100)


@pytest.fixture(scope="session")
def leaf():
    def read(path, name):
        with uproot.open({str(path): None}) as file:
            return file["Delphes"][name].array()

    return read


@pytest.fixture(scope="session")
def record_of():
    """What a ROOT file says about itself."""

    def read(path):
        with uproot.open({str(path): None}) as file:
            return JobRecord.model_validate_json(str(file[RECORD_NAME]))

    return read
