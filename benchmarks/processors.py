"""CPU time of the processors for each preselected event: python benchmarks/processors.py OUT

OUT is the output folder of `vcb demo`.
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


def main(out: str) -> None:
    # Each of the measurement's shifts would repeat most of the work.
    analysis = vcb.demo_analysis().changed(fit={"measurement": {"enabled": False}})
    prepared = vcb.prepare_analysis(analysis, out, vcb.RunOptions(workers=0, progress=False))
    slices = analysis.samples["ttbar"].slices
    for channel in ("boosted", "resolved"):
        events = vcb.open_events(slices[channel].files[0], dataset=f"ttbar/{channel}")
        events, processor, seconds = preselected(events, channel), prepared.processor(channel), []
        for _ in range(5):  # the first compiles, and loads the networks
            started = time.process_time()
            vcb.run_processor(processor, events)
            seconds.append(time.process_time() - started)
        print(f"{channel}: {min(seconds) / len(events) * 1e3:.3f} ms an event")


if __name__ == "__main__":
    main(*sys.argv[1:])
