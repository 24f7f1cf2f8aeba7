"""DDP, with two processes on the CPU that meet on the loopback interface."""

import multiprocessing
import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from facegan.errors import InputError
from facegan.training import run
from facegan.training.batches import TrainingBatches
from facegan.training.launch import launched_rank
from facegan.training.team import Team
from tests.training import watched_rank

SMALL = ["max_steps=4", "batch_size=4", "validation_photos=3", "trainer.validate_every=2", "model.blocks=1"]


def srun(rank, per_node):
    place = {"SLURM_PROCID": rank, "SLURM_LOCALID": rank % per_node, "SLURM_NTASKS": 2}
    return place | {"SLURM_STEP_ID": 0, "SLURM_JOB_ID": 1, "SLURM_NODELIST": "127.0.0.1"}


def torchrun(rank, per_node):
    return {"RANK": rank, "LOCAL_RANK": rank % per_node, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1"}


def launch(launcher, settings, faults=None):
    """Each rank's report. `faults` befall rank 1 alone."""
    context = multiprocessing.get_context("forkserver")  # imports once for all the tests
    context.set_forkserver_preload(["facegan.training.run", "timm"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        shared = {"MASTER_PORT": probe.getsockname()[1], "FACEGAN_CACHE": os.environ["FACEGAN_CACHE"]}
    shared["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    processes = []
    for rank, own_faults in enumerate([{}, faults or {}]):
        environment = {name: str(value) for name, value in (shared | launcher(rank, settings.trainer.devices)).items()}
        processes.append(context.Process(target=watched_rank.main, args=(environment, settings, own_faults, f"{rank}")))
        processes[-1].start()
    try:
        for process in processes:
            process.join(300)
        assert [process.exitcode for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [torch.load(f"{rank}", weights_only=False) for rank in range(2)]


def test_ranks_split_the_work_and_stay_in_step(make_settings, aflw_folder):
    data = ["data=aflw2000", f"data.root='{aflw_folder}'"]
    settings = make_settings(*SMALL, *data, "trainer.devices=2", "run_dir=run")
    first, second = launch(torchrun, settings, {1: "NaN"})

    whole = TrainingBatches(settings.data.open("train"), settings)
    for step in range(4):
        assert torch.equal(torch.cat([first["images"][step], second["images"][step]]), whole.batch(step).image)
        assert not torch.equal(first["images"][step], second["images"][step])
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)  # NaN would fail it
    assert first["outcome"].skipped == second["outcome"].skipped == 1
    assert first["state"]["generator.blocks.0.offset.weight"].abs().max() > 0
    assert any(path.startswith(os.environ["FACEGAN_CACHE"]) for path in first["written"]) and not second["written"]


@pytest.mark.parametrize("photos", [1, 3])
def test_each_validation_photo_counts_once(make_settings, photos):
    overrides = [*SMALL, "max_steps=1", f"validation_photos={photos}"]
    alone = run.train(make_settings(*overrides, "run_dir=alone"))
    for report in launch(torchrun, make_settings(*overrides, "trainer.devices=2", "run_dir=run")):
        assert report["outcome"].first == pytest.approx(alone.first, rel=1e-4)


def test_sigterm_to_one_of_two_nodes_saves_and_resumes_to_the_same_end(make_settings):
    settings = make_settings(*SMALL, "trainer.nodes=2", "run_dir=run")
    stopped = launch(srun, settings, {1: "SIGTERM"})
    assert [report["error"] for report in stopped] == ["SystemExit()"] * 2
    assert torch.load("run/last.ckpt", weights_only=True)["global_step"] == 2
    resumed = launch(srun, replace(settings, resume="run"))
    assert list(resumed[1]["images"]) == [2, 3]
    launch(srun, replace(settings, run_dir="whole"))
    for file in ("model.safetensors", "metrics.csv"):
        assert Path("run", file).read_bytes() == Path("whole", file).read_bytes()


def test_one_ranks_mistake_ends_all_with_its_message(make_settings):
    settings = make_settings(*SMALL, "trainer.devices=2", "run_dir=run")
    assert all("a.jpg can't be read" in report["error"] for report in launch(srun, settings, {0: "unreadable"}))
    assert all("holds a run" in report["error"] for report in launch(srun, settings))


def test_without_a_launcher_it_starts_its_own_processes_and_can_go_on_alone(make_settings):
    outcome = run.train(make_settings(*SMALL, "max_steps=2", "trainer.devices=2", "trainer.workers=1", "run_dir=run"))
    assert outcome.steps == 2 and outcome.latest["error_mm"] != outcome.first["error_mm"]
    assert not multiprocessing.active_children()
    assert run.train(make_settings(*SMALL, "run_dir=run", "resume=run")).steps == 4


def test_a_launch_that_does_not_fit_the_settings_is_refused(make_settings, monkeypatch):
    for name, value in srun(1, 2).items():
        monkeypatch.setenv(name, str(value))
    assert launched_rank(make_settings("trainer.devices=2").trainer) == 1
    assert launched_rank(make_settings().trainer) is None
    for wrong in ("trainer.nodes=2", "trainer.devices=4"):
        with pytest.raises(InputError, match=wrong):
            launched_rank(make_settings(wrong, "batch_size=4").trainer)


@pytest.mark.parametrize("count", [2, 7, 8])
def test_shares_cover_everything_once(count):
    assert [index for rank in range(4) for index in Team(rank, 4).share(count)] == list(range(count))
