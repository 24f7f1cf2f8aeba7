"""python -m facegan.train experiment=NAME [key=value ...]"""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig
from rich.console import Console

from facegan.cli.hydra_command import checked, output_folder, run_command
from facegan.errors import InputError

if TYPE_CHECKING:
    from facegan.training.run import Outcome


def main() -> int:
    sweep: list[tuple[list[str], Outcome | None]] = []
    sweep_dir = Path()

    def task(config: DictConfig) -> None:
        nonlocal sweep_dir
        overrides = list(HydraConfig.get().overrides.task)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            sweep_dir = output_folder().parent
            sweep.append((overrides, None))
            sweep[-1] = (overrides, _train(config, overrides, in_sweep=True))
        else:
            _train(config, overrides, in_sweep=False)

    status = run_command("train", task)
    if sweep:
        from facegan.training.summary import report_sweep

        Console().print(report_sweep(sweep, sweep_dir))
    return status


def _train(config: DictConfig, overrides: list[str], in_sweep: bool) -> "Outcome":
    # Imported here so that --help and a mistyped key don't wait for torch.
    from facegan.training import launch, run, run_folder, summary
    from facegan.training.settings import TrainSettings

    config.run_dir = str(output_folder())
    if config.resume:
        config = run_folder.resumed_config(config, [text.lstrip("+~").split("=")[0] for text in overrides])
    settings = checked(config, TrainSettings)
    rank = launch.launched_rank(settings.trainer)
    if in_sweep and rank is not None:
        raise InputError("srun and torchrun start one run, not a sweep; submit each run as a job of its own")
    if in_sweep and run_folder.holds_same_run(Path(settings.run_dir), settings):
        settings.resume = settings.run_dir
    try:
        outcome = run.train(settings)
    except SystemExit as stop:  # Ctrl-C, or SIGTERM, which comes with no status
        if not rank:
            print(summary.describe_stop(settings), file=sys.stderr)
        sys.exit(stop.code or 128 + signal.SIGTERM)
    if not rank:
        print(summary.describe_run(outcome, settings))
    return outcome


if __name__ == "__main__":
    sys.exit(main())
