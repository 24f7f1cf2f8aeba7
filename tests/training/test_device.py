"""What would go wrong, or be slow, on a GPU. The meta device stands in for one: it has shapes but no values."""

import itertools
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from facegan.data.examples import Example
from facegan.networks.graph_conv import MeshConv
from facegan.training import run
from facegan.training.build import build_module
from facegan.training.module import ReconstructionGAN

# These work without values on the meta device, but on CUDA they bring a result or a status back to the host.
WAITING = {"_linalg_check_errors", "_linalg_svd", "_linalg_eigh", "linalg_pinv", "linalg_lstsq", "linalg_matrix_exp"}
READING = ("item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__")
DENSE = ["experiment=release", "first_stage=null", "data=synthetic", "data.render_size=96", "optimizer=adam"]
DENSE += ["model.locator=8", "model.image_size=130", "model.dense=16", "model.freeze_first_stage=false"]
DENSE += ["loss=release", "loss.identity_calibration=0"]
FLOAT32_TOLERANCE = 0.02  # of a gradient's norm; a few near ties pick another neighbour or another side of a ReLU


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


@pytest.fixture(params=["paper", "quick", "first_stage", "release"])
def on_device(request, make_config, make_batch, locating):
    """Makes a module, and a batch, on a device."""
    overrides = {"first_stage": locating, "release": DENSE}.get(request.param, [f"experiment={request.param}"])
    overrides = [*overrides, "landmark_source.detected=0", "landmark_source.box=0", "model.blocks=2"]

    def make(device):
        torch.manual_seed(0)
        module = build_module(make_config(*overrides, "scheduler=constant"))
        for weights in module.parameters():  # output layers start at zero, and would hide all that feeds them
            if not weights.any():
                torch.nn.init.normal_(weights, std=0.02)
        if module.generator.settings.dense:
            module.generator.dense.eval()  # in training it adds noise, which differs between devices
        return module.to(device), Example(*(part.to(device) for part in make_batch(*overrides)))

    return make


def test_a_step_neither_reads_from_the_device_nor_copies_to_it(on_device, monkeypatch):
    module, batch = on_device("meta")
    optimizer = module.configure_optimizers()["optimizer"]
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it doesn't know the meta device
    with StaysOnDevice(), CopiesNothing():
        loss, values = module.compute_losses(batch)
        loss.backward()
        module.clip_or_skip(optimizer, 10)
    assert all(value.is_meta for value in values.values())
    assert all(parameter.grad.is_meta for parameter in module.parameters())  # DDP also needs every one to have one


@pytest.mark.parametrize(
    "mistake",
    [bool, torch.nonzero, torch.linalg.svd, torch.linalg.inv, lambda x: x[[0]], lambda x: torch.eye(1).to(x.device)],
)
def test_that_check_catches_mistakes(mistake):
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)), StaysOnDevice(), CopiesNothing():
        mistake(torch.ones(1, 1, device="meta"))


def test_the_loop_reads_its_results_only_when_it_logs(make_config, monkeypatch):
    read, compute, counter, current = set(), ReconstructionGAN.compute_losses, itertools.count(1), 0

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            if function.__name__ in READING:
                read.add(current)
            return result.as_subclass(torch.Tensor) if function.__name__ == "cpu" else result

    def watched(self, batch):
        nonlocal current
        current, (loss, values) = next(counter), compute(self, batch)
        self.skipped_in_a_row = self.skipped_in_a_row.as_subclass(Watched)
        return loss, {name: value.as_subclass(Watched) for name, value in values.items()}

    monkeypatch.setattr(ReconstructionGAN, "compute_losses", watched)
    quiet = ["trainer.enable_checkpointing=false", "trainer.limit_val_batches=0"]
    run.train(make_config("max_steps=7", "trainer.log_every_n_steps=3", "model.blocks=1", *(f"+{o}" for o in quiet)))
    assert read == {1, 3, 6, 7}


def gradients(module, batch):
    """Each part's gradient as one vector on the CPU: the backbone's, each block's and so on."""
    module.zero_grad()
    module.compute_losses(batch)[0].backward()
    parts = {}
    for name, weights in module.named_parameters():
        part = ".".join(name.split(".")[: 3 if ".blocks." in name[:17] else 2])
        parts.setdefault(part, []).append(weights.grad.flatten().cpu())
    return {part: torch.cat(vectors) for part, vectors in parts.items()}


def assert_same_gradients(found, expected, tolerance):
    for part, reference in expected.items():
        assert reference.norm() > 0, f"nothing reaches {part}"
        assert (found[part] - reference).norm() <= tolerance * reference.norm(), part


def test_the_gradient_check_sees_a_wrong_graph_convolution(on_device, monkeypatch):
    expected = gradients(*on_device("cpu"))
    assert_same_gradients(gradients(*on_device("cpu")), expected, FLOAT32_TOLERANCE)
    monkeypatch.setattr(
        MeshConv, "_mixed", staticmethod(lambda features, own, others, _: features @ (own + others / 2).T)
    )
    with pytest.raises(AssertionError):
        assert_same_gradients(gradients(*on_device("cpu")), expected, FLOAT32_TOLERANCE)


@pytest.mark.cuda
def test_gradients_on_a_gpu_match_the_cpus(on_device):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert_same_gradients(gradients(*on_device("cuda")), gradients(*on_device("cpu")), FLOAT32_TOLERANCE)


@pytest.mark.cuda
@pytest.mark.parametrize("feature_type", [None, torch.bfloat16, torch.float16])
def test_a_step_on_a_gpu_never_waits_and_changes_the_weights(on_device, feature_type):
    module, batch = on_device("cuda")
    module.feature_type, optimizer = feature_type, module.configure_optimizers()["optimizer"]
    before = module.generator.blocks[0].offset.weight.clone()
    try:
        for mode in ("default", "error"):  # the first step compiles and checks the neighbour search
            torch.cuda.set_sync_debug_mode(mode)
            optimizer.zero_grad()
            module.compute_losses(batch)[0].backward()
            module.clip_or_skip(optimizer, 10)
            optimizer.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert module.skipped == 0 and not torch.equal(before, module.generator.blocks[0].offset.weight)


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["auto", "32-true", "16-mixed"])
def test_a_run_on_a_gpu_trains_and_resumes(make_config, locating, precision):
    overrides = [*locating, "landmark_source.detected=0", "landmark_source.box=0", "callbacks=ema"]
    overrides += ["trainer.accelerator=cuda", f"trainer.precision={precision}"]
    run.train(make_config(*overrides, "max_steps=20"))
    result = run.train(make_config(*overrides, "max_steps=40", "resume=run"))
    assert result["steps"] == 40 and result["latest"]["val/error_mm"] < result["first"]["val/error_mm"]
