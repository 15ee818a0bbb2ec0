"""The server's own Python environment, since NVIDIA's build needs NumPy 1."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from vcb_coffea.errors import ServerError
from vcb_coffea.serving.gpu import GPU_RUNTIME, require_usable_gpu

PYTRITON = "0.7.0"
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_ELSEWHERE = "Use `vcb repository` with NVIDIA's container instead."


@dataclass(frozen=True)
class Environment:
    folder: Path

    @property
    def _packages(self) -> Path:
        return self.folder / "lib" / f"python{_PYTHON}" / "site-packages"

    @property
    def triton(self) -> Path:
        return self._packages / "pytriton" / "tritonserver"

    def variables(self) -> dict[str, str]:
        """With another environment first on PATH, the server says READY and returns nothing."""
        variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
        first = {
            "PATH": [self.folder / "bin"],
            "LD_LIBRARY_PATH": [
                self._packages / "nvidia_pytriton.libs",
                sysconfig.get_config_var("LIBDIR"),
            ],
        }
        for name, folders in first.items():
            variables[name] = os.pathsep.join(map(str, filter(None, [*folders, os.getenv(name)])))
        return variables | {"VIRTUAL_ENV": str(self.folder), "OPENBLAS_NUM_THREADS": "1"}


def require_supported_system() -> None:
    library, release = platform.libc_ver()
    if library != "glibc" or tuple(map(int, release.split(".")[:2])) < (2, 35):
        raise ServerError(f"the Triton server on PyPI needs Linux with glibc 2.35.\n{_ELSEWHERE}")
    if sys.version_info >= (3, 13):
        raise ServerError(f"the Triton server on PyPI needs Python 3.11 or 3.12.\n{_ELSEWHERE}")


def prepare_environment(gpu: bool, announce: Callable[[str], None] = print) -> Environment:
    """Made on first use in the user's cache folder. A half-made one is made again."""
    require_supported_system()
    if gpu:
        require_usable_gpu()
        runtime, variant = f"onnxruntime-gpu[cuda,cudnn]=={GPU_RUNTIME}", f"gpu{GPU_RUNTIME}"
    else:
        # With the same ONNX Runtime, scores on a CPU equal local ones exactly.
        runtime, variant = f"onnxruntime=={version('onnxruntime')}", f"cpu{version('onnxruntime')}"
    cache = user_cache_path("vcb-coffea", ensure_exists=True)
    environment = Environment(cache / f"triton{PYTRITON}-python{_PYTHON}-{variant}")
    folder = environment.folder
    python, finished, log = folder / "bin" / "python", folder / "finished", Path(f"{folder}.log")
    with FileLock(f"{folder}.lock"):
        if finished.exists() and python.exists():
            return environment
        announce(f"Setting up Triton's environment in {folder}. This happens once.")
        install = (python, "-m", "pip", "install", "--only-binary", ":all:")
        steps = (
            (sys.executable, "-m", "venv", "--clear", folder),
            (*install, "numpy<2", runtime),
            (*install, "--no-deps", f"nvidia-pytriton=={PYTRITON}"),  # only its server is used
        )
        variables = environment.variables()
        with log.open("wb") as output:
            for step in steps:
                if subprocess.call(step, env=variables, stdout=output, stderr=output):
                    raise ServerError(f"could not set up Triton's environment; see {log}")
        stub = environment.triton / "python_backend_stubs" / _PYTHON / "triton_python_backend_stub"
        shutil.copy(stub, environment.triton / "backends" / "python")
        finished.touch()
    return environment
