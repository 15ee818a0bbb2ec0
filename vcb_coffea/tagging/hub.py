"""Published weights, from the Hugging Face hub or its local cache."""

import glob
from pathlib import Path

from huggingface_hub import snapshot_download

from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.external_data import data_files

_ALTERNATIVES = "Use `compact` (bundled), a model folder, or an ONNX file downloaded elsewhere."


def download(repository: str, folder: str) -> Path:
    """The ONNX file in a folder of a hub repository, with any external weights beside it.

    A cached one is used without the network.
    """
    pattern = f"{folder}/*.onnx"

    def fetch(*more: str, offline: bool) -> list[Path]:
        wanted = [pattern, *(f"{folder}/{glob.escape(name)}" for name in more)]
        snapshot = snapshot_download(repository, allow_patterns=wanted, local_files_only=offline)
        found = sorted(Path(snapshot).glob(pattern))
        return [path for path in found if path.name == "model.onnx"] or found

    try:
        found = fetch(offline=True)
    except OSError:
        found = []
    try:
        found = found or fetch(offline=False)
        weights = [name for path in found for name in data_files(path.read_bytes())]
        if not all((found[0].parent / name).exists() for name in weights):
            found = fetch(*weights, offline=False)
    except Exception as error:
        # The hub client raises the errors of whichever HTTP library its release uses.
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else type(cause).__name__
        raise ModelError(
            f"cannot download {repository} from the Hugging Face hub ({reason}).\n{_ALTERNATIVES}"
        ) from error
    if len(found) != 1:
        raise ModelError(
            f"{repository} has {len(found)} ONNX files in {folder}, not one.\n{_ALTERNATIVES}"
        )
    return found[0]
