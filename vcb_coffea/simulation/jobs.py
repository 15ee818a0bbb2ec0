"""Runs of the driver, each in a folder of its own."""

import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vcb_coffea.events.simulated import Summary
from vcb_coffea.simulation import cards, lhe
from vcb_coffea.simulation.environment import NATIVE, Environment
from vcb_coffea.simulation.errors import CrashError, SimulationError
from vcb_coffea.simulation.manifest import Job
from vcb_coffea.simulation.order import Order
from vcb_coffea.simulation.processes import PROCESSES
from vcb_coffea.simulation.settings import Slice

ATTEMPTS = 4
CROSS_SECTION_EVENTS = 20_000
WORK_PREFIX = ".job-"
PYTHIA_CARD = "pythia.cmnd"
# ROOT catches these faults and exits with 128 + its own number for them, 0 to 2.
_CRASHES = {-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT, 128, 129, 134, 139}

Progress = Callable[[int], None]


class Runner:
    """Starts drivers from any thread, and ends those still running when told to stop."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._driver = environment.driver()
        self._running: set[subprocess.Popen[str]] = set()
        self._stopped = False
        self._lock = threading.Lock()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in self._running:
                process.kill()

    def leading_order_share(self, piece: Slice, folder: Path) -> float:
        """The slice's cross section over the whole process's at 13 TeV, both at leading order.

        The seed is fixed so that all slices have one denominator.
        """
        found = []
        for settings in cards.cross_section_settings(piece):
            with _work_folder(folder) as work:
                card = cards.pythia_card(settings, CROSS_SECTION_EVENTS, seed=1)
                found.append(self._run(work, card, ["cross-section"], folder))
        return found[0].generator_cross_section / found[1].generator_cross_section

    def minimum_bias(self, destination: Path, events: int, seed: int, energy: float) -> None:
        with _work_folder(destination.parent) as work:
            card = cards.pythia_card([cards.beams(energy), *cards.MINIMUM_BIAS], events, seed)
            self._run(work, card, ["minimum-bias"], destination.parent)
            (work / cards.PILE_UP_FILE).rename(destination)

    def events(self, order: Order, span: range, folder: Path, progress: Progress) -> Job:
        """Make a job's file in `folder`. With pile-up, Delphes crashes now and then."""
        for attempt in range(ATTEMPTS - 1):
            try:
                return self._events(order, span, folder, progress, attempt)
            except CrashError:
                progress(0)
        return self._events(order, span, folder, progress, ATTEMPTS - 1)

    def _events(
        self, order: Order, span: range, folder: Path, progress: Progress, attempt: int
    ) -> Job:
        piece = order.slice
        seed = piece.job_seed(span.start, attempt)
        with _work_folder(folder) as work:
            if piece.lhe:
                source, part = Path(piece.lhe.path), work / cards.LHE_FILE
                has_weights = bool(order.lhe_weights)
                lhe.copy_events(source, span.start, len(span), part, has_weights=has_weights)
            elif piece.resonances and piece.pt_max:
                # With spares for the few that Pythia cannot shower.
                count, pt = len(span) + len(span) // 50 + 10, (piece.pt_min, piece.pt_max)
                with (work / cards.LHE_FILE).open("w") as stream:
                    stream.writelines(piece.resonances.les_houches(pt, count, seed, piece.energy))
            (work / "stock").symlink_to(self._environment.prefix / "cards")
            (work / cards.PILE_UP_FILE).symlink_to(folder.resolve() / cards.PILE_UP_FILE)
            (work / "before.tcl").write_text(cards.before_card(piece))
            (work / "after.tcl").write_text(cards.after_card(piece))
            (work / "leaves.txt").write_text("\n".join(cards.leaves(piece)))
            (work / "lhe_weights.txt").write_text("".join(f"{n}\n" for n in order.lhe_weights))
            (work / "description.json").write_text(order.description(span, seed).model_dump_json())
            shutil.copy(NATIVE / PROCESSES[piece.process].card, work / "detector.tcl")
            detector = piece.card.path if piece.card else "detector.tcl"
            card = cards.pythia_card(cards.event_settings(piece, order.matching), len(span), seed)
            arguments = ["events", "before.tcl", detector, "after.tcl"]
            summary = self._run(work, card, arguments, folder, progress)
            name = file_name(span.start)
            (work / "events.root").rename(folder / name)
        return Job(**summary.model_dump(), file=name, first=span.start, size=len(span), seed=seed)

    def _run(
        self,
        work: Path,
        pythia_card: str,
        arguments: list[str],
        folder: Path,
        progress: Progress = lambda _: None,
    ) -> Summary:
        (work / PYTHIA_CARD).write_text(pythia_card)
        with self._lock:
            if self._stopped:
                raise SimulationError("stopped")
            process = subprocess.Popen(
                [self._driver, *arguments],
                cwd=work,
                env=self._environment.variables(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            self._running.add(process)
        output = []
        with process:
            for line in process.stdout or ():
                if line.startswith("progress "):
                    progress(int(line.split()[1]))
                else:
                    output.append(line)
        with self._lock:
            self._running.remove(process)
        if process.returncode == 0:
            return Summary.model_validate_json((work / "summary.json").read_text())
        if self._stopped or process.returncode == -signal.SIGINT:
            raise SimulationError("stopped")
        log = folder / "failed_job.log"
        log.write_text("".join(output))
        failure = CrashError if process.returncode in _CRASHES else SimulationError
        raise failure(f"{_cause(output, process.returncode)}\nThe job's output is in {log}")


def file_name(first_event: int) -> str:
    return f"events_{first_event:09d}.root"


def _cause(output: list[str], status: int) -> str:
    ours = [line.removeprefix("failed: ").strip() for line in output if line.startswith("failed: ")]
    theirs = [f"  {line.strip()}" for line in output if line.startswith("pythia: ")]
    return "\n".join([ours[0] if ours else f"a job ended with status {status}", *theirs[:5]])


@contextmanager
def _work_folder(parent: Path) -> Iterator[Path]:
    """Beside the results, so that a finished file moves there in one step."""
    with tempfile.TemporaryDirectory(prefix=WORK_PREFIX, dir=parent) as name:
        yield Path(name)
