"""A run's folder and its `config.yaml`, from which it resumes."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from facegan.errors import InputError
from facegan.io.atomic import write_atomically
from facegan.training.settings import TrainSettings

CONFIG_FILE = "config.yaml"
# These don't change what a run has learnt so far.
_FREE_ON_RESUME = ("trainer", "logger", "max_steps", "data.root", "resume", "run_dir", "hydra")


def claim(run_dir: Path) -> None:
    if (run_dir / CONFIG_FILE).exists():
        raise InputError(f"{run_dir} already holds a run; continue it with resume={run_dir}, or choose another run_dir")


def save_settings(settings: TrainSettings, run_dir: Path) -> None:
    """With absolute paths, so that the run can be resumed from any folder."""
    data = replace(settings.data, root=_absolute(settings.data.root))
    portable = replace(settings, data=data, init=_absolute(settings.init), resume=None)
    write_atomically(run_dir / CONFIG_FILE, OmegaConf.to_yaml(asdict(portable)).encode())


def resumed_config(config: DictConfig, overridden: list[str]) -> DictConfig:
    """The saved settings of `config.resume`, with the `overridden` keys of `config` where they may change."""
    path = Path(config.resume).expanduser() / CONFIG_FILE
    if not path.is_file():
        raise InputError(f"resume={config.resume} is not a run's folder: it has no {CONFIG_FILE}")
    try:
        saved = OmegaConf.load(path)
        assert isinstance(saved, DictConfig) and saved.name
    except Exception as error:
        raise InputError(f"{path} is damaged, or is not a run's settings") from error
    config.init, config.data.root = _absolute(config.init), _absolute(config.data.root)
    for key in (leaf for name in overridden for leaf in _leaves(config, name)):
        old, new = OmegaConf.select(saved, key), OmegaConf.select(config, key)
        if key.startswith(_FREE_ON_RESUME):
            if not key.startswith("hydra") and not (key == "data.root" and new is None):
                OmegaConf.update(saved, key, new)
        elif old != new:
            raise InputError(
                f"{config.resume} was started with {key}={old}; to change that, start a new run with init="
            )
    return saved


def _leaves(config: DictConfig, key: str) -> Iterator[str]:
    node: Any = OmegaConf.select(config, key)
    if key == "experiment":
        yield "name"
    elif isinstance(node, DictConfig):
        yield from (f"{key}.{child!s}" for child in node)
    else:
        yield key


def _absolute(path: str | None) -> str | None:
    return str(Path(path).expanduser().resolve()) if path else None
