"""Turning a checkpoint into a `CompiledModel`. This needs torch, and takes from twenty seconds to a minute."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import onnx
from onnx.utils import Extractor
from onnxscript import ir, optimizer

from facegan.inference.compiled_model import CompiledModel, Reference, stored_tensors
from facegan.inference.torch_engine import TorchEngine
from facegan.networks.frozen_encoder import ENCODERS
from facegan.networks.portable import Located, WithLocated, example_inputs, output_names, traced


def compile_checkpoint(weights: Path, key: str) -> CompiledModel:
    """The graph `faces` is `Engine.__call__`, for one face. With a locator, `locator` is `Engine.locate`."""
    engine = TorchEngine.load(weights, "cpu")
    generator, settings = engine.generator, engine.generator.settings
    encoder = f"timm/{ENCODERS[settings.encoder]}" if settings.encoder else None
    tensors, example = stored_tensors(weights, encoder), example_inputs(generator, 1)
    outputs = {"faces": [name for name in output_names(generator) if name != "vertices"]}
    if engine.can_see:
        outputs["locator"] = list(Located._fields)
    model = traced(WithLocated(generator), example, [*output_names(generator), *outputs.get("locator", [])]).model
    references = _weights_to_inputs(model, tensors)
    optimizer.optimize(model)
    whole, graphs, used = ir.to_proto(model), {}, {}
    for name, own in outputs.items():
        graphs[name], used[name] = _part_of(whole, own, references)
    layout = {field.name: getattr(engine.layout, field.name) for field in fields(engine.layout)}
    for name, value in layout.items():
        layout[name] = (isinstance(value, np.ndarray) and Reference.find(value, tensors)) or value
    return CompiledModel(graphs, used, layout, engine.image_size, encoder, key)


def _weights_to_inputs(model: ir.Model, tensors: Mapping[str, np.ndarray]) -> dict[str, Reference]:
    """In place. The optimiser then can't fold the weights into constants that the checkpoint doesn't hold."""
    references = {}
    for name, value in list(model.graph.initializers.items()):
        if value.const_value is not None and (reference := Reference.find(value.const_value.numpy(), tensors)):
            del model.graph.initializers[name]
            value.const_value, references[name] = None, reference
            model.graph.inputs.append(value)
    return references


def _part_of(
    model: onnx.ModelProto, outputs: Sequence[str], references: Mapping[str, Reference]
) -> tuple[bytes, dict[str, Reference]]:
    """What `outputs` need of `model`, with its weights as external initializers; and those weights."""
    part = Extractor(model).extract_model([source.name for source in model.graph.input], list(outputs))
    graph = part.graph
    read = {name for node in graph.node for name in node.input}
    used = {name: reference for name, reference in references.items() if name in read}
    inputs = [source for source in graph.input if source.name in read and source.name not in used]
    del graph.input[:], graph.value_info[:]
    graph.input.extend(inputs)
    for name, reference in used.items():
        tensor = graph.initializer.add(name=name, dims=reference.shape, data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="checkpoint")
    for annotated in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del annotated.metadata_props[:]  # stack traces, with this machine's paths in them
    return part.SerializeToString(), used
