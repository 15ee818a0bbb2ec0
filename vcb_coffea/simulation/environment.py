"""The installation of ROOT, Pythia 8 and Delphes, and our driver built against it."""

import hashlib
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from vcb_coffea.simulation.errors import SimulationError

VARIABLE = "VCB_SIMULATION_ENV"
PACKAGES = ("delphes=3.5.1", "pythia8=8.312")
NATIVE = Path(__file__).parent / "native"
_LIBRARIES = (
    "Delphes",
    "pythia8",
    "Core",
    "RIO",
    "Tree",
    "MathCore",
    "Physics",
    "Matrix",
    "z",
    "dl",
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vcb-coffea"


def default_prefix() -> Path:
    return Path(os.environ.get(VARIABLE) or cache_folder() / "simulation")


@dataclass(frozen=True)
class Environment:
    """A prefix under which all three programs are installed: bin, include, lib, cards, share."""

    prefix: Path

    @classmethod
    def find(cls, prefix: Path | None = None) -> "Environment":
        environment = cls((prefix or default_prefix()).expanduser().resolve())
        if missing := environment.missing():
            raise SimulationError(
                f"{environment.prefix} has no {missing}. Run `vcb simulate --setup`, or name an "
                f"installation of ROOT, Pythia 8 and Delphes with --environment or {VARIABLE}."
            )
        return environment

    @classmethod
    def create(cls, prefix: Path | None = None) -> "Environment":
        """Install from conda-forge, unless the prefix already has all that is needed."""
        environment = cls((prefix or default_prefix()).expanduser().resolve())
        if not environment.missing():
            return environment
        if environment.prefix.exists() and any(environment.prefix.iterdir()):
            raise SimulationError(
                f"{environment.prefix} is not empty, but has no {environment.missing()}. "
                "Remove it, or name another folder with --environment."
            )
        installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if installer is None:
            raise SimulationError("--setup needs micromamba, mamba or conda on the PATH")
        if environment.prefix.exists():
            environment.prefix.rmdir()  # the installers refuse a folder that they did not make
        command = [installer, "create", "--yes", "--prefix", str(environment.prefix)]
        command += ["--override-channels", "--channel", "conda-forge", *PACKAGES]
        if subprocess.run(command, check=False).returncode:
            raise SimulationError(f"this failed: {shlex.join(command)}")
        return cls.find(environment.prefix)

    def missing(self) -> str | None:
        needed = (
            "bin/root-config",
            "include/modules/Delphes.h",
            "include/Pythia8/Pythia.h",
            "share/Pythia8/xmldoc",
            "cards/delphes_card_CMS_PileUp.tcl",
        )
        return next((name for name in needed if not (self.prefix / name).exists()), None)

    def variables(self) -> dict[str, str]:
        """What activating the installation would set."""
        return os.environ | {
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
            "PYTHIA8DATA": str(self.prefix / "share/Pythia8/xmldoc"),
            "ROOTSYS": str(self.prefix),
        }

    def driver(self) -> Path:
        """The job program, compiled on first use and again when it or Delphes changes."""
        digest = hashlib.sha256(os.fsencode(self.prefix))
        headers = ("include/classes/DelphesClasses.h", "include/Pythia8/Pythia.h")
        sources = [*sorted(NATIVE.glob("*.h")), NATIVE / "driver.cc"]
        for path in (*sources, *(self.prefix / header for header in headers)):
            digest.update(path.read_bytes())
        program = cache_folder() / "drivers" / digest.hexdigest()[:16]
        program.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(program.with_suffix(".lock")):
            if not program.exists():
                self._compile(program.with_suffix(".part"))
                program.with_suffix(".part").rename(program)
        return program

    def _compile(self, output: Path) -> None:
        compiler = self._run([str(self.prefix / "bin/root-config"), "--cxx"]).strip()
        flags = self._run([str(self.prefix / "bin/root-config"), "--auxcflags"]).split()
        headers = self._run([str(self.prefix / "bin/root-config"), "--incdir"]).strip()
        library = self.prefix / "lib"
        command = [compiler, "-O2", "-w", *flags, f"-I{headers}", f"-I{self.prefix / 'include'}"]
        command += [str(NATIVE / "driver.cc"), "-o", str(output), f"-L{library}"]
        command += ["-Xlinker", f"-rpath={library}", *(f"-l{name}" for name in _LIBRARIES)]
        self._run(command)

    def _run(self, command: list[str]) -> str:
        try:
            done = subprocess.run(
                command, env=self.variables(), capture_output=True, text=True, check=False
            )
        except OSError as error:
            raise SimulationError(f"cannot run {command[0]}: {error.strerror}") from error
        if done.returncode:
            lines = done.stderr.splitlines() or ["no message"]
            cause = next((line for line in lines if "error" in line), lines[-1])
            raise SimulationError(f"cannot build against {self.prefix}: {cause}")
        return done.stdout
