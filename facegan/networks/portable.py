"""The generator as one function of plain arrays, and that function as an ONNX graph."""

import json
import logging
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from facegan.facemodel.face import EXPRESSION_COUNT
from facegan.facemodel.head import load_head_model
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.geometry.batch_camera import BatchCamera
from facegan.networks.generator import Generator, Reconstruction

_DEPTH_ERROR_MM = 1.7  # what is left with exact landmarks and no locator to say more


class Outputs(NamedTuple):
    """Shapes are in the head frame; scale · rotation · x + translation takes them to the crop's image frame."""

    shape: Tensor  # (B, V, 3)
    shape_landmarks: Tensor  # (B, 68, 3)
    rotation: Tensor  # (B, 3, 3)
    scale: Tensor  # (B,)
    translation: Tensor  # (B, 3)
    expression: Tensor  # (B, 52)
    error_mm: Tensor  # (B,)
    vertices: Tensor  # (B, V, 3): `shape` in the crop's image frame
    identity: Tensor  # (B, K) coefficients of the face model, in standard deviations
    hessian: Tensor  # (B, U, U) the precision of the fit's unknowns, in the order that `facemodel.unknowns` gives


class DenseOutputs(NamedTuple):
    """With these, a point's offset from the crop's middle is also divided by 1 + its depth · `inverse_distance`."""

    inverse_distance: Tensor  # (B,) per millimetre
    head_mask: Tensor  # (B, M, M) at every fourth pixel of the crop: the chance that it shows the head itself


class Located(NamedTuple):
    """What the landmark head makes of the landmarks that it was given, before any fit."""

    located: Tensor  # (B, 68, 2) in the crop's pixels
    located_error_mm: Tensor  # (B,) that it expects of the final mesh


class Portable(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(
        self, crops: Tensor, landmarks: Tensor, landmark_error_mm: Tensor, focal_px: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """(B, S, S, 3) uint8, (B, 68, 2) in their pixels, and (B,) -> `Outputs`.

        A dense stage also takes `focal_px` (B,), in the crop's pixels or 0, and adds `DenseOutputs`.
        """
        result = self.generator(crops.permute(0, 3, 1, 2), landmarks, error_mm=landmark_error_mm, focal_px=focal_px)
        return self.outputs(result, landmark_error_mm)

    def outputs(self, result: Reconstruction, landmark_error_mm: Tensor) -> tuple[Tensor, ...]:
        generator = self.generator
        pose, coefficients = result.fit
        own = result.finest if generator.template.corresponds else generator.face_model.landmarks(coefficients)
        error = result.fused.log_error.exp() if result.fused else (2 * landmark_error_mm**2 + _DEPTH_ERROR_MM**2).sqrt()
        identity, expression = coefficients[:, :-EXPRESSION_COUNT], coefficients[:, -EXPRESSION_COUNT:]
        placing = (pose.rotation, pose.scale, pose.translation)
        outputs = Outputs(
            result.finest,
            own[:, :LANDMARK_COUNT],
            *placing,
            expression,
            error,
            result.vertices,
            identity,
            result.posterior.hessian,
        )
        if not (result.dense and isinstance(pose, BatchCamera)):
            return outputs
        mask = result.dense.pyramid.head_logits.sigmoid()
        return *outputs, *DenseOutputs(pose.inverse_distance, mask)


class WithLocated(Portable):
    """`Portable`'s outputs and then, if the generator has a locator, `Located`."""

    def outputs(self, result: Reconstruction, landmark_error_mm: Tensor) -> tuple[Tensor, ...]:
        outputs = super().outputs(result, landmark_error_mm)
        if not result.fused:
            return outputs
        return *outputs, *Located(self.generator.from_unit(result.fused.points[..., :2]), result.fused.log_error.exp())


def example_inputs(generator: Generator, count: int) -> dict[str, Tensor]:
    """`Portable`'s inputs by name, for a batch of `count`."""
    size = generator.settings.image_size
    example = {
        "crops": torch.zeros(count, size, size, 3, dtype=torch.uint8),
        "landmarks": generator.face_model.landmark_mean[:, :2].repeat(count, 1, 1) * size / 200 + size / 2,
        "landmark_error_mm": torch.ones(count),
    }
    return example | ({"focal_px": torch.zeros(count)} if generator.settings.dense else {})


def output_names(generator: Generator) -> tuple[str, ...]:
    """Of `Portable`'s outputs, in order."""
    return Outputs._fields + (DenseOutputs._fields if generator.settings.dense else ())


def as_onnx(generator: Generator) -> bytes:
    """`Portable`, for batches of any size. Its matrix inverses need ONNX Runtime."""
    about = {"triangles": generator.triangles.tolist(), "expression_names": load_head_model().expression_names}
    return export_onnx(Portable(generator), example_inputs(generator, 2), output_names(generator), True, about)


def export_onnx(
    module: nn.Module, example: dict[str, Tensor], outputs: Sequence[str], any_batch: bool, about: dict | None = None
) -> bytes:
    """`example` holds the inputs by name. Each entry of `about` goes into the metadata as JSON."""
    program = traced(module, example, outputs, any_batch)
    program.optimize()
    program.model.metadata_props.update({name: json.dumps(value) for name, value in (about or {}).items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths in them
    return program.model_proto.SerializeToString()


def traced(
    module: nn.Module, example: dict[str, Tensor], outputs: Sequence[str], any_batch: bool = False
) -> torch.onnx.ONNXProgram:
    """`module` as a graph that isn't optimised yet, so that each weight is still an initializer of its own."""
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=outputs,
            dynamic_shapes=[{0: torch.export.Dim("batch")}] * len(example) if any_batch else None,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return program
