"""Published weights, from the Hugging Face hub or its local cache."""

from pathlib import Path

from huggingface_hub import snapshot_download

from vcb_coffea.errors import ModelError

_ALTERNATIVES = "Use `compact` (bundled), a model folder, or an ONNX file downloaded elsewhere."


def download(repository: str, folder: str) -> Path:
    """The ONNX file in a folder of a hub repository. A cached one is used without the network."""
    pattern = f"{folder}/*.onnx"

    def fetch(*, offline: bool) -> list[Path]:
        snapshot = snapshot_download(repository, allow_patterns=pattern, local_files_only=offline)
        return sorted(Path(snapshot).glob(pattern))

    try:
        found = fetch(offline=True)
    except OSError:
        found = []
    try:
        found = found or fetch(offline=False)
    except Exception as error:
        # The hub client raises the errors of whichever HTTP library its release uses.
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else type(cause).__name__
        raise ModelError(
            f"cannot download {repository} from the Hugging Face hub ({reason}).\n{_ALTERNATIVES}"
        ) from error
    found = [path for path in found if path.name == "model.onnx"] or found
    if len(found) != 1:
        raise ModelError(
            f"{repository} has {len(found)} ONNX files in {folder}, not one.\n{_ALTERNATIVES}"
        )
    return found[0]
