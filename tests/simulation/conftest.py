import os

import pytest

from vcb_coffea.simulation.environment import VARIABLE, Environment, default_prefix


@pytest.fixture(scope="session")
def environment():
    """Real Pythia and Delphes. An installation that is named but broken is a failure."""
    if VARIABLE not in os.environ and not default_prefix().exists():
        pytest.skip("no Pythia and Delphes; run `vcb simulate --setup`")
    return Environment.find()
