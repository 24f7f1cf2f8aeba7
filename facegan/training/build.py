"""The module, the data module and the trainer that a composed `configs/train.yaml` describes."""

import uuid
from typing import Any

import pytorch_lightning as pl
import torch
from omegaconf import DictConfig
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from pytorch_lightning.utilities import suggested_max_num_workers

from facegan.config import data_settings, instantiate, loss_terms
from facegan.errors import InputError
from facegan.networks.generator import Generator
from facegan.networks.hardware import choose_device, has_native_bfloat16
from facegan.networks.warm_start import warm_start
from facegan.training.callbacks import ResumingCSVLogger
from facegan.training.checkpoint_io import SafeCheckpointIO
from facegan.training.datamodule import FaceDataModule
from facegan.training.module import ReconstructionGAN

_MOST_WORKERS = 16
_CORES_PER_WORKER = 4  # when the networks run on the same cores


def build_module(config: DictConfig, resumed: dict[str, Any] | None = None) -> ReconstructionGAN:
    """With `resumed`, the run's checkpoint, the weights are left for Lightning to load."""
    model = instantiate(config, "model")
    if resumed:
        start = {"model": model, "face_model": resumed["hyper_parameters"]["face_model"]}
    elif config.init:
        start = {"model": warm_start(model, config.init)}
    elif config.get("first_stage"):
        start = {"model": warm_start(model, config.first_stage, first_stage_only=True)}
    else:
        generator = Generator(model, data_settings(config, "data").face_model())
        start = {"model": generator, "pretrained": config.pretrained}
    return instantiate(
        config,
        "module",
        **start,
        loss=instantiate(config, "loss", as_factory=True, **loss_terms(config)),
        optimizer=instantiate(config, "optimizer", as_factory=True, leave_out=("backbone_lr", "warmup_steps")),
        scheduler=instantiate(config, "scheduler", as_factory=True),
        discriminator_optimizer=instantiate(config, "discriminator_optimizer", as_factory=True),
    )


def build_datamodule(config: DictConfig, trainer: pl.Trainer | None = None) -> FaceDataModule:
    """`trainer`'s devices decide the number of workers, where the config leaves it open."""
    workers = config.num_workers
    if workers is None and trainer:
        on_gpu, spare = trainer.strategy.root_device.type != "cpu", suggested_max_num_workers(trainer.num_devices)
        workers = min(
            spare if on_gpu else torch.get_num_threads() // trainer.num_devices // _CORES_PER_WORKER, _MOST_WORKERS
        )
    sets: dict[str, Any] = {key: data_settings(config, key) for key in ("data", "mix") if config.get(key)}
    return instantiate(config, "datamodule", **sets, num_workers=workers or 0)


def build_trainer(config: DictConfig, *callbacks: pl.Callback) -> pl.Trainer:
    """Lightning's trainer, with the config's callbacks after `callbacks`. It always writes `metrics.csv`."""
    own = [instantiate(config, f"callbacks.{name!s}") for name in config.callbacks if config.callbacks[name]]
    # The last checkpoint is written after the others, so that it records their state.
    own.sort(key=lambda callback: getattr(callback, "filename", None) == "last")
    for switch, kind in (("enable_checkpointing", ModelCheckpoint), ("enable_progress_bar", ProgressBar)):
        own = [callback for callback in own if config.trainer.get(switch, True) or not isinstance(callback, kind)]
    if config.get("logger") and config.logger.get("id", "") is None:
        config.logger.id = uuid.uuid4().hex  # saved with the run, so that resuming continues the same curves
    loggers = [instantiate(config, "logger")] if config.get("logger") else []
    if not any(isinstance(logger, CSVLogger) for logger in loggers):
        loggers.append(ResumingCSVLogger(config.run_dir))
    options: dict[str, Any] = {"callbacks": [*callbacks, *own], "logger": loggers, "plugins": [SafeCheckpointIO()]}
    for key in options.keys() & config.trainer.keys():  # the user's are added to these
        added = instantiate(config, f"trainer.{key}")
        options[key] = [*options[key], *(added if isinstance(added, list) else [added])] if added else False
    if config.trainer.get("precision") == "auto":
        device = choose_device("trainer.accelerator", "cpu" if config.trainer.accelerator in ("cpu", "mps") else "auto")
        options["precision"] = "bf16-mixed" if has_native_bfloat16(device) else "32-true"
    trainer = instantiate(config, "trainer", **options)
    for launcher in (TorchElasticEnvironment, SLURMEnvironment):
        if launcher.detect():
            if (started := launcher().world_size()) != trainer.world_size:
                raise InputError(
                    f"{started} processes were started, so trainer.devices × trainer.num_nodes must be {started}"
                )
            break
    return trainer
