"""metrics.csv, and Weights & Biases if it was asked for."""

import sys
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from facegan.errors import InputError
from facegan.io.atomic import write_atomically
from facegan.io.tables import write_csv
from facegan.training.settings import TrainSettings
from facegan.training.team import Team


class Logs(pl.Callback):
    """The rows live in the checkpoint, so a resumed run's file has no gap and no repeat."""

    def __init__(self, run_dir: Path, settings: TrainSettings, team: Team) -> None:
        self.path, self.settings, self.team = run_dir / "metrics.csv", settings, team
        self.loss: float | None = None
        self.rows: dict[int, dict[str, float]] = {}
        self.wandb_run = _start_wandb(run_dir, settings) if settings.logger.wandb and team.leads else None

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, *_: Any) -> None:
        if self.settings.logs_at(trainer.global_step):
            means = np.mean(self.team.gather(torch.stack(list(outputs.values())).tolist()), axis=0).tolist()
            values = {f"train/{name}": value for name, value in zip(outputs, means, strict=True)}
            self.loss = values["train/loss"]
            self.record(trainer.global_step, values)

    def record(self, step: int, values: dict[str, float]) -> None:
        self.rows.setdefault(step, {"step": step}).update(values)
        if not self.team.leads:
            return
        # Rewriting the file grows dearer with the run, so a long one does it only when it validates.
        if len(self.rows) < 1000 or any(name.startswith("val/") for name in values):
            write_csv(self.path, list(self.rows.values()))
        if self.wandb_run:
            self.wandb_run.log({"step": step, **values})

    def record_previews(self, step: int, picture: Path, mesh: Path) -> None:
        if self.wandb_run:
            import wandb

            self.wandb_run.log({"step": step, "picture": wandb.Image(str(picture)), "mesh": wandb.Object3D(str(mesh))})

    def close(self) -> None:
        if self.wandb_run:
            self.wandb_run.finish(exit_code=int(sys.exception() is not None))


def _start_wandb(run_dir: Path, settings: TrainSettings) -> Any:
    import wandb  # only here: by default it is never loaded

    id_file = run_dir / "wandb_id"  # so that a resumed run continues the same curves
    if not id_file.exists():
        write_atomically(id_file, uuid.uuid4().hex.encode())
    try:
        run = wandb.init(
            project=settings.logger.project,
            entity=settings.logger.entity,
            name=f"{settings.name}/{run_dir.name}",
            id=id_file.read_text(),
            resume="allow",
            dir=run_dir,
            config=asdict(settings),
            mode="offline" if settings.logger.offline else None,
        )
    except wandb.errors.Error as error:
        raise InputError(f"logger=wandb can't start ({error}); run `wandb login` or set logger.offline=true") from error
    run.define_metric("*", step_metric="step")
    return run
