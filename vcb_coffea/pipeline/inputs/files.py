"""The files of an analysis."""

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.samples import dataset_name
from vcb_coffea.sources.patterns import expand


def dataset_files(analysis: Analysis, allow_missing: bool = False) -> dict[str, list[str]]:
    """The files of each dataset."""
    places, patterns = {}, {}
    for name, sample in analysis.samples.items():
        for part_name, part in sample.parts.items():
            where = f"samples.{name}{f'.slices.{part_name}' if part_name else ''}.files"
            places[dataset_name(name, part_name)], patterns[where] = where, part.files
    found = expand(patterns, allow_missing)
    return {dataset: found[where] for dataset, where in places.items()}


def is_tagged(url: str) -> bool:
    return url.lower().endswith(".parquet")
