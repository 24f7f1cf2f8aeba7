"""A run's folder: who may write to it, and the `config.yaml` from which it resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout
from omegaconf import DictConfig, OmegaConf

from facegan.errors import InputError
from facegan.io.atomic import write_atomically
from facegan.networks.checkpoint import WEIGHTS_FILE
from facegan.training.saving import RESUME_FILE
from facegan.training.settings import TrainSettings

CONFIG_FILE = "config.yaml"
# These don't change what a run has learnt so far.
_FREE_ON_RESUME = ("trainer.", "logger.", "max_steps", "data.root")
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
        write_atomically(run_dir / CONFIG_FILE, _as_saved(settings))
        yield


def holds_same_run(run_dir: Path, settings: TrainSettings) -> bool:
    return (run_dir / CONFIG_FILE).is_file() and (run_dir / CONFIG_FILE).read_bytes() == _as_saved(settings)


def resumed_config(config: DictConfig, overridden: list[str]) -> DictConfig:
    """The saved settings of `config.resume`, with the `overridden` keys of `config` where they may change."""
    run_dir = Path(config.resume).expanduser()
    if not (run_dir / CONFIG_FILE).is_file():
        raise InputError(f"resume={run_dir} is not a run's folder: it has no {CONFIG_FILE}")
    try:
        saved = OmegaConf.load(run_dir / CONFIG_FILE)
        assert isinstance(saved, DictConfig) and saved.name
    except Exception as error:
        raise InputError(f"{run_dir / CONFIG_FILE} is damaged, or is not a run's settings") from error
    config.init, config.data.root = _absolute(config.init), _absolute(config.data.root) or saved.data.root
    for key in (leaf for name in overridden if not name.startswith(_NOT_SETTINGS) for leaf in _leaves(config, name)):
        old, new = OmegaConf.select(saved, key), OmegaConf.select(config, key)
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


def _as_saved(settings: TrainSettings) -> bytes:
    """The same wherever the run lies and whichever folder it is resumed from."""
    data = replace(settings.data, root=_absolute(settings.data.root))
    portable = replace(settings, data=data, init=_absolute(settings.init), resume=None, run_dir=".")
    return OmegaConf.to_yaml(asdict(portable)).encode()


def _absolute(path: str | None) -> str | None:
    return str(Path(path).expanduser().resolve()) if path else None
