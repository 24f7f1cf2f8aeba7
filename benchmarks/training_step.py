"""python -m benchmarks.training_step [key=value ...]

Times a `paper` training step, both optimisers included, beside the straightforward port. They take turns on the
same weights and batches, in float32, and their losses are compared at every step.
"""

import statistics
import sys
import time
from collections.abc import Callable

import hydra
import torch
from torch import Tensor

from benchmarks import straightforward
from facegan.cli.hydra_command import checked
from facegan.data.examples import Example
from facegan.networks.hardware import choose_device
from facegan.training.batches import TrainingBatches
from facegan.training.module import ReconstructionGAN
from facegan.training.run import starting_point
from facegan.training.settings import TrainSettings

ROUNDS = 5  # after one that warms up
TOLERANCE = 1e-3  # float32 `cdist` picks another neighbour in a few near ties


def main(overrides: list[str]) -> None:
    with hydra.initialize_config_module("facegan.configs", version_base="1.3"):
        config = hydra.compose("train", ["experiment=paper", "trainer.precision=float32", "run_dir=.", *overrides])
    settings = checked(config, TrainSettings)
    device = choose_device("trainer.accelerator", settings.trainer.accelerator)
    torch.manual_seed(settings.seed)
    module = ReconstructionGAN(starting_point(settings).generator, settings).to(device).train()
    optimisers, batches = (module.configure_optimizers(), TrainingBatches(settings.data.open("train"), settings))

    def timed(work: Callable[..., object], *arguments: object) -> float:
        started = time.perf_counter()
        work(*arguments)
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    def update() -> None:
        module.clip_gradients_by_network()
        for optimiser in optimisers:
            optimiser.step()

    losses: dict[str, dict[str, Tensor]] = {}

    def gradients(name: str, compute: Callable[[ReconstructionGAN, Example], dict], batch: Example) -> None:
        module.zero_grad()
        losses[name] = compute(module, batch)

    seconds: dict[str, list[float]] = {"port": [], "facegan": []}
    worst = 0.0
    for step in range(ROUNDS + 1):
        batch = Example(*(part.to(device) for part in batches.batch(step)))
        port = timed(gradients, "port", straightforward.compute_gradients, batch)
        fast = timed(gradients, "facegan", ReconstructionGAN.compute_gradients, batch)
        updating = timed(update)  # the same work for both, and done once, so that they keep the same weights
        seconds["port"].append(port + updating)
        seconds["facegan"].append(fast + updating)
        for name, value in losses["facegan"].items():
            worst = max(worst, float(abs(value - losses["port"][name]) / abs(value).clamp(min=1e-3)))

    medians = {name: statistics.median(values[1:]) for name, values in seconds.items()}
    print(f"{device.type}, {torch.get_num_threads()} threads, batch {settings.batch_size}, torch {torch.__version__}")
    for name, values in seconds.items():
        spread = f"{min(values[1:]):.2f} to {max(values[1:]):.2f}"
        print(f"{name:8} {medians[name]:6.2f} s a step (median of {ROUNDS}; {spread})")
    print(f"facegan is {medians['port'] / medians['facegan']:.1f} times as fast; losses differ by at most {worst:.0e}")
    if not worst < TOLERANCE:
        sys.exit("the two don't compute the same losses")


if __name__ == "__main__":
    main(sys.argv[1:])
