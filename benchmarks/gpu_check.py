"""python -m benchmarks.gpu_check [cpu]

Runs every CUDA test, times training, inference and the neighbour search on the GPU, and prints a report. It needs no
network, and each part has a time limit, so that the whole takes under 8 minutes. `cpu` rehearses it without a GPU.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import hydra
import torch

from facegan.data.batches import TrainingBatches
from facegan.data.examples import Example
from facegan.data.synthetic import SyntheticFaces
from facegan.geometry.neighbours import NeighbourSearch, nearest_by_distances
from facegan.networks.checkpoint import Checkpoint
from facegan.networks.hardware import choose_device, has_native_bfloat16
from facegan.training.build import build_datamodule, build_module

TEST_SECONDS = 280
TIMING_SECONDS = 170
SECONDS_EACH = 3.0  # of timed calls, after the warm-up


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    """The median of a call, with the wait for the device."""
    seconds: list[float] = []
    while len(seconds) < 3 or (sum(seconds[2:]) < SECONDS_EACH and len(seconds) < 100):
        began = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return 1e3 * statistics.median(seconds[2:])


def time_training(experiment: str, size: int, device: torch.device) -> None:
    offline = ["pretrained=false", "data=synthetic", "landmark_source.detected=0", "landmark_source.box=0"]
    fixed = [f"experiment={experiment}", f"batch_size={size}", "scheduler=constant", "run_dir=."]
    with hydra.initialize_config_module("facegan.configs"):
        config = hydra.compose("train", [*offline, *fixed])
    module, settings = build_module(config).to(device), build_datamodule(config).settings
    examples = TrainingBatches([SyntheticFaces("train", 160)], settings, config.model.image_size).batch(0)
    batch, optimizer = Example(*(part.to(device) for part in examples)), module.configure_optimizers()["optimizer"]

    def step() -> None:
        optimizer.zero_grad()
        module.compute_losses(batch)[0].backward()
        module.clip_or_skip(optimizer, config.trainer.gradient_clip_val)
        optimizer.step()

    for module.feature_type in (None, torch.bfloat16)[: 1 + has_native_bfloat16(device)]:
        taken, precision = milliseconds(step, device), "bf16-mixed" if module.feature_type else "32-true"
        print(f"Training {experiment}, batch {size}, {precision}: {taken:.1f} ms, {1e3 * size / taken:.0f} photos/s")
    if module.skipped:
        sys.exit(f"{int(module.skipped)} of {experiment}'s steps were not finite")


def time_everything(device: torch.device) -> None:
    size = 32 if device.type == "cuda" else 2
    for experiment, factor in (("quick", 1), ("release", 4), ("paper", 1), ("paper", 8)):
        time_training(experiment, size * factor, device)
    generator = Checkpoint.load("release").generator.to(device).requires_grad_(False)
    side = generator.settings.image_size
    for count in (1, size):
        images = torch.rand(count, 3, side, side, device=device)
        landmarks = (generator.face_model.landmark_mean[:, :2] * side / 200 + side / 2).expand(count, -1, -1)
        taken = milliseconds(partial(lambda *inputs: generator(*inputs).vertices, images, landmarks), device)
        print(f"The shipped generator, batch {count}: {taken:.1f} ms")
    a, b = torch.rand(2, size, 6776, 3, device=device)
    own = milliseconds(lambda: NeighbourSearch(a).nearest(NeighbourSearch(b)), device)
    plain = milliseconds(lambda: nearest_by_distances(b, a), device)
    print(f"Nearest neighbours, {size} × 6,776 points: {own:.1f} ms; by a distance matrix {plain:.1f} ms")
    if device.type == "cuda":
        print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")


def run_part(arguments: list[str], limit_seconds: int) -> str:
    """In a process of its own, so that a crash or a hang still leaves a report."""
    began, offline = time.monotonic(), os.environ | {"HF_HUB_OFFLINE": "1"}
    try:
        command = [sys.executable, "-u", "-m", *arguments]
        status = subprocess.run(command, cwd=Path(__file__).parents[1], env=offline, timeout=limit_seconds).returncode
    except subprocess.TimeoutExpired:
        return f"FAILED: not finished in {limit_seconds} s"
    return f"{'FAILED' if status else 'passed'} in {time.monotonic() - began:.0f} s"


def main(name: str = "cuda", part: str = "all") -> str | None:
    if name == "cuda" and not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no GPU; docs/training.md lists the drivers and cards that it supports"
    device = choose_device("device", name)
    if part == "timings":
        time_everything(device)
        return None
    results = {
        "CUDA tests": run_part(["pytest", "-q", "-m", "cuda", "--tb=short"], TEST_SECONDS),
        "Timings": run_part(["benchmarks.gpu_check", name, "timings"], TIMING_SECONDS),
    }
    card = torch.cuda.get_device_name() if device.type == "cuda" else "No GPU, so the tests were skipped"
    print(f"\n{card}; torch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    print(*(f"{title}: {result}" for title, result in results.items()), sep="\n")
    return "The GPU check failed." if any("FAILED" in result for result in results.values()) else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
