"""The whole statistical study, from histograms to results.json and report.html."""

from pathlib import Path
from typing import Any

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.report.page import write_report
from vcb_coffea.statistics import premise, summaries
from vcb_coffea.statistics.campaign import run_campaign
from vcb_coffea.statistics.closure import weighting_gains
from vcb_coffea.statistics.results import Results, luminosity_key
from vcb_coffea.statistics.source import HistogramSource


def run_study(
    histograms: AnalysisHistograms,
    settings: FitSettings,
    out: Path,
    provenance: dict[str, Any],
    caveats: list[str],
) -> Results:
    """Run `run_fits`, then write results.json, report.html, figures/ and tables/ in `out`."""
    models = {role: str(model["name"]) for role, model in provenance.get("models", {}).items()}
    results = run_fits(histograms, settings, out).model_copy(
        update={"provenance": provenance, "caveats": caveats, "models": models}
    )
    write_report(results, out)
    results.save(out / "results.json")
    return results


def run_fits(histograms: AnalysisHistograms, settings: FitSettings, out: Path) -> Results:
    """Choose the regions, write workspaces/ and fit_inputs/ in `out`, and fit. Draws nothing."""
    source = HistogramSource(histograms, settings)
    results = run_campaign(source, settings, Path(out))
    channels = source.channels
    lowest, highest = settings.luminosities[0], settings.luminosities[-1]

    def is_quoted(name: str, luminosity: float) -> bool:
        return results.precision[name][luminosity_key(luminosity)].status == "ok"

    warnings = [
        f"The {name} channel uses direct tagging: {tagging.reason}."
        for name, tagging in source.tagging.items()
        if tagging.method == "direct"
        and settings.weighting.enabled
        and "weighted" in channels[name].histograms
    ]
    for name, channel in channels.items():
        warnings += summaries.blind_spots(channel, lowest) if is_quoted(name, lowest) else ()
    efficiencies = (
        list(premise.efficiencies(channels["boosted"], highest)) if "boosted" in channels else []
    )
    warnings += [
        f"The D_bc efficiency of {one.process} depends on the classifier score "
        f"(p = {one.p_value:.2g}), so one scale factor may not suit both boosted regions."
        for one in efficiencies
        if one.process != "signal, all" and one.p_value is not None and one.p_value < 0.01
    ]
    return results.model_copy(
        update={
            "warnings": warnings + results.warnings,
            "tagging": source.tagging,
            "thresholds": _thresholds(results),
            "quoted_on": {name: channel.split("count") for name, channel in channels.items()},
            "impacts": {
                name: summaries.impacts(channel, highest)
                for name, channel in channels.items()
                if is_quoted(name, highest)
            },
            "weighting_gains": [
                gain
                for name, channel in channels.items()
                if "weighted" in channel.histograms
                for luminosity in settings.luminosities
                for gain in weighting_gains(
                    name, channel.histograms, channel.bins(luminosity)[-1], luminosity
                )
            ],
            "efficiencies": efficiencies,
            "scores": [
                s for one in channels.values() for s in summaries.score_distributions(one, lowest)
            ],
            "cutflow": [e for one in channels.values() for e in summaries.cutflow(one, lowest)],
        }
    )


def _thresholds(results: Results) -> dict[str, dict[str, float]]:
    """The counting fits' cuts by luminosity, under their names in the analysis file."""
    names = {
        "boosted_signal": "boosted_score",
        "resolved_signal": "resolved_score",
        "resolved_exclusive": "resolved_score_in_combination",
    }
    found: dict[str, dict[str, float]] = {}
    for one in results.bins:
        if one.kind == "count" and one.region in names and one.score:
            cuts = found.setdefault(luminosity_key(one.luminosity), {})
            if one.region == "boosted_signal" and one.d_bc:
                cuts["d_bc"] = one.d_bc[0]
            cuts[names[one.region]] = one.score[0]
    return found
