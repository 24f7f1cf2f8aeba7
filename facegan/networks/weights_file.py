"""Where a checkpoint's weights are. This needs no torch."""

from importlib.resources import files
from pathlib import Path

from facegan.errors import InputError

WEIGHTS_FILE = "model.safetensors"
RELEASE = "release"  # in place of a path: the default model
SHIPPED = (RELEASE, "large")


def weights_file(checkpoint: str | Path) -> Path:
    """`checkpoint` is the file, its run's folder, or the name of a shipped model."""
    if checkpoint in SHIPPED:
        return Path(str(files("facegan.checkpoints") / f"{checkpoint}.safetensors"))
    path = Path(checkpoint).expanduser()
    if path.suffix == ".ckpt" and path.is_file():
        beside = path.with_name(WEIGHTS_FILE)
        advice = f"the weights are in {beside}" if beside.is_file() else f"write {WEIGHTS_FILE} with save_generator"
        raise InputError(f"{path} is for resuming; {advice}")
    return path / WEIGHTS_FILE if path.is_dir() else path


def hub_file(repository: str, remedy: str = "") -> str:
    """The path of a Hugging Face repository's weights. They are downloaded once; later calls make no request."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    cached = try_to_load_from_cache(repository, WEIGHTS_FILE)
    try:
        return cached if isinstance(cached, str) else hf_hub_download(repository, WEIGHTS_FILE)
    except OSError as error:
        raise InputError(
            f"can't download {repository} from Hugging Face ({type(error).__name__}); "
            f"copy it into the Hugging Face cache{remedy}"
        ) from error
