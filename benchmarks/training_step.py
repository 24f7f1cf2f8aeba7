"""python -m benchmarks.training_step [key=value ...]

Times `experiment=paper` inside its own training loop, data loading included. In float32, the straightforward port
takes turns with it, on the same weights and batches, and its losses must agree. Both get the benefit of
`keep_freed_memory`. Then facegan runs alone in bfloat16, if the hardware has that.
"""

import copy
import math
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import hydra
import pytorch_lightning as pl
import torch

from benchmarks import straightforward
from facegan.data.batches import TrainingBatches
from facegan.data.examples import Example
from facegan.networks.hardware import choose_device, has_native_bfloat16, keep_freed_memory
from facegan.training.build import build_datamodule, build_module, build_trainer
from facegan.training.module import ReconstructionGAN
from facegan.training.optim import JointOptimizer

ROUND_STEPS = 2  # the port takes one step in each round
ROUNDS = 4  # the first warms up
_MAX_LOSS_GAP = 1e-3  # `cdist` picks another neighbour in a few near ties


class StepTimes(NamedTuple):
    """Median seconds."""

    own: float
    port: float  # NaN if it didn't run
    waiting: float  # for a batch, in each step
    loading: float  # of a batch, on one core
    setting: str

    @property
    def against_port(self) -> float:
        """How many times as fast facegan trains, with loading."""
        return (self.port + self.waiting) / (self.own + self.waiting)


class StepTimer(pl.Callback):
    def __init__(self, port: ReconstructionGAN | None, device: torch.device, clock: Callable[[], float]) -> None:
        self.port, self.device, self.clock, self.last = port, device, clock, clock()
        self.port_optimizer = port and JointOptimizer([torch.optim.Adam(port.parameters(), fused=True)])
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.port_losses: dict[str, torch.Tensor] = {}
        self.warm = False

    def lap(self, name: str) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        now = self.clock()
        self.seconds[name] += [now - self.last] * self.warm
        self.last = now

    def on_train_batch_start(self, trainer: pl.Trainer, module: pl.LightningModule, batch: Example, _: int) -> None:
        self.warm = trainer.global_step >= ROUND_STEPS
        self.lap("waiting")
        self.port_losses = {}
        if self.port and self.port_optimizer and (trainer.global_step + 1) % ROUND_STEPS == 0:  # a logged step
            self.port.load_state_dict(module.state_dict())
            self.lap("copying")
            self.port.zero_grad()
            self.port_losses = straightforward.compute_gradients(self.port, batch)
            self.port.clip_or_skip(self.port_optimizer, trainer.gradient_clip_val)
            self.port_optimizer.step()
            self.lap("port")

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, *_: Any) -> None:
        self.lap("own")
        for name, value in self.port_losses.items():
            own = trainer.callback_metrics[f"train/{name}"]
            if not abs(own - value) / abs(own).clamp(min=1) < _MAX_LOSS_GAP:
                sys.exit(f"the two don't compute the same {name}: {own} and {value}")


def time_steps(precision: str = "32-true", overrides: Sequence[str] = ()) -> StepTimes:
    """`overrides` are Hydra's. The port runs only in float32."""
    fixed = ["experiment=paper", f"max_steps={ROUND_STEPS * ROUNDS}", "validation_photos=1", "pretrained=false"]
    fixed += ["+trainer.limit_val_batches=0", "+trainer.enable_checkpointing=false", f"trainer.precision={precision}"]
    fixed += ["+trainer.enable_progress_bar=false", f"trainer.log_every_n_steps={ROUND_STEPS}"]
    with TemporaryDirectory() as folder, hydra.initialize_config_module("facegan.configs"):
        config = hydra.compose("train", [*fixed, f"run_dir='{folder}'", *overrides])
        torch.manual_seed(config.seed)
        planned, module = build_trainer(config), build_module(config)
        data, device = build_datamodule(config, planned), planned.strategy.root_device
        workers, threads = data.num_workers, torch.get_num_threads()
        # With everything on one thread, CPU time is the same measure, less what other programs take.
        clock = time.process_time if (device.type, threads, workers) == ("cpu", 1, 0) else time.perf_counter
        timer = StepTimer(copy.deepcopy(module).to(device) if precision == "32-true" else None, device, clock)
        keep_freed_memory()
        torch.set_num_threads(max(1, threads - workers))
        build_trainer(config, timer).fit(module, datamodule=data)
        torch.set_num_threads(threads)
    batches = TrainingBatches(data.sets, data.settings, data.image_size)
    for step in range(ROUNDS):
        timer.lap("other work")
        batches.batch(step)
        timer.lap("loading")
    own, port, waiting, loading = (
        statistics.median(timer.seconds[name] or [math.nan]) for name in StepTimes._fields[:4]
    )
    waiting = max(waiting, loading / workers - own) if workers else waiting  # workers run ahead in the port's turns
    setting = f"{device.type}, {threads} threads, {workers} workers, batch {config.batch_size}, {clock.__name__}"
    return StepTimes(own, port, waiting, loading, setting)


def main(overrides: list[str]) -> None:
    plain = time_steps("32-true", overrides)
    print(f"{plain.setting}; torch {torch.__version__}")
    print(f"A batch takes {plain.loading:.2f} s of one core to load, and a step waits {plain.waiting:.2f} s for it")
    print(f"float32: {plain.own:.2f} s a step, and the port {plain.port:.2f} s: {plain.against_port:.1f}× with loading")
    if has_native_bfloat16(choose_device("device", "auto")):
        mixed = time_steps("bf16-mixed", overrides)
        gain = (plain.own + plain.waiting) / (mixed.own + mixed.waiting)
        print(f"bfloat16: {mixed.own:.2f} s a step, which with loading is {gain:.1f}× facegan's own float32")


if __name__ == "__main__":
    main(sys.argv[1:])
