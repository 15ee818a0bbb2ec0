"""Everything that the statistical study finds, as results.json holds it."""

from typing import Any

from pydantic import BaseModel

from vcb_coffea.results import records

FORMAT_VERSION = 2

#: By fit, then by luminosity as `luminosity_key` writes it.
PrecisionTable = dict[str, dict[str, records.Precision]]


def luminosity_key(luminosity: float) -> str:
    return f"{luminosity:g}"


class Content(BaseModel):
    model_config = records.Record.model_config

    format_version: int = FORMAT_VERSION
    caveats: list[str] = []
    models: dict[str, str] = {}
    warnings: list[str] = []
    measurement: PrecisionTable = {}
    precision: PrecisionTable
    shape_precision: PrecisionTable = {}
    """Only results stored by release 0.2.0 or earlier have this, and `shape_gains`."""
    limits: dict[str, dict[str, records.Limit]] = {}
    """By the point of the scan, such as a mass, and then by luminosity."""
    scan: records.Scan | None = None
    quantities: dict[str, records.Quantity] = {}
    """By fit, for those that measure something other than |Vcb|."""
    observed: list[records.Measurement] = []
    blind: bool = False
    """There are data, but neither |Vcb| nor the signal-enriched bins are given."""
    background_only: list[records.Measurement] = []
    """Fits of the bins that are not blind, with no signal. Only `goodness_of_fit` is set."""
    energy: float | None = None
    """√s in TeV, if the samples record it."""
    is_trial: bool = False
    """Made with `--max-files`."""
    luminosities: list[float]
    vcb_sm: float
    injected: dict[str, float]
    asimov: list[records.Measurement] = []
    thresholds: dict[str, dict[str, float]] = {}
    quoted_on: dict[str, str] = {}
    bins: list[records.BinYields] = []
    declarations: list[records.Declaration] = []
    variations: list[records.Variation] = []
    curves: list[records.Curve] = []
    two_experiments: list[records.TwoExperiments] = []
    shape_gains: list[records.ShapeGain] = []
    impacts: dict[str, dict[str, float]] = {}
    diagnostics: records.Diagnostics | None = None
    toys: list[records.ToyStudy] = []
    tagging: dict[str, records.Tagging] = {}
    weighting_gains: list[records.WeightingGain] = []
    efficiencies: list[records.Efficiency] = []
    premise_shifts: list[records.PremiseShift] = []
    scores: list[records.ScoreDistribution] = []
    distributions: list[records.Distribution] = []
    labels: dict[str, str] = {}
    """How legends name each process."""
    cutflow: list[records.CutflowEntry] = []
    provenance: dict[str, Any] = {}

    def quantity_of(self, fit: str) -> records.Quantity:
        vcb = records.Quantity(name="|Vcb|", unit="", value=self.vcb_sm, power=2)
        return self.quantities.get(fit, vcb)
