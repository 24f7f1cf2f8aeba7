"""Starts a run's other processes, or joins those that `srun` or `torchrun` started."""

import multiprocessing
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from pytorch_lightning.plugins.environments import SLURMEnvironment
from torch import distributed

from facegan.errors import InputError
from facegan.networks.hardware import choose_device
from facegan.training.settings import TrainerSettings
from facegan.training.team import ALONE, Team

Result = TypeVar("Result")
Work = Callable[[Team, torch.device], Result]
_PATIENCE = timedelta(days=1)  # the others wait while one rank builds a cache
# For torchrun and srun: a variable that only they set, and those of the rank, local rank and number of processes.
_LAUNCHERS = {
    "LOCAL_RANK": ("RANK", "LOCAL_RANK", "WORLD_SIZE"),
    "SLURM_STEP_ID": ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"),
}


def on_every_rank(trainer: TrainerSettings, work: Work[Result]) -> Result:
    """This process's result. `work` must be picklable."""
    device = choose_device("trainer.accelerator", trainer.accelerator)
    if trainer.processes == 1:
        return work(ALONE, device)
    if device.index is not None:
        raise InputError("with several devices, set trainer.accelerator=cuda and choose them by CUDA_VISIBLE_DEVICES")
    if device.type == "cuda" and (found := torch.cuda.device_count()) < trainer.devices:
        raise InputError(f"trainer.devices={trainer.devices}, but torch finds {found} here; each process must see all")
    if (rank := launched_rank(trainer)) is not None:
        with _joined(trainer, rank, device, *_meeting_place()) as member:
            return work(*member)
    if trainer.nodes > 1:
        raise InputError(f"trainer.nodes={trainer.nodes} needs srun or torchrun to start a process for each device")
    return _lead(trainer, device, work)


def launched_rank(trainer: TrainerSettings) -> int | None:
    """This process's rank, if a launcher started several for one run."""
    names = next((names for mark, names in _LAUNCHERS.items() if mark in os.environ), ())
    if trainer.processes == 1 or not names or not all(name in os.environ for name in names):
        return None
    rank, local_rank, size = (int(os.environ[name]) for name in names)
    if size == 1:
        return None
    if size != trainer.processes or local_rank != rank % trainer.devices:
        raise InputError(
            f"trainer.nodes={trainer.nodes} trainer.devices={trainer.devices} needs {trainer.devices} processes on "
            f"each node, but this is number {local_rank} on its node and {rank} of {size} in all"
        )
    return rank


def _meeting_place() -> tuple[str, int]:
    """Where launched processes find each other, and how many share this one's cores: srun gives each its own."""
    if "LOCAL_RANK" in os.environ:
        return "env://", int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    nodes = SLURMEnvironment.resolve_root_node_address(os.environ["SLURM_NODELIST"])
    port = os.environ.get("MASTER_PORT") or 15000 + int(os.environ["SLURM_JOB_ID"]) % 10000
    return f"tcp://{os.environ.get('MASTER_ADDR') or nodes}:{port}", 1


@contextmanager
def _joined(
    trainer: TrainerSettings, rank: int, device: torch.device, place: str, sharing_cores: int
) -> Iterator[tuple[Team, torch.device]]:
    if trainer.nodes == 1:  # nothing then needs to listen on the network
        for name in {"lo", "lo0"} & {name for _, name in socket.if_nameindex()}:
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
    if device.type == "cuda":
        device = torch.device("cuda", rank % trainer.devices)
        torch.cuda.set_device(device)
    backend = distributed.get_default_backend_for_device(device)
    distributed.init_process_group(backend, place, world_size=trainer.processes, rank=rank)
    try:
        hosts = distributed.new_group(backend="gloo", timeout=_PATIENCE)
        yield Team(rank, trainer.processes, trainer.devices, sharing_cores, hosts), device
    finally:
        distributed.destroy_process_group()


def _lead(trainer: TrainerSettings, device: torch.device, work: Work[Result]) -> Result:
    """Starts ranks 1 and up. Lightning's launcher would run the whole command again, and with it a whole sweep."""
    context, followers, pipes = multiprocessing.get_context("spawn"), [], []
    with ExitStack() as held:
        place = Path(held.enter_context(TemporaryDirectory()), "store").as_uri()
        try:
            for rank in range(1, trainer.devices):
                ours, theirs = context.Pipe(duplex=False)
                with theirs:
                    follower = context.Process(target=_follow, args=(theirs, trainer, rank, device, place, work))
                    follower.start()
                followers.append(follower)
                pipes.append(held.enter_context(ours))
            for pipe in pipes:
                pipe.recv()  # raises if the process died as it started, where joining it would wait and wait
            return work(*held.enter_context(_joined(trainer, 0, device, place, trainer.devices)))
        except BaseException:
            for follower in followers:
                follower.kill()  # before it can complain that the leader has gone
            raise
        finally:
            held.close()
            for follower in followers:
                follower.join()


def _follow(
    started: Connection, trainer: TrainerSettings, rank: int, device: torch.device, place: str, work: Work[Any]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the leader gets Ctrl-C too, and ends this process
    multiprocessing.set_start_method(None, force=True)  # loader processes start as the leader's do
    started.send(None)
    # The leader reports mistakes.
    with suppress(InputError, OSError), _joined(trainer, rank, device, place, trainer.devices) as member:
        work(*member)
