"""What can go wrong outside Python."""

from vcb_coffea.errors import VcbError


class SimulationError(VcbError):
    """Pythia or Delphes is missing, or fails."""


class CrashError(SimulationError):
    """A job died of a memory fault, which another seed is likely to avoid."""
