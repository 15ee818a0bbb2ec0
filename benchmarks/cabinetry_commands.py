"""Plain `cabinetry` on workspaces: python benchmarks/cabinetry_commands.py OUT [NAME...]

OUT is the output folder of a run, and NAME a pattern such as `combined_*`; all by default. For each
workspace it prints cabinetry's errors on mu over that of results.json, and each command's seconds.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

COMMANDS = {
    "fit": ["fit", "{}"],
    "minos": ["fit", "--minos", "mu", "{}"],
    "scan": ["scan", "{}", "mu"],
    "ranking": ["ranking", "{}"],
}
ERRORS = {"fit": r"mu +=.* \+/- (\S+)", "minos": r"mu +=.* -(\S+) \+(\S+)"}


def run(command: str, workspace: Path, error: float) -> str:
    arguments = [word.format(workspace) for word in COMMANDS[command]]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    with tempfile.TemporaryDirectory() as figures:
        program = Path(sys.executable).with_name("cabinetry")
        done = subprocess.run([program, *arguments], cwd=figures, capture_output=True, text=True)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    if done.returncode:
        return f"{command} FAILED ({done.stderr.strip().splitlines()[-1]})"
    sides = re.findall(f"({ERRORS[command]})", done.stderr)[-1][1:] if command in ERRORS else ()
    ratios = "".join(f" {float(side) / error:.3f}" for side in sides)
    return f"{command}{ratios} ({seconds:.0f} s)"


def main(out: Path, patterns: list[str]) -> None:
    results = json.loads((out / "results.json").read_text())
    for table in ("precision", "measurement"):
        for quoted in (one for fit in results[table].values() for one in fit.values()):
            workspace = out / (quoted["workspace"] or "")
            if quoted["total"] and any(fnmatch(workspace.stem, one) for one in patterns):
                found = (run(command, workspace, 2 * quoted["total"]) for command in COMMANDS)
                print(f"{workspace.stem}:", ", ".join(found), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["*"])
