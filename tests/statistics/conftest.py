import pytest
import synthetic_histograms

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.statistics.study import run_fits


@pytest.fixture(scope="session")
def histograms():
    return synthetic_histograms.analysis()


@pytest.fixture(scope="session")
def studied(histograms, tmp_path_factory):
    """The results and output folder of the default study."""
    out = tmp_path_factory.mktemp("study")
    return run_fits(histograms, FitSettings(toys={"count": 50}), out), out


@pytest.fixture
def quick(tmp_path):
    """The counting fits at one luminosity, unless the settings ask for more."""

    def run(histograms, **settings):
        fewest = {"luminosities": [140], "toys": {"count": 0}, "shape": {"enabled": False}}
        return run_fits(histograms, FitSettings(**fewest | settings), tmp_path)

    return run
