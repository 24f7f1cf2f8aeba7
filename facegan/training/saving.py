"""Writes the resume checkpoint and the generator's weights after every validation."""

import pickle
from io import BytesIO
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import Checkpoint as CheckpointCallback
from pytorch_lightning.plugins.io import TorchCheckpointIO

from facegan.errors import InputError
from facegan.io.atomic import write_atomically
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.generator import Generator
from facegan.networks.weights_file import WEIGHTS_FILE

RESUME_FILE = "last.ckpt"


class Saving(CheckpointCallback):
    def __init__(self, generator: Generator, run_dir: Path, trained_on: frozenset[int]) -> None:
        self.generator, self.run_dir, self.trained_on = generator, run_dir, trained_on

    def state_dict(self) -> dict[str, Any]:
        return {"trained_on": torch.tensor(sorted(self.trained_on))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.trained_on |= frozenset(state_dict["trained_on"].tolist())

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.global_step:
            trainer.save_checkpoint(self.run_dir / RESUME_FILE, weights_only=False)
            self._export(trainer)

    def on_fit_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._export(trainer)  # a run killed between its last two files has no step left to take when it resumes

    def _export(self, trainer: pl.Trainer) -> None:
        if trainer.is_global_zero:
            Checkpoint(self.generator, self.trained_on).save(self.run_dir / WEIGHTS_FILE)


class SafeCheckpointIO(TorchCheckpointIO):
    """Writes atomically, and reads without running pickled code."""

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[str, Any] | None = None

    def peek(self, path: Path) -> dict[str, Any]:
        """Reads the file that Lightning is about to ask for, and holds it until then."""
        self._held = self.load_checkpoint(path)
        return self._held

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        content = BytesIO()
        torch.save(checkpoint, content)
        try:
            write_atomically(Path(path), content.getvalue())
        except OSError as error:
            raise InputError(f"can't write {path} ({error.strerror}); any earlier one is kept") from error

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        held, self._held = self._held, None
        try:
            return held or torch.load(path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, IndexError, KeyError) as error:
            raise InputError(f"{path} is damaged, or is not a facegan resume checkpoint") from error
