"""Runs a Hydra command so that a mistake in its input costs one line, not a traceback."""

import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS
from omegaconf import DictConfig
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from facegan.errors import InputError

_PATH_KEYS: tuple[str, ...] = ("checkpoint", "first_stage", "init", "out_dir", "predictions", "resume", "run_dir")
_PATH_KEYS += tuple(f"{group}.{key}" for group in ("data", "mix") for key in ("root", "basel", "skins"))


def run_command(config_name: str, task: Callable[[DictConfig], Any]) -> int:
    """Returns the exit status. `task`'s result goes to the sweeper. One run's mistake doesn't stop a sweep."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise errors instead of printing them its own way
    warnings.filterwarnings("ignore", "`torch.jit.script` is not supported")  # PyG's import
    sys.argv[1:] = [_quote_path(word, sweep=not {"-m", "--multirun"}.isdisjoint(sys.argv)) for word in sys.argv[1:]]
    # Any argument of Lightning's trainer can be set, with a plus or without, whether or not the config has it.
    sys.argv[1:] = [re.sub(r"^\+?(?=trainer\.)", "++", word) for word in sys.argv[1:]]
    # In a sweep, Hydra 1.4 turns a deletion into one that it then refuses. A null callback is left out too.
    sys.argv[1:] = [re.sub(r"^~(callbacks\.\w+)$", r"\1=null", word) for word in sys.argv[1:]]
    # Hydra takes overrides only in one unbroken list, and Lightning appends more when it starts other processes.
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda word: word.startswith("~") or ("=" in word and word[0] != "-"))
    status = 0

    @contextmanager
    def mistakes_in_one_line() -> Iterator[None]:
        nonlocal status
        try:
            yield
        except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
            print(f"error: {_one_line(error)}", file=sys.stderr)
            status = 1

    # A config may name any class, since that is how users add their own.
    @hydra.main("pkg://facegan.configs", config_name, execution_whitelist=UNSAFE_DISABLE_EXECUTION_CHECKS)
    def command(config: DictConfig) -> Any:
        result = math.inf
        with mistakes_in_one_line():
            result = task(config)
        with suppress(OSError):
            output_folder().rmdir()  # Hydra makes it in advance; it goes only if nothing was written
        return result

    with mistakes_in_one_line():
        _require_group_names(sys.argv[1:])
        command()
    return status


def output_folder() -> Path:
    folder = Path(HydraConfig.get().runtime.output_dir)
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _require_group_names(words: list[str]) -> None:
    """Hydra meets `data=null` or `model=50` with a plain ValueError."""
    for override in OverridesParser.create().parse_overrides(
        [word for word in words if "=" in word and word[0] != "-"]
    ):
        group = files("facegan.configs") / override.key_or_group
        values = override.sweep_iterator() if override.is_choice_sweep() else [override.value()]
        if (
            group.is_dir()
            and not override.is_delete()
            and not all(isinstance(value, str | list | QuotedString) for value in values)
        ):
            names = sorted(file.name.removesuffix(".yaml") for file in group.iterdir())
            raise InputError(f"{override.input_line} is not one of: {', '.join(names)}")


def _quote_path(word: str, sweep: bool) -> str:
    """Hydra's grammar refuses accents and brackets outside quotes, and reads `2027` as a number."""
    key, _, value = word.partition("=")
    if key not in _PATH_KEYS or value in ("", "null") or value[0] in "'\"":
        return word
    paths = value.split(",") if sweep else [value]
    return f"{key}={','.join(QuotedString(path, Quote.single).with_quotes() for path in paths)}"


def _one_line(error: Exception) -> str:
    first = str(error).strip().splitlines()[0]
    if isinstance(error, MissingConfigException) and error.options:
        return f"{first}; choose from {', '.join(error.options)}"
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key}= is required"
    if isinstance(error, OmegaConfBaseException):
        return f"{error.full_key}: {first}"
    if isinstance(error, HydraException) and first.startswith("Could not override"):
        advice = "resume=RUN_DIR continues a run" if "'ckpt_path'" in first else "--help lists them"
        return f"{first} There is no such setting; {advice}."
    if isinstance(error, HydraException) and getattr(error, "override", None):
        return f"can't parse {error.override}; quote such a value, as in \"key='a, b'\""  # type: ignore[attr-defined]
    return first
