"""Which point of a scan an excess belongs to.

Each point has its own bins, and signals leak into one another's. So the largest significance can
be at the wrong point, and only fits of the same bins can be compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.inference.fit import predict
from vcb_coffea.statistics.inference.likelihood import Likelihood
from vcb_coffea.statistics.inference.limits import Limits
from vcb_coffea.statistics.inference.minimise import FitError
from vcb_coffea.statistics.model.binned import Binned
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.workspace import build_workspace
from vcb_coffea.statistics.studies.fitter import Fitter


def with_errors_at(
    strength: float, model: Model, parts: Sequence[Binned], luminosity: float, settings: FitSettings
) -> Prediction:
    """The background alone, with the simulation's error on a signal of this strength."""
    parts = [part.with_signal_errors_scaled(strength) for part in parts]
    return predict(replace(model, strength=strength), parts, luminosity, settings)


def delta_chi2(
    fitter: Fitter, leading: str, luminosity: float, data_of: Callable[[Prediction], Array]
) -> dict[str, float]:
    """By fit: −2 ln L of its signal above the best one's, all in the bins of the leading fit."""
    inputs = fitter.inputs
    signals = {name: inputs.models[name, "measurement"].signal_samples for name in fitter.searches}
    every, channels = set().union(*signals.values()), inputs.histograms.channels
    own = inputs.parts(leading, "measurement", luminosity)
    shared = [part for part in own if every <= set(channels[part.entry.channel].samples)]
    if not shared or len(set(signals.values())) < len(signals):
        raise FitError(f"no region of {leading} has a signal sample for each point")

    def deviance(samples: tuple[str, ...]) -> float:
        model = inputs.models[leading, "measurement"].with_signal(samples)
        parts = [inputs.in_bins(model, part.entry, part.split, part.bins) for part in shared]
        strength = 0.0
        for _ in range(2):  # the first fit says how large the signal's errors are
            prediction = with_errors_at(strength, model, parts, luminosity, fitter.settings)
            workspace = build_workspace(prediction, data_of(prediction))
            fits = Limits(Likelihood(workspace, prediction.model.nominal))
            strength = fits.best.points[0, fits.likelihood.poi]
        return float(fits.best.deviance[0])

    found = {name: deviance(samples) for name, samples in signals.items()}
    return {name: value - min(found.values()) for name, value in found.items()}
