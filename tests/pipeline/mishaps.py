"""Kill runs and damage their files, and run them again: python mishaps.py FOLDER SEED ROUNDS

Every run is a fork of this process, which has imported and compiled what they need.
"""

import itertools
import os
import random
import shutil
import signal
import sys
import traceback
from pathlib import Path

import vcb_coffea as vcb
import vcb_coffea.report.page
import vcb_coffea.statistics.study
from vcb_coffea.errors import VcbError

OPTIONS = vcb.RunOptions(workers=0, progress=False, chunk_size=50)
CHANGES = ("os.rename", "os.remove", "os.rmdir")


def forked(work):
    """Its exit code, or minus the signal that killed it."""
    if not (child := os.fork()):
        try:
            os._exit(work() or 0)
        except BaseException:
            traceback.print_exc()
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def run(analysis, out, kill_at=None):
    """Is killed just before one of its changes to `out`, or else gives how many there were."""
    count = itertools.count()

    def watch(event, arguments):
        is_write = event == "open" and "w" in str(arguments[1])
        is_change = (is_write or event in CHANGES) and str(arguments[0]).startswith(str(out))
        if is_change and next(count) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def work():
        sys.addaudithook(watch)
        vcb.run_analysis(analysis, out, OPTIONS)
        return min(next(count), 254)

    changes = forked(work)
    assert changes != 255, "the run failed"
    return changes


def state(out):
    """All but what holds the time of writing, what was set aside, and unfinished files."""
    found = {}
    for path in filter(Path.is_file, out.rglob("*")):
        name = path.relative_to(out)
        if not ({"kept", "earlier", "stages"} & set(name.parts) or path.name.startswith(".")):
            found[str(name)] = path.suffix in (".root", ".zip", ".pdf") or path.read_bytes()
    for name, channel in vcb.AnalysisHistograms.load(out / "histograms.zip").channels.items():
        found |= {f"{name} {key}": h.view().tobytes() for key, h in channel.entries.items()}
    return found


def damage(out, dice):
    """Each kind of file is as likely, as there are many more of some."""
    every = sorted(path for path in out.rglob("*") if path.is_file() and path.stat().st_size)
    kind = dice.choice(sorted({path.relative_to(out).parts[0] for path in every}))
    path = dice.choice([path for path in every if path.relative_to(out).parts[0] == kind])
    content = bytearray(path.read_bytes())
    at, how = dice.randrange(len(content)), dice.choice(["flip", "cut", "delete"])
    content[at] ^= 1 << dice.randrange(8)
    if how == "delete":
        path.unlink()
    else:
        path.write_bytes(content[:at] if how == "cut" else content)
    return path


def refit(analysis, out, path, expected):
    try:
        return int(vcb.fit_analysis(analysis, out, options=OPTIONS) != expected)
    except VcbError as error:
        return int(path.name not in str(error))


def main(folder, seed, rounds):
    analysis = vcb.Analysis.load(folder / "analysis.yml")
    other = analysis.changed(boosted={"classifier": {"seed": 2}}, margins={"jet_pt": 21})
    vcb.open_events(analysis.samples["ttbar"].files, analysis=analysis)
    finished, out = folder / "finished", folder / "out"
    changes, expected = run(analysis, finished), state(finished)
    results = vcb.Results.load(finished / "results.json")
    for number in range(rounds):
        dice = random.Random(f"{seed} {number}")
        kind = ("kill", "damage", "kill another", "damage")[number % 4]
        shutil.rmtree(out, ignore_errors=True)
        if kind != "kill":
            shutil.copytree(finished, out)
        if kind == "damage":
            path = damage(out, dice)
            print(number, kind, path, flush=True)
            damaged = path.read_bytes() if path.exists() else None
            assert forked(lambda path=path: refit(analysis, out, path, results)) == 0
        else:
            print(number, kind, at := dice.randrange(changes), flush=True)
            assert run(analysis if kind == "kill" else other, out, at) == -signal.SIGKILL
        run(analysis, out)
        found = state(out)
        assert not (wrong := [n for n in expected | found if expected.get(n) != found.get(n)]), (
            wrong
        )
        if kind == "damage" and "stages" not in path.parts:
            assert path.read_bytes() != damaged


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
