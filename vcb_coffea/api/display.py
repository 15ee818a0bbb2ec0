"""Tables and figures for a notebook."""

from typing import TYPE_CHECKING

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def cutflow(channel: ChannelHistograms, luminosity: float = 140) -> Table:
    """Expected events of each sample after each cut, with direct tags on all simulated events.

    Args:
        channel: One of an analysis's `histograms.channels`, or what a processor returns.
        luminosity: In 1/fb.
    """
    yields = channel["cutflow"].project("step", "dataset")
    rows = zip(yields.axes["step"], (yields.values() * luminosity).tolist(), strict=True)
    return Table(
        name="cutflow",
        title=f"Events at {luminosity:g}/fb",
        columns=["step", *yields.axes["dataset"]],
        rows=[[step, *values] for step, values in rows],
    )


def plot(results: Results, name: str) -> "Figure":
    """One of the report's figures.

    Args:
        results: As a run returns them, or as `Results.load` reads them.
        name: That of the figure's PDF file in `figures/`, such as "luminosity", "ranking",
            "control_boosted_msd" or "postfit_boosted". An unknown name lists the choices.
    """
    from vcb_coffea.report.page import plots

    known, name = plots(results), name.removesuffix(".pdf")
    if name not in known:
        raise ConfigError(f"no figure is named {name!r}; choose from {', '.join(known)}")
    if (figure := known[name](results)) is None:
        raise ConfigError(f"these results have nothing to draw in {name!r}; see their warnings")
    return figure
