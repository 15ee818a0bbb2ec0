"""The histograms that cabinetry reads, for one luminosity."""

from dataclasses import dataclass

import numpy as np

from vcb_coffea.statistics.correlations import split_covariance
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.regions import PROCESSES, SIMULATION, Regions

UNITARITY = "_unitarity"
WITH_HADRONIC_W = ("top_bc", "hadronic_w")
SAMPLES = (*PROCESSES, *(process + UNITARITY for process in WITH_HADRONIC_W))


@dataclass(frozen=True)
class Template:
    """One sample in one region."""

    region: str
    sample: str
    yields: Array
    errors: Array
    variations: dict[str, tuple[Array, Array]]
    """Up and down factors, for the systematics that move it."""

    @property
    def scales_with_mu(self) -> bool:
        return self.sample == "signal" or self.sample.endswith(UNITARITY)

    def expected(self, mu: float, lambda_bc: float) -> Array:
        """The true yields, from the physics and not from any fit's configuration."""
        tagged = self.region.startswith("boosted") and self.sample.startswith(("signal", "top_bc"))
        return self.yields * (mu if self.scales_with_mu else 1) * (lambda_bc if tagged else 1)


def make_templates(regions: Regions, luminosity: float, vcb_sm: float) -> list[Template]:
    """A sample with no yield in a region is left out there, as it would make pyhf give NaN."""
    r = vcb_sm**2 / 2
    nominal = regions.nominal * luminosity
    total = nominal.sum(axis=0)
    independent, shifts = split_covariance(regions.covariance * luminosity**2, total)
    correlated = {
        f"{SIMULATION}{regions.channel}_{number}": (np.exp(shift / total), np.exp(-shift / total))
        for number, shift in enumerate(shifts, start=1)
    }
    # pyhf uses only the sum of the samples' variances; the shares keep each histogram meaningful.
    shares = np.where(nominal != 0, np.maximum(regions.variance, 1e-12 * regions.nominal**2), 0)
    errors = np.sqrt(independent * shares / shares.sum(axis=0))

    templates = []
    for region, columns in regions.columns.items():
        for row, process in enumerate(PROCESSES):
            yields, error = nominal[row, columns], errors[row, columns]
            if not yields.any():
                continue
            own = _select(
                {n: (u[row], d[row]) for n, (u, d) in regions.variations.items()}, columns
            )
            if process in WITH_HADRONIC_W:
                yields = yields / (1 - r)
                templates.append(Template(region, process + UNITARITY, -r * yields, 0 * error, own))
            templates.append(
                Template(region, process, yields, error, own | _select(correlated, columns))
            )
    return templates


def _select(
    variations: dict[str, tuple[Array, Array]], columns: list[int]
) -> dict[str, tuple[Array, Array]]:
    return {
        name: (up[columns], down[columns])
        for name, (up, down) in variations.items()
        if np.abs([up[columns] - 1, down[columns] - 1]).max() > 1e-9
    }
