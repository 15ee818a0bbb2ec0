"""Run as a script: becomes the command that follows it, which then ends when its parent does.

`preexec_fn` could ask for the same, but it makes Python fork, and gRPC's fork handlers now and
then crash the child of a process that has a connection open.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.execv(sys.argv[1], sys.argv[1:])
