"""Lightning's trainer, set up for a run that is counted in steps."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import RichProgressBar
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import suggested_max_num_workers

from facegan.training.logs import Logs
from facegan.training.saving import SafeCheckpointIO
from facegan.training.settings import TrainSettings
from facegan.training.stopping import Stopping
from facegan.training.team import Team

# Lightning's advice on these is about choices that are made on purpose.
_UNWANTED_WARNINGS = (
    "does not have many workers",
    "resuming from a checkpoint that ended",
    "LeafSpec",
    "callbacks used to create the checkpoint",
    "`srun` command is available",
)
_MOST_WORKERS, _CORES_PER_WORKER = 16, 4


def count_workers(settings: TrainSettings, team: Team, device: torch.device) -> int:
    """This rank's processes that prepare batches."""
    if settings.trainer.workers is not None:
        return settings.trainer.workers
    if device.type == "cuda":
        return min(suggested_max_num_workers(team.sharing_cores), _MOST_WORKERS)
    return min(torch.get_num_threads() // team.sharing_cores // _CORES_PER_WORKER, _MOST_WORKERS)


@contextmanager
def open_trainer(
    settings: TrainSettings,
    team: Team,
    device: torch.device,
    checkpoint_io: SafeCheckpointIO,
    logs: Logs,
    *callbacks: pl.Callback,
) -> Iterator[pl.Trainer]:
    """While it is open, torch leaves a core to each worker. After SIGTERM it ends with `SystemExit`."""
    threads, stopping = torch.get_num_threads(), Stopping(team, settings.trainer.max_minutes)
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        for message in _UNWANTED_WARNINGS:
            warnings.filterwarnings("ignore", f".*{message}")
        torch.set_num_threads(max(1, threads // team.sharing_cores - count_workers(settings, team, device)))
        try:
            trainer = pl.Trainer(
                accelerator=device.type,
                devices=team.per_node if team.size > 1 or device.index is None else [device.index],
                num_nodes=settings.trainer.nodes,
                strategy=_Joined(forward_sync_buffers=False, gradient_as_bucket_view=True) if team.size > 1 else "auto",
                use_distributed_sampler=False,
                benchmark=device.type == "cuda" or None,  # every batch has the same size
                max_steps=settings.max_steps,
                val_check_interval=settings.trainer.validate_every,
                check_val_every_n_epoch=None,
                num_sanity_val_steps=0,
                callbacks=[logs, *callbacks, stopping, _StepBar(logs)],
                plugins=[checkpoint_io, _Place(team)],
                logger=False,
                enable_checkpointing=any(isinstance(callback, pl.callbacks.Checkpoint) for callback in callbacks),
                enable_model_summary=False,
            )
            # It passes SIGTERM on through the GPUs, and waits for them at every step. `Stopping` does it on the CPUs.
            trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
            yield trainer
        finally:
            torch.set_num_threads(threads)
    if stopping.terminated and trainer.global_step < settings.max_steps:
        raise SystemExit


class _Joined(DDPStrategy):
    """DDP among processes that are running already."""

    def _configure_launcher(self) -> None:
        pass


class _Place(LightningEnvironment):
    def __init__(self, team: Team) -> None:
        super().__init__()
        self.team = team

    def local_rank(self) -> int:
        return self.team.local_rank

    def node_rank(self) -> int:
        return self.team.rank // self.team.per_node


class _StepBar(RichProgressBar):
    def __init__(self, logs: Logs) -> None:
        super().__init__()
        self.logs = logs

    @property
    def total_train_batches(self) -> int:
        return self.trainer.max_steps

    def get_metrics(self, *_: Any, **__: Any) -> dict[str, Any]:
        """The last loss logged. Lightning's own would be read from the device at every step."""
        return {} if self.logs.loss is None else {"loss": self.logs.loss}

    def _get_train_description(self, current_epoch: int) -> str:
        return "Training"
