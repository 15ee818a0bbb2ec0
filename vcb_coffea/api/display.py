"""Tables and figures for a notebook."""

from typing import TYPE_CHECKING

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.report.table import Table
from vcb_coffea.statistics.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def cutflow(channel: ChannelHistograms, luminosity: float = 140) -> Table:
    """Expected events of each sample after each cut, at a luminosity in 1/fb."""
    yields = channel["cutflow"].project("step", "dataset")
    rows = zip(yields.axes["step"], (yields.values() * luminosity).tolist(), strict=True)
    return Table(
        name="cutflow",
        title=f"Events at {luminosity:g}/fb",
        columns=["step", *yields.axes["dataset"]],
        rows=[[step, *values] for step, values in rows],
    )


def plot(results: Results, name: str) -> "Figure":
    """One of the report's figures, by the name of its PDF file."""
    from vcb_coffea.report.page import PLOTS

    if name not in PLOTS:
        raise ConfigError(f"no figure is named {name!r}; choose from {', '.join(PLOTS)}")
    if (figure := PLOTS[name](results)) is None:
        raise ConfigError(f"these results have nothing to draw in {name!r}; see their warnings")
    return figure
