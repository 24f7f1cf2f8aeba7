"""A run's folder: who may write to it, and the `config.yaml` from which it resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from facegan.errors import InputError
from facegan.io.atomic import write_atomically
from facegan.networks.weights_file import RELEASE, WEIGHTS_FILE
from facegan.training.saving import RESUME_FILE
from facegan.training.settings import TrainSettings

CONFIG_FILE = "config.yaml"
_FOLDERS = [f"{group}.{key}" for group in ("data", "mix") for key in ("root", "basel")]
# These don't change what a run has learnt so far.
_FREE_ON_RESUME = ("trainer.", "logger.", "max_steps", *_FOLDERS)
_NOT_SETTINGS = ("resume", "run_dir", "hydra")
# Naming a group again means only this much of it.
_GROUP_KEYS = {"experiment": "name", "logger": "logger.wandb"}


@contextmanager
def claim(run_dir: Path, settings: TrainSettings) -> Iterator[None]:
    """Hold the folder against other processes, and write its settings. A new run never replaces an old one."""
    run_dir.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run_dir / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"another process is training in {run_dir}") from error
    with lock:
        if not settings.resume and any((run_dir / name).exists() for name in (CONFIG_FILE, WEIGHTS_FILE, RESUME_FILE)):
            raise InputError(f"{run_dir} holds a run; continue it with resume={run_dir}, or choose another run_dir")
        for partial in [*run_dir.glob(".*.partial"), *run_dir.glob("previews/.*.partial")]:
            partial.unlink()  # a write that was killed
        write_atomically(run_dir / CONFIG_FILE, OmegaConf.to_yaml(_as_saved(settings)).encode())
        yield


def holds_same_run(run_dir: Path, settings: TrainSettings) -> bool:
    try:
        return _read(run_dir) == _as_saved(settings)
    except InputError:
        return False


def resumed_config(config: DictConfig, overridden: list[str]) -> DictConfig:
    """The saved settings of `config.resume`, with the `overridden` keys of `config` where they may change."""
    run_dir = Path(config.resume).expanduser()
    saved, config = _read(run_dir), _with_absolute_paths(config)
    names = [name.split("@")[-1] for name in overridden if not name.startswith(_NOT_SETTINGS)]
    for key in (leaf for name in names for leaf in _leaves(config, name)):
        old, new = OmegaConf.select(saved, key), OmegaConf.select(config, key)
        if key in _FOLDERS and not new:
            continue  # its group was named again
        if key.startswith(_FREE_ON_RESUME):
            OmegaConf.update(saved, key, new)
        elif old != new:
            raise InputError(f"{run_dir} was started with {key}={old}; to change that, start a new run with init=")
    saved.resume = saved.run_dir = str(run_dir)
    return saved


def _leaves(config: DictConfig, key: str) -> list[str]:
    node = OmegaConf.select(config, key)
    if key not in _GROUP_KEYS and isinstance(node, DictConfig):
        return [f"{key}.{child!s}" for child in node]
    return [_GROUP_KEYS.get(key, key)]


def _read(run_dir: Path) -> DictConfig:
    """With the defaults of any settings that are newer than the run."""
    if not (run_dir / CONFIG_FILE).is_file():
        raise InputError(f"resume={run_dir} is not a run's folder: it has no {CONFIG_FILE}")
    try:
        saved = OmegaConf.merge(OmegaConf.structured(TrainSettings), OmegaConf.load(run_dir / CONFIG_FILE))
        return DictConfig(OmegaConf.to_container(saved, throw_on_missing=True))
    except Exception as error:
        raise InputError(f"{run_dir / CONFIG_FILE} is damaged, or is not a run's settings") from error


def _as_saved(settings: TrainSettings) -> DictConfig:
    """The same wherever the run lies and whichever folder it is resumed from."""
    return _with_absolute_paths(DictConfig(asdict(settings) | {"resume": None, "run_dir": "."}))


def _with_absolute_paths(config: DictConfig) -> DictConfig:
    for key in ("init", *_FOLDERS):
        if (path := OmegaConf.select(config, key)) and (key, path) != ("init", RELEASE):
            OmegaConf.update(config, key, str(Path(path).expanduser().resolve()))
    return config
