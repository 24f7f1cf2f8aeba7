"""What would go wrong, or be slow, on a GPU. The meta device stands in for one: it has shapes but no values."""

import itertools
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from facegan.data.examples import Example
from facegan.networks.generator import Generator
from facegan.training import run
from facegan.training.batches import TrainingBatches
from facegan.training.module import ReconstructionGAN

# These work without values on the meta device, but on CUDA they bring a result or a status back to the host.
WAITING = {"_linalg_check_errors", "_linalg_svd", "_linalg_eigh", "linalg_pinv", "linalg_lstsq", "linalg_matrix_exp"}
READING = ("item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__")


class StaysOnDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        assert name not in WAITING, f"{name} waits for the device"
        result = operation(*args, **kwargs or {})
        for tensor in tree_leaves((args, kwargs, result)):
            if isinstance(tensor, torch.Tensor):
                assert tensor.is_meta or tensor.dim() == 0, f"{name} has a tensor on the host"
        return result


class CopiesNothing(TorchFunctionMode):
    """Python's numbers reach a GPU by a copy that waits, but the meta device without any operation."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ not in ("tensor", "as_tensor", "new_tensor")
        if function.__name__ in ("__getitem__", "__setitem__"):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            assert not any(isinstance(part, list | tuple | range | np.ndarray) for part in index)
        return function(*args, **kwargs or {})


@pytest.fixture(params=["paper", "quick", "release"])
def on_device(request, make_settings, locating):
    """Makes a module, and a batch, on a device."""
    overrides = locating if request.param == "release" else [f"experiment={request.param}"]
    settings = make_settings(*overrides, "starts.detected=0", "starts.box=0", "model.blocks=2")

    def make(device):
        batch = TrainingBatches(settings.data.open("train"), settings).batch(0)
        module = ReconstructionGAN(Generator(settings.model), settings)
        return module.to(device), Example(*(part.to(device) for part in batch))

    return make


def test_a_step_neither_reads_from_the_device_nor_copies_to_it(on_device, monkeypatch):
    module, batch = on_device("meta")
    optimisers = module.configure_optimizers()
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it doesn't know the meta device
    with StaysOnDevice(), CopiesNothing():
        values = module.compute_gradients(batch)
        module.prepare_update(optimisers, 0)
    assert all(value.is_meta for value in values.values())
    assert all(parameter.grad.is_meta for parameter in module.parameters())  # DDP also needs every one to have one


@pytest.mark.parametrize(
    "mistake",
    [bool, torch.nonzero, torch.linalg.svd, torch.linalg.inv, lambda x: x[[0]], lambda x: torch.eye(1).to(x.device)],
)
def test_that_check_catches_mistakes(mistake):
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)), StaysOnDevice(), CopiesNothing():
        mistake(torch.ones(1, 1, device="meta"))


def test_the_loop_reads_its_results_only_when_it_logs(make_settings, monkeypatch):
    read, step, counter = set(), ReconstructionGAN.training_step, itertools.count(1)

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function.__name__ in READING:
                read.add(current)
            return super().__torch_function__(function, types, args, kwargs)

    def watched_step(self, batch):
        nonlocal current
        current, counts = next(counter), self._buffers
        counts["skipped_in_a_row"] = counts["skipped_in_a_row"].as_subclass(Watched if current < 6 else torch.Tensor)
        return {name: value.as_subclass(Watched) for name, value in step(self, batch).items()}

    current = 0
    monkeypatch.setattr(ReconstructionGAN, "training_step", watched_step)
    run.train(replace(make_settings("max_steps=6", "trainer.log_every=4", "model.blocks=1"), run_dir="run"))
    assert read == {1, 4, 6}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_a_step_on_a_real_gpu_never_waits_and_matches_the_cpu(on_device, precision):
    module, batch = on_device("cpu")
    expected = float(module.compute_gradients(batch)["loss"])
    module.settings.trainer.precision = precision
    module, batch = module.cuda(), Example(*(part.cuda() for part in batch))
    optimisers, found = module.configure_optimizers(), []
    try:
        for mode in ("default", "error"):  # the first step compiles and checks the neighbour search
            torch.cuda.set_sync_debug_mode(mode)
            module.zero_grad()
            found.append(module.compute_gradients(batch)["loss"])
            module.prepare_update(optimisers, 0)
            for optimiser in optimisers:
                optimiser.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert float(found[0]) == pytest.approx(expected, rel=0.05)
