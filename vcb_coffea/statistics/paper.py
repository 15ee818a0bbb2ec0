"""The paper's published yields, sent through the same workspaces and fits as our own."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from vcb_coffea.config.fit import FitSettings, Shape
from vcb_coffea.report.page import write_report
from vcb_coffea.statistics import published
from vcb_coffea.statistics.campaign import run_campaign
from vcb_coffea.statistics.fit import NoResult
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.records import Kind
from vcb_coffea.statistics.regions import FLAVOUR_TAG, Bin, Regions
from vcb_coffea.statistics.results import Results

CAVEATS = [
    "Yields from Table C1 of arXiv:2503.00118, with no simulation statistics.",
    "The flavour-tagging terms are inputs tuned to the paper: that column, the totals and the "
    "combination are not reproduced.",
]


class PaperYields:
    variations = frozenset({f"{FLAVOUR_TAG}tuned_shared", f"{FLAVOUR_TAG}tuned_resolved"})

    def regions(
        self, fit: str, luminosity: float, kind: Kind = "count", flavour_tag_scale: float = 1.0
    ) -> list[Regions]:
        if kind == "shape":
            raise NoResult("absent", "the paper gives single bins only")
        signal_region = np.array(published.BOOSTED_SIGNAL_REGION)
        # Only exclusive regions give Table 1, though the text has one include the other.
        calibration = np.array(published.PAST_D_BC) - signal_region
        boosted = _regions(
            "boosted",
            {"boosted_signal": signal_region, "boosted_calibration": calibration},
            {"shared": np.array([published.TUNED_LOG_KAPPA["boosted"], 0])},
        )
        size, correlation = published.TUNED_LOG_KAPPA["resolved"], published.TUNED_CORRELATION
        sizes = {"shared": size * correlation, "resolved": size * np.sqrt(1 - correlation**2)}
        yields = np.array(published.RESOLVED_SIGNAL_REGION)
        exclusive = yields * published.RESOLVED_SHARE_WITHOUT_OVERLAP
        channels = {
            "boosted": [boosted],
            "resolved": [_regions("resolved", {"resolved_signal": yields}, sizes)],
            "combined": [boosted, _regions("resolved", {"resolved_exclusive": exclusive}, sizes)],
        }
        return [regions.with_flavour_tag_scaled(flavour_tag_scale) for regions in channels[fit]]

    def count_beside_shape(self, fit: str, luminosity: float) -> list[Regions]:
        return self.regions(fit, luminosity)

    def observed(self, channels: list[Regions]) -> Mapping[str, Array]:
        raise NoResult("absent", "the paper has no data")


def run_paper(out: Path, settings: FitSettings | None = None) -> Results:
    """Write results.json, report.html and the workspaces for the paper's yields."""
    settings = (settings or FitSettings()).model_copy(update={"shape": Shape(enabled=False)})
    provenance = {"yields": "arXiv:2503.00118, Table C1", "fit": settings.model_dump(mode="json")}
    results = run_campaign(PaperYields(), settings, out)
    results = results.model_copy(update={"caveats": CAVEATS, "provenance": provenance})
    write_report(results, out)
    results.save(out / "results.json")
    return results


def _regions(
    channel: str, yields: dict[str, Array], log_kappas: Mapping[str, Array | float]
) -> Regions:
    nominal = np.stack(list(yields.values()), axis=1) / published.LUMINOSITY
    ups = {name: np.exp(size) * np.ones_like(nominal) for name, size in log_kappas.items()}
    return Regions(
        channel=channel,
        bins=tuple(Bin(region) for region in yields),
        nominal=nominal,
        variance=np.zeros_like(nominal),
        signal_variance=0.0,
        covariance=np.zeros((len(yields), len(yields))),
        variations={f"{FLAVOUR_TAG}tuned_{name}": (up, 1 / up) for name, up in ups.items()},
    )
