"""The graphs that come with the shipped models."""

import numpy as np
import pytest

from facegan.inference import compiled_engine, compiler
from facegan.inference.compiled_engine import CompiledEngine, compiled_key, shipped_graphs_file
from facegan.inference.compiled_model import CompiledModel, Reference
from facegan.networks.weights_file import SHIPPED, weights_file


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_graphs_are_current_and_small(name):
    graphs, weights = shipped_graphs_file(name), weights_file(name)
    assert CompiledModel.load(graphs).key == compiled_key(weights), "the weights or the code changed: run `make graphs`"
    assert graphs.stat().st_size < 1_000_000 and graphs.stat().st_size + weights.stat().st_size <= 15_000_000


def test_stale_graphs_are_not_used(monkeypatch, tmp_path):
    compiled, shipped = [], CompiledModel.load(shipped_graphs_file("release"))
    monkeypatch.setenv("FACEGAN_CACHE", str(tmp_path))
    monkeypatch.setattr(compiled_engine, "code_key", lambda module: "edited")
    monkeypatch.setattr(compiler, "compile_checkpoint", lambda weights, key: compiled.append(key) or shipped)
    CompiledEngine("release"), CompiledEngine("release")
    assert compiled == [compiled_key(weights_file("release"))] != [shipped.key]


def test_a_reference_is_to_exactly_the_same_values():
    basis = np.random.default_rng(0).normal(size=(4, 9, 3)).astype(np.float16)
    tensors, part = {"other": -basis, "basis": basis}, basis[:, :5].astype(np.float32)
    assert Reference.find(part, tensors) == ("basis", (4, 5, 3))
    part[3, 4, 2] += 1e-6
    assert Reference.find(part, tensors) is None
