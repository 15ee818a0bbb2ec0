"""Bundle the demo: python demo/bundle.py SAMPLES SLICE WORK

SAMPLES and SLICE are folders that `vcb simulate` wrote (see make.sh). SAMPLES is tagged and kept
as one Parquet file a slice. SLICE is kept as Delphes files, for the demo to tag. The classifiers
are then trained on both, in WORK.
"""

import shutil
import sys
from pathlib import Path

from ruamel.yaml import YAML

import vcb_coffea as vcb
from vcb_coffea.events.store import from_parquet, to_parquet
from vcb_coffea.events.tagged import join

HERE = Path(__file__).parent
CHANNELS = ("boosted", "resolved")


def read_samples(folder: Path) -> dict:
    return YAML(typ="safe").load(folder / "samples.yml")["samples"]


def bundle_events(simulated: Path, bundled_slice: Path, work: Path) -> dict:
    samples, to_tag = read_samples(simulated), read_samples(bundled_slice)
    compact = {"sophon": "compact", "sophon_ak4": "compact"}
    tagged = vcb.tag_files(simulated / "*/*/*.root", work, **compact).pieces
    for folder in ("tagged", "delphes"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
        (HERE / folder).mkdir()
    for sample, entry in samples.items():
        for name, part in entry["slices"].items():
            pieces = [
                p for file in sorted(simulated.glob(part["files"])) for p in tagged[str(file)]
            ]
            chunks = [from_parquet(Path(p.location).read_bytes(), p.location) for p in pieces]
            part["files"] = [f"tagged/{sample}-{name}.parquet"]
            (HERE / part["files"][0]).write_bytes(to_parquet(join(chunks)))
            if extra := to_tag.get(sample, {}).get("slices", {}).get(name):
                (file,) = bundled_slice.glob(extra["files"])
                part["files"].append(f"delphes/{sample}-{name}.root")
                shutil.copyfile(file, HERE / part["files"][1])
    return samples


def main(simulated: Path, bundled_slice: Path, work: Path) -> None:
    yaml, file = YAML(), HERE / "analysis.yml"
    yaml.default_flow_style, yaml.width = None, 140
    content = yaml.load(file)
    content["samples"] = bundle_events(simulated, bundled_slice, work)
    yaml.dump(content, file)

    untrained = {channel: {"classifier": {"model": None}} for channel in CHANNELS}
    vcb.prepare_analysis(vcb.demo_analysis().changed(**untrained), work)
    shutil.rmtree(HERE / "classifiers", ignore_errors=True)
    shutil.copytree(work / "classifiers", HERE / "classifiers")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
