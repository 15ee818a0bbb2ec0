import logging
import re

import pytest
import synthetic_histograms
from cabinetry.cli import cabinetry
from click.testing import CliRunner

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.resources import bundled
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.studies.fitter import Fitter
from vcb_coffea.statistics.study import run_fits

FLOOR = {"bin_floor": Systematic(per_bin=0.01, only="measurement")}
OFF = {"enabled": False}


@pytest.fixture(scope="session")
def histograms():
    return synthetic_histograms.analysis()


@pytest.fixture(scope="session")
def studied(histograms, tmp_path_factory):
    """The results and output folder of the default study."""
    out = tmp_path_factory.mktemp("study")
    return run_fits(histograms, FitSettings(toys={"count": 20}), out, FLOOR), out


@pytest.fixture
def quick(tmp_path):
    """The counting fits at one luminosity, unless the settings ask for more."""

    def run(histograms, systematics=FLOOR, **settings):
        fewest = {"luminosities": [140], "toys": {"count": 0}, "measurement": OFF}
        return run_fits(histograms, FitSettings(**fewest | settings), tmp_path, systematics)

    return run


@pytest.fixture(scope="session")
def one_fit():
    """A single `Fit` of Asimov data, which writes nothing."""

    def run(histograms, name, kind="measurement", luminosity=140, systematics=FLOOR, **settings):
        settings = FitSettings(**settings)
        files = read_fit_files(settings.configurations)
        fitter = Fitter(FitInputs(histograms, files, settings, systematics), None)
        return fitter.fit(kind, fitter.predict(name, kind, luminosity))

    return run


@pytest.fixture
def fit_files(tmp_path_factory):
    """A folder of fit files with these texts, in which FITS is the folder of the shipped ones."""

    def write(**texts):
        folder = tmp_path_factory.mktemp("own fits é")
        for name, text in texts.items():
            (folder / f"{name}.yml").write_bytes(
                text.replace("FITS", str(bundled("fits"))).encode()
            )
        return str(folder)

    return write


@pytest.fixture
def extended(fit_files):
    """A folder with one fit, `own`: a shipped one with more entries."""

    def write(text="", general="", base="boosted"):
        head = f"Include: FITS/{base}.yml\nGeneral: {{Measurement: own, {general}}}\n"
        # model.yml names the boosted regions, which some fit must then have.
        others = {"boosted": "Include: FITS/boosted.yml\nGeneral: {Measurement: boosted}"}
        return fit_files(own=head + text, **(others if base == "resolved" else {}))

    return write


@pytest.fixture
def plain_cabinetry(caplog):
    """The error on mu and the ends of its MINOS interval, as `cabinetry fit` prints them."""

    def run(workspace):
        caplog.clear()
        with caplog.at_level(logging.INFO, "cabinetry"):
            arguments = ["fit", "--minos", "mu", str(workspace)]
            assert CliRunner().invoke(cabinetry, arguments, catch_exceptions=False).exit_code == 0
        error = re.search(r" mu +=.* \+/- (\S+)", caplog.text)[1]
        ends = re.search(r" mu += +\S+ (-[\d.]+) (\+[\d.]+)", caplog.text).groups()
        return float(error), tuple(map(float, ends))

    return run
