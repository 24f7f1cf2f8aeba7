"""One training run, from its settings to its files."""

import logging
import time
import warnings
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import RichProgressBar, Timer
from pytorch_lightning.plugins.environments import LightningEnvironment

from facegan.errors import InputError
from facegan.networks.backbone import load_imagenet_weights
from facegan.networks.checkpoint import WEIGHTS_FILE, Checkpoint
from facegan.networks.generator import Generator
from facegan.networks.hardware import choose_device
from facegan.training.datamodule import FaceData
from facegan.training.logs import Logs
from facegan.training.module import ReconstructionGAN
from facegan.training.run_folder import save_settings
from facegan.training.saving import RESUME_FILE, SafeCheckpointIO, Saving
from facegan.training.settings import TrainSettings
from facegan.training.validation import Validation


@dataclass(frozen=True)
class Outcome:
    run_dir: Path
    steps: int
    max_steps: int
    minutes: float
    truth: str
    first: dict[str, float]  # validation errors before any training
    latest: dict[str, float]
    picture: Path
    mesh: Path


def train(settings: TrainSettings, run_dir: Path) -> Outcome:
    """Continues from the checkpoint in `run_dir` if there is one."""
    started, threads = time.monotonic(), torch.get_num_threads()
    accelerator = choose_device("trainer.accelerator", settings.trainer.accelerator).type
    spare_cores = min(threads - 1, 16) if accelerator == "cuda" else 0
    workers = spare_cores if settings.trainer.workers is None else settings.trainer.workers
    resume_file = run_dir / RESUME_FILE if (run_dir / RESUME_FILE).exists() else None
    torch.manual_seed(settings.seed)
    start = Checkpoint.load(run_dir / WEIGHTS_FILE) if resume_file else starting_point(settings)
    module = ReconstructionGAN(start.generator, settings).train()
    data = FaceData(settings, workers)
    trained_on = start.trained_on.union(*data.training_photos.fingerprints())

    save_settings(settings, run_dir)
    logs = Logs(run_dir, settings)
    validation = Validation(start.generator, run_dir, data.training_photos.truth, logs)
    callbacks = [logs, validation, Saving(start.generator, run_dir, trained_on), _StepBar()]
    if settings.trainer.max_minutes:
        callbacks.append(_TimeLimit(timedelta(minutes=settings.trainer.max_minutes), verbose=False))
    failed = True
    try:
        torch.set_num_threads(max(1, threads - workers))
        with warnings.catch_warnings():
            _quieten_lightning()
            trainer = _build_trainer(settings, accelerator, callbacks)
            if not resume_file:
                trainer.validate(module, data, verbose=False)
            trainer.fit(module, data, ckpt_path=resume_file, weights_only=True)
        failed = False
    finally:
        torch.set_num_threads(threads)
        logs.close(failed)
    step, minutes = trainer.global_step, (time.monotonic() - started) / 60
    errors = validation.first, validation.latest
    return Outcome(
        run_dir, step, settings.max_steps, minutes, validation.truth, *errors, *validation.preview_paths(step)
    )


def starting_point(settings: TrainSettings) -> Checkpoint:
    if settings.init:
        checkpoint = Checkpoint.load(settings.init)
        wanted, found = asdict(settings.model), asdict(checkpoint.generator.settings)
        if differing := [f"model.{key}={found[key]}".replace(" ", "") for key in wanted if wanted[key] != found[key]]:
            raise InputError(f"init={settings.init} is another model; to train it, add {' '.join(differing)}")
        return checkpoint
    generator = Generator(settings.model)
    if settings.pretrained:
        load_imagenet_weights(generator.backbone, settings.model.backbone)
    return Checkpoint(generator, frozenset())


def _build_trainer(settings: TrainSettings, accelerator: str, callbacks: list[pl.Callback]) -> pl.Trainer:
    return pl.Trainer(
        accelerator=accelerator,
        devices=1,
        max_steps=settings.max_steps,
        val_check_interval=settings.trainer.validate_every,
        check_val_every_n_epoch=None,
        num_sanity_val_steps=0,
        callbacks=callbacks,
        plugins=[SafeCheckpointIO(), LightningEnvironment()],
        logger=False,
        enable_model_summary=False,
    )


def _quieten_lightning() -> None:
    """Its advice here is about choices that are made on purpose."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in ("does not have many workers", "resuming from a checkpoint that ended", "LeafSpec"):
        warnings.filterwarnings("ignore", f".*{message}")


class _StepBar(RichProgressBar):
    @property
    def total_train_batches(self) -> int:
        return self.trainer.max_steps

    def _get_train_description(self, current_epoch: int) -> str:
        return "Training"


class _TimeLimit(Timer):
    """Counts from this start, so that resuming a run that ran out of time gives it more."""

    def load_state_dict(self, state_dict: dict[str, object]) -> None:
        pass
