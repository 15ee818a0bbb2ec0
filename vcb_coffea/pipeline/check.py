"""Check an analysis and its inputs without running it."""

from collections import Counter
from dataclasses import dataclass, field

from vcb_coffea.channels.variations import FlavourUncertainties
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.samples import dataset_name
from vcb_coffea.errors import BadFileError, InputError, VcbError
from vcb_coffea.events.store import read_header
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.cluster import Cluster
from vcb_coffea.pipeline.fit import fit_configurations
from vcb_coffea.pipeline.inputs import dataset_files, is_tagged
from vcb_coffea.pipeline.kept import refuse_repeats
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.processors import read_processors
from vcb_coffea.pipeline.recipe import TagRecipe
from vcb_coffea.pipeline.shelf import Piece
from vcb_coffea.pipeline.train import load_named
from vcb_coffea.sources.delphes import describe
from vcb_coffea.sources.detect import RootFile, probe

# Fewer files are opened here, which is quicker than starting a cluster.
_FILES_FOR_A_CLUSTER = 50


@dataclass
class DatasetSummary:
    role: str
    cross_section: float | None
    events: int = 0
    formats: Counter[str] = field(default_factory=Counter)


@dataclass
class Checked:
    datasets: dict[str, DatasetSummary]
    problems: list[str]


def _try_probe(url: str) -> RootFile | str:
    try:
        return probe(url)
    except (BadFileError, InputError) as error:
        return str(error)


def _probe_all(urls: list[str], options: RunOptions) -> dict[str, RootFile | str]:
    if len(urls) < _FILES_FOR_A_CLUSTER and options.scheduler is None:
        return {url: _try_probe(url) for url in urls}
    with Cluster(options) as cluster:
        futures = cluster.client.map(_try_probe, urls, pure=False)
        return dict(zip(urls, cluster.client.gather(futures), strict=True))


def check_analysis(analysis: Analysis, options: RunOptions | None = None) -> Checked:
    """A fault of the analysis itself is raised. Those of its input files are all listed."""
    read_processors(analysis)
    fit_configurations(analysis)
    FlavourUncertainties.load(analysis.flavour_tag_uncertainties)
    for channel in TOPOLOGIES:
        section = getattr(analysis, channel)
        if section.classifier.model is not None:
            load_named(section.classifier.model, channel, section.max_jets)
    listed = dataset_files(analysis, allow_missing=True)
    recipe = TagRecipe.of(analysis)
    to_open = [url for urls in listed.values() for url in urls if not is_tagged(url)]
    opened = _probe_all(to_open, options or RunOptions())

    datasets, problems, kept = {}, [], []
    seen: dict[int, str] = {}
    for sample_name, sample in analysis.samples.items():
        for part_name, part in sample.parts.items():
            name = dataset_name(sample_name, part_name)
            datasets[name] = summary = DatasetSummary(sample.role, part.cross_section)
            for url in listed[name]:
                if isinstance(file := opened.get(url), str):
                    problems.append(file)
                    continue
                try:
                    if file is None:
                        kept.append(Piece(url, header := read_header(url)))
                        recipe.check(header, url)
                        kind, events = "tagged", header.totals.n_events
                    else:
                        kind, events = file.kind, file.entries
                        recipe.written(kind)
                        if (twin := seen.setdefault(file.file_id, url)) != url:
                            problems.append(f"{url} is a copy of {twin}")
                        if kind == "delphes" and events and not summary.events:
                            problems += [f"{url}: {text}" for text in describe(url).problems]
                except (BadFileError, InputError) as error:
                    problems.append(str(error))
                else:
                    summary.formats[kind] += 1
                    summary.events += events
            if not summary.events:
                problems.append(f"{name}: has no events")
    try:
        refuse_repeats(kept)
    except VcbError as error:
        problems.append(str(error))
    return Checked(datasets, problems)
