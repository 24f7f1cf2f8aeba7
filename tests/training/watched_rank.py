"""One process of a run, as a launcher would start it, which reports what it did."""

import os
import signal
from pathlib import Path

import torch

from facegan.errors import InputError
from facegan.training import run
from facegan.training.batches import TrainingBatches
from facegan.training.module import ReconstructionGAN


def main(environment, settings, faults, report_file):
    """`faults` says, by step, what goes wrong on this rank."""
    os.environ.update(environment)
    torch.set_num_threads(1)
    report = {"images": {}, "written": []}
    batch, replace = TrainingBatches.batch, Path.replace

    def watched_batch(self, step):
        example = batch(self, step)
        report["images"][step] = example.image
        if faults.get(step) == "unreadable":
            raise InputError("a.jpg can't be read")
        if faults.get(step) == "SIGTERM":
            os.kill(os.getpid(), signal.SIGTERM)
        return example._replace(vertices=example.vertices * torch.nan) if faults.get(step) == "NaN" else example

    def watched_replace(self, target):
        report["written"].append(str(target))
        return replace(self, target)

    TrainingBatches.batch, Path.replace = watched_batch, watched_replace
    ReconstructionGAN.on_train_end = lambda self: report.update(state=self.state_dict())
    try:
        report["outcome"] = run.train(settings)
    except (InputError, SystemExit) as error:
        report["error"] = repr(error)
    torch.save(report, report_file)
