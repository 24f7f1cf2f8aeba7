"""python -m facegan.train experiment=NAME [key=value ...]"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig
from rich.console import Console

from facegan.cli.hydra_command import checked, output_folder, run_command

if TYPE_CHECKING:
    from facegan.training.run import Outcome


def main() -> int:
    sweep: list[tuple[str, Outcome | None]] = []
    sweep_dir = Path()

    def task(config: DictConfig) -> None:
        # Imported here so that --help and a mistyped key don't wait for torch.
        from facegan.training import run, run_folder, summary
        from facegan.training.settings import TrainSettings

        nonlocal sweep_dir
        overrides, run_dir = HydraConfig.get().overrides.task, output_folder()
        if in_sweep := HydraConfig.get().mode == RunMode.MULTIRUN:
            sweep.append((" ".join(overrides), None))
            sweep_dir = run_dir.parent
        if config.resume:
            run_dir = Path(config.resume).expanduser()
            config = run_folder.resumed_config(config, [text.lstrip("+~").split("=")[0] for text in overrides])
        else:
            run_folder.claim(run_dir)
        settings = checked(config, TrainSettings)
        outcome = run.train(settings, run_dir)
        print(summary.describe_run(outcome, settings.data))
        if in_sweep:
            sweep[-1] = (sweep[-1][0], outcome)

    status = run_command("train", task)
    if sweep:
        from facegan.training.summary import report_sweep

        Console().print(report_sweep(sweep, sweep_dir))
    return status


if __name__ == "__main__":
    sys.exit(main())
