"""CPU time of the processors for each preselected event: python benchmarks/processors.py OUT

OUT is the output folder of `vcb demo`. The script uses only names that release 0.1.0 also has, so
it times that too, from its own checkout and on its own demo. That demo's transformers are far
smaller than the default ones, which `--default-networks` puts in their place.
"""

import sys
import time

import awkward as ak

import vcb_coffea as vcb

EVENTS = 4000


def preselected(events: ak.Array, channel: str) -> ak.Array:
    if channel == "boosted":
        return events[~ak.is_none(events.w_candidate)][:EVENTS]
    return events[(events.n_leptons == 1) & (ak.num(events.jets) >= 4)][:EVENTS]


def with_default_networks(analysis: vcb.Analysis) -> vcb.Analysis:
    """They are hardly trained, as their weights do not change the time."""
    classifier = {"folds": 2, "epochs": 1, "epoch_size": 512}
    changes = {
        channel: type(getattr(analysis, channel))(classifier=classifier)
        for channel in ("boosted", "resolved")
    }
    return analysis.model_copy(update=changes)


def main(out: str, option: str = "") -> None:
    analysis = vcb.demo_analysis()
    if option == "--default-networks":
        analysis = with_default_networks(analysis)
    if hasattr(analysis.fit, "measurement"):
        # Like for like: each of the measurement's ten shifts would repeat most of the work.
        analysis = analysis.changed(fit={"measurement": {"enabled": False}})
    prepared = vcb.prepare_analysis(analysis, out, vcb.RunOptions(workers=0, progress=False))
    slices = analysis.samples["ttbar"].slices
    for channel in ("boosted", "resolved"):
        name = channel if channel in slices else "pt200-300_cq"
        events = vcb.open_events(slices[name].files[0], dataset=f"ttbar/{name}")
        events, processor, seconds = preselected(events, channel), prepared.processor(channel), []
        for _ in range(5):  # the first compiles, and loads the networks
            started = time.process_time()
            vcb.run_processor(processor, events)
            seconds.append(time.process_time() - started)
        print(f"{channel}: {min(seconds) / len(events) * 1e3:.3f} ms an event")


if __name__ == "__main__":
    main(*sys.argv[1:])
