"""Why one region's yield differs between the cutflow, the fits and the score plots."""

from vcb_coffea.report.names import SIGNAL
from vcb_coffea.results.records import Kind
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import format_cell

CUTFLOW = "The cutflow uses direct tags on all simulated events."
_METHODS = {"direct": "direct tags", "weighted": "efficiency weighting"}
_EVENTS = {"all": "all simulated events", "quote": "the quoted part of the simulated events"}


def of_cutflow(results: Results, channel: str) -> str:
    return " ".join([CUTFLOW, *_counted(results, channel)])


def of_scores(results: Results) -> str:
    """For the caption of the score plots."""
    counted = [text for channel in results.quoted_on for text in _counted(results, channel)]
    return " ".join(["These use each fit's method of tagging on all simulated events.", *counted])


def of_fits(results: Results, kind: Kind) -> list[str]:
    if not results.tagging:
        return []
    if kind == "count":
        ways = [f"{name}: {_estimate(results, name)}" for name in results.quoted_on]
    else:
        ways = [f"{name}: {_METHODS[one.method]}" for name, one in results.tagging.items()]
    events = "" if kind == "count" else f" from {_EVENTS['quote']},"
    return [
        f"These are the fits' own yields,{events} before the fit ({'; '.join(ways)}). The cutflows "
        "and control plots use direct tags on all simulated events, and the score plots use the "
        "fits' method on all events, so they differ from these by simulation noise."
    ]


def _estimate(results: Results, channel: str) -> str:
    # A channel's later regions are listed as CHANNEL/REGION.
    tagging = [one for name, one in results.tagging.items() if name.split("/")[0] == channel]
    method = results.tagging.get(channel, tagging[0]).method if tagging else "direct"
    return f"{_METHODS[method]} on {_EVENTS[results.quoted_on[channel]]}"


def _counted(results: Results, channel: str) -> list[str]:
    """The counting fit's own figure for the channel's signal region."""
    channels = {one.name: one.channel for one in results.distributions if one.kind == "count"}
    bins = [
        one
        for one in results.bins
        if (one.kind, one.luminosity) == ("count", results.luminosities[0])
        # A fit that gave no number has no plots to say which channel a region is in.
        and channel == channels.get(one.region, one.region[: len(channel)])
    ]
    if channel not in results.quoted_on:
        return []
    if not bins:
        return [f"The {channel} channel's counting fit uses {_estimate(results, channel)}."]
    found = max(bins, key=lambda one: one.score[1] if one.score else 0)
    background = sum((events for name, events in found.yields.items() if name != SIGNAL), 0.0)
    return [
        f"The counting fit uses {_estimate(results, channel)}, and has {format_cell(background)} "
        f"background and {format_cell(found.yields.get(SIGNAL))} signal events in {found.region}."
    ]
