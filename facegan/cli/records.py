"""A hidden record beside each result, which says what input, options and model it came from."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from facegan.io.atomic import write_atomically
from facegan.io.cache import cache_key, file_stamps
from facegan.io.folders import visible
from facegan.networks.weights_file import weights_file

_SUFFIX = ".facegan"
_FORMAT_VERSION = 1
# Options that don't change a result, or whose files are keyed with each input.
_NOT_SETTINGS = ("inputs", "output", "device", "jobs", "overwrite", "landmarks", "tracks", "eaf")


@dataclass(frozen=True)
class Record:
    """It holds only hashes besides the result's name, since it may be published with an anonymised video."""

    name: str  # of the result
    file_name: str  # a key for the input's name
    stamp: str  # a key for the input's path, size and times, which saves reading it again
    content: str  # a key for the input's bytes
    settings: str  # a key for the options and the model
    result: str | None = None  # a key for the result's main file as it was written
    succeeded: bool = False

    def write(self, main_file: Path) -> None:
        write_atomically(
            record_path(main_file), json.dumps({"format_version": _FORMAT_VERSION, **asdict(self)}).encode()
        )


def record_path(main_file: Path) -> Path:
    return main_file.with_name(f".{main_file.name}{_SUFFIX}")


def read_record(main_file: Path) -> Record | None:
    """None if it is missing or damaged, or of another format."""
    with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
        fields = json.loads(record_path(main_file).read_bytes())
        if fields.pop("format_version") == _FORMAT_VERSION:
            return Record(**fields)
    return None


def records_in(folder: Path) -> Iterator[tuple[Path, Record]]:
    """The main file and record of each result in `folder`, or one level below it."""
    for path in sorted([*folder.glob(f".*{_SUFFIX}"), *folder.glob(f"*/.*{_SUFFIX}")]):
        main_file = path.with_name(path.name[1:].removesuffix(_SUFFIX))
        if record := read_record(main_file):
            yield main_file, record


def holds_results(folder: Path) -> bool:
    return any(folder.glob(f".*{_SUFFIX}"))


def content_key(path: Path) -> str | None:
    """A key for the bytes of a file, or for the names and bytes of a folder's files. None if it can't be read."""
    try:
        if path.is_dir():
            return cache_key([(own.name, content_key(own)) for own in visible(path)])
        with path.open("rb") as file:
            return cache_key(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None


def stamp_key(path: Path) -> str:
    """A key that changes whenever `content_key` may have, and is quick."""
    return cache_key(file_stamps(visible(path.resolve()) if path.is_dir() else [path.resolve()]))


def settings_key(options: Mapping[str, object]) -> str:
    """A key for facegan's version and a command's options. One that names a file or folder stands for its content."""

    def meaning(name: str, value: object) -> object:
        if name == "checkpoint":
            return content_key(weights_file(str(value))) if not options.get("model") else None
        if not isinstance(value, str | Path):
            return value
        path = Path(value).expanduser()
        if name == "signer":  # each video adds to it
            return str(path.resolve())
        return content_key(path) if path.exists() else str(value)

    settings = [(name, meaning(name, options[name])) for name in sorted(options) if name not in _NOT_SETTINGS]
    return cache_key(version("facegan"), settings)
