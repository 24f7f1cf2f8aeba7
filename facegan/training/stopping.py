"""Ends a run on every rank at the same step, and only after a validation, which saves it."""

import math
import signal
import threading
import time
from typing import Any

import pytorch_lightning as pl

from facegan.training.team import Team


class Stopping(pl.Callback):
    """Stops at the last step, on SIGTERM, or after `minutes` from this start: a resumed run gets that long again."""

    def __init__(self, team: Team, minutes: float | None) -> None:
        self.team, self.minutes, self.deadline = team, minutes or math.inf, math.inf
        self.terminated = False

    def on_validation_start(self, *_: Any) -> None:
        self._catch_sigterm()

    def on_train_start(self, *_: Any) -> None:
        self._catch_sigterm()
        self.deadline = time.monotonic() + 60 * self.minutes

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        terminated, late = self.team.any(self.terminated or trainer.received_sigterm, time.monotonic() > self.deadline)
        if terminated:
            self.terminated = True
        # Lightning validates when it is asked to stop, but not when it runs out of steps.
        trainer.should_stop |= terminated or late or trainer.global_step >= trainer.max_steps

    def _catch_sigterm(self) -> None:
        """In place of Lightning's handler, which stops without saving. Lightning puts the original back."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))
