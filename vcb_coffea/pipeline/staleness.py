"""Whether stored histograms are still those that an analysis would fill."""

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.pipeline.cache.checksums import Checksums, stamp
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.cache.histogram_key import settings_key
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.inputs.files import dataset_files
from vcb_coffea.pipeline.inputs.recipe import TagRecipe
from vcb_coffea.pipeline.processors import read_processors
from vcb_coffea.pipeline.stages.histograms import HISTOGRAMS, SEALED_DATA, STAGE

_REMEDY = "`vcb run` redoes only what is needed"


def refuse_damaged(folder: OutputFolder) -> None:
    """Histograms that were copied here without their record have only ZIP's own checksums."""
    for name in folder.outputs_of(STAGE).intersection([HISTOGRAMS, SEALED_DATA]):
        if not folder.is_as_written(STAGE, name):
            raise ConfigError(f"{folder / name} is damaged, or was not finished; {_REMEDY}")


def refuse_stale(histograms: AnalysisHistograms, analysis: Analysis, folder: OutputFolder) -> None:
    then, fit = histograms.provenance, analysis.fit

    def stale(what: str) -> ConfigError:
        return ConfigError(f"{folder / HISTOGRAMS} {what}; {_REMEDY}")

    if then.get("settings_key") != settings_key(analysis, read_processors(analysis)):
        raise stale("was filled with other samples, cuts, systematics, networks or code")
    for part, wanted in (("weighting", fit.weighting), ("measurement", fit.measurement)):
        if wanted.enabled and not then[f"with_{part}"]:
            raise stale(f"was filled without fit.{part}")
    models = {role: model for role, model in then["models"].items() if model["sha256"]}
    recipe = TagRecipe.of(analysis)
    for role, model in models.items():
        if recipe.identity_of(role) != (model["sha256"], model["reading"]):
            raise stale(f"was filled with another models.{role}")

    checksums = Checksums(folder)
    for name, urls in dataset_files(analysis, allow_missing=True).items():
        urls = [url for url in urls[: then["max_files"]] if url not in then["skipped_files"]]
        try:
            now = digest(sorted(stamp(url, checksums.known(url))[1] for url in urls))
        except FileNotFoundError as error:
            raise stale(f"was filled from {error.filename}, which is gone") from error
        if now == then["file_checksums"][name]:
            continue
        if changed := set(urls).symmetric_difference(then["files"][name]):
            raise stale(f"was filled with other files of {name}, such as {min(changed)}")
        raise stale(f"was filled before a file of {name} changed")
