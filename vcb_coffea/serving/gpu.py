"""What serving on a GPU needs, and whether this machine has it."""

import os
import shutil
import subprocess

from vcb_coffea.errors import ServerError

GPU_RUNTIME = "1.26.0"
"""The last onnxruntime-gpu that is built for CUDA 12. Later ones need CUDA 13, and driver 580."""
OLDEST_DRIVER = 525
"""The first of NVIDIA's drivers that runs CUDA 12."""
OLDEST_CONTAINER = "24.06"
"""The first of Triton's containers whose ONNX Runtime backend takes the `cuda` accelerator."""


def _driver_version() -> str | None:
    """None where there is no GPU."""
    if shutil.which("nvidia-smi") is None or os.getenv("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return next(iter(listing.stdout.split()), None) if listing.returncode == 0 else None


def has_gpu() -> bool:
    return _driver_version() is not None


def require_usable_gpu() -> None:
    if (driver := _driver_version()) is None:
        raise ServerError("nvidia-smi finds no GPU")
    if int(driver.partition(".")[0]) < OLDEST_DRIVER:
        raise ServerError(
            f"serving on a GPU needs CUDA 12, and so NVIDIA's driver {OLDEST_DRIVER} or later, "
            f"not {driver}. Update it, or give --device cpu."
        )
