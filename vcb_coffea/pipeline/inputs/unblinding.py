"""What must be settled about real data before they are shown."""

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.nanoaod import UNSET
from vcb_coffea.config.samples import dataset_name
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.store import read_header
from vcb_coffea.pipeline.inputs.files import dataset_files, is_tagged
from vcb_coffea.sources.detect import probe


def refuse_unvetted_data(analysis: Analysis) -> None:
    """Without a trigger and a mask, neither the simulation nor the luminosity describes data."""
    unsaid = []
    if analysis.nanoaod.require is None:
        unsaid.append("nanoaod.require (triggers and filters, or [] for none)")
    if analysis.nanoaod.lumi_mask == UNSET:
        unsaid.append("nanoaod.lumi_mask (a golden JSON file, or null for none)")
    if not unsaid:
        return
    listed = dataset_files(analysis, allow_missing=True)
    for name, sample in analysis.samples.items():
        for part in sample.parts if sample.role == "data" else ():
            # One file tells, as an analysis cannot mix NanoAOD with another source.
            for url in listed[dataset_name(name, part)][:1]:
                source = read_header(url).origin.source if is_tagged(url) else probe(url).kind
                if source == "nanoaod":
                    raise ConfigError(f"--unblind of NanoAOD needs {' and '.join(unsaid)}")
