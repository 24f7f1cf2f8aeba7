"""Lightning's trainer, set up for a run that is counted in steps."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import RichProgressBar, Timer
from pytorch_lightning.plugins.environments import LightningEnvironment

from facegan.training.saving import SafeCheckpointIO
from facegan.training.settings import TrainSettings

# Lightning's advice on these is about choices that are made on purpose.
_UNWANTED_WARNINGS = (
    "does not have many workers",
    "resuming from a checkpoint that ended",
    "LeafSpec",
    "callbacks used to create the checkpoint",
)


@contextmanager
def open_trainer(
    settings: TrainSettings, device: torch.device, workers: int, callbacks: list[pl.Callback]
) -> Iterator[pl.Trainer]:
    """While it is open, torch leaves a core to each of the `workers`."""
    minutes, threads = settings.trainer.max_minutes, torch.get_num_threads()
    limits = [_TimeLimit(timedelta(minutes=minutes), verbose=False)] if minutes else []
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        for message in _UNWANTED_WARNINGS:
            warnings.filterwarnings("ignore", f".*{message}")
        torch.set_num_threads(max(1, threads - workers))
        try:
            yield pl.Trainer(
                accelerator=device.type,
                devices=1 if device.index is None else [device.index],
                max_steps=settings.max_steps,
                val_check_interval=settings.trainer.validate_every,
                check_val_every_n_epoch=None,
                num_sanity_val_steps=0,
                callbacks=[*callbacks, *limits, _ValidateBeforeStopping(), _StepBar()],
                plugins=[SafeCheckpointIO(), LightningEnvironment()],
                logger=False,
                enable_model_summary=False,
            )
        finally:
            torch.set_num_threads(threads)


class _ValidateBeforeStopping(pl.Callback):
    """Lightning validates, and so saves, when asked to stop: not when it runs out of steps or gets SIGTERM."""

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        trainer.should_stop |= trainer.global_step >= trainer.max_steps or trainer.received_sigterm


class _StepBar(RichProgressBar):
    @property
    def total_train_batches(self) -> int:
        return self.trainer.max_steps

    def _get_train_description(self, current_epoch: int) -> str:
        return "Training"


class _TimeLimit(Timer):
    """Counts from this start, so that resuming a run that ran out of time gives it more."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass
