"""The training objective: which losses apply to which part of a reconstruction, and their weighted sum."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from facegan import losses
from facegan.data.examples import Example
from facegan.errors import InputError, require_within
from facegan.facemodel.face import EXPRESSION_COUNT
from facegan.facemodel.landmarks import LANDMARK_COUNT
from facegan.geometry.graph import MeshGraph, soft_length
from facegan.losses.comparison import BlockOutput, compare_blocks, scoring_frame
from facegan.losses.dense import DENSE_LOSSES, DenseLosses, posed_misses, true_shape
from facegan.networks.generator import Generator, Reconstruction
from facegan.networks.landmark_head import CROP_MM

LossTerm = Callable[[Reconstruction, Example], Tensor]

MESH_LOSSES = ("chamfer", "chamfer_squared", "normal", "laplacian", "edge", "vertex", "landmark", "photometric")
LANDMARK_HEAD_LOSSES = ("located", "heat", "shape", "expression", "calibration")
GAN_LOSSES = ("adversarial", "r1")
_CENTRE_OF_FACE_MM = (0.0, 35.0)
_CENTRE_RADIUS_MM = 50
_DEPTH_WEIGHT = 1 / 3  # a photo shows a landmark's depth poorly, and the fit finds most of it


class Objective(nn.Module):
    """The weighted losses of a generator. A loss that is left out, or whose weight is 0, is never computed.

    Args:
        generator: The one to be trained.
        edge_centre: For the half sphere, how many times an edge at the centre of the face counts in `edge`.
        **terms: A built-in loss's name with its weight, or any name with a pair (weight, term). A term takes the
            `Reconstruction` and the `Example` batch and returns a scalar. It may be an `nn.Module`.
    """

    centre_of_face: Tensor  # (2,)

    def __init__(self, generator: Generator, edge_centre: float = 1.0, **terms: float | tuple[float, LossTerm]) -> None:
        super().__init__()
        self.template, self.edge_centre = generator.template, edge_centre
        self.weights: dict[str, float] = {}
        self.custom: dict[str, LossTerm] = {}
        for name, value in terms.items():
            self._add(name, *(value if isinstance(value, tuple) else (value, None)))
        self.custom_modules = nn.ModuleDict({n: term for n, term in self.custom.items() if isinstance(term, nn.Module)})
        built_in = self.weights.keys() - self.custom.keys()
        if not self.template.corresponds and (wrong := sorted(built_in & {"vertex", "landmark", "photometric"})):
            raise InputError(f"loss.{wrong[-1]} must be 0: the half sphere's vertices have no meaning")
        if not generator.settings.dense and (dense := sorted(built_in & set(DENSE_LOSSES))):
            raise InputError(f"loss.{dense[0]} needs a generator with model.dense above 0")
        if "r1" in built_in and "adversarial" not in built_in:
            raise InputError("loss.r1 penalises the discriminator, so it needs loss.adversarial above 0")
        if not self.weights.keys() - (set() if generator.settings.locator else built_in & set(LANDMARK_HEAD_LOSSES)):
            raise InputError("no loss that applies to this model has a weight above 0")
        self.true_graph = None if self.template.corresponds else MeshGraph(generator.face_model.triangle_levels[-1])
        self.register_buffer("centre_of_face", torch.tensor(_CENTRE_OF_FACE_MM), persistent=False)

    def _add(self, name: str, weight: float, term: LossTerm | None) -> None:
        if name in (*GAN_LOSSES, "loss", "discriminator") and term:
            raise InputError(f"loss.{name} can't be replaced; give your loss another name")
        if name not in (known := MESH_LOSSES + LANDMARK_HEAD_LOSSES + GAN_LOSSES + DENSE_LOSSES) and not term:
            raise InputError(f"loss.{name} is not one of {', '.join(known)}; your own loss needs _target_ and weight")
        if not isinstance(weight, int | float):
            raise InputError(f"loss.{name}={weight} is not a number")
        require_within(f"loss.{name}", weight, 0, 1e9)
        if weight:
            self.weights[name] = weight
            if term:
                self.custom[name] = term

    def forward(
        self,
        generator: Generator,
        reconstruction: Reconstruction,
        batch: Example,
        discriminator: nn.Module | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Scores one batch.

        Returns:
            The scalar to backpropagate, which gives the generator and the discriminator each its own gradient, and
            each unweighted loss by name, detached. Among those, `loss` is the generator's weighted sum.
        """
        blocks = compare_blocks(reconstruction, batch, self.template, self.true_graph)
        terms = self._mesh_losses(blocks, reconstruction, batch) | _landmark_head_losses(
            generator, blocks[-1], reconstruction, batch
        )
        if reconstruction.dense:
            dense = DenseLosses(generator, reconstruction, batch)
            terms |= {name: getattr(dense, name) for name in DENSE_LOSSES}
        terms |= {name: partial(term, reconstruction, batch) for name, term in self.custom.items()}
        values = {name: terms[name]() for name in self.weights if name in terms}
        if wrong := [name for name, value in values.items() if not isinstance(value, Tensor) or value.dim()]:
            raise InputError(f"loss.{wrong[0]} must return a scalar tensor; take its mean")
        critic: dict[str, Tensor] = {}
        if discriminator:
            true = blocks[-1].truth.vertices if self.template.corresponds else blocks[-1].projected_on_truth()
            if reconstruction.dense:  # its meshes are free of the camera's perspective, so the true ones must be
                true = true_shape(batch, true.shape[1])
            values["adversarial"], critic["discriminator"] = losses.gan_losses(
                discriminator, reconstruction.after[-1], true, self.weights["adversarial"]
            )
            if "r1" in self.weights:
                critic["r1"] = losses.r1_penalty(discriminator, true)
        total = torch.stack([self.weights[name] * value for name, value in values.items()]).sum()
        both = sum((self.weights.get(name, 1) * value for name, value in critic.items()), total)
        return both, {name: value.detach() for name, value in {"loss": total, **values, **critic}.items()}

    def edge_weights(self, graph: MeshGraph) -> Tensor:
        """(E,): `edge_centre` between the eyes and mouth, falling to 1 at the rim."""
        middles = self.template.rest[graph.edges, :2].mean(1)
        away = (middles - self.centre_of_face) / _CENTRE_RADIUS_MM
        return 1 + (self.edge_centre - 1) * torch.exp(-away.square().sum(-1))

    def _mesh_losses(
        self, blocks: list[BlockOutput], reconstruction: Reconstruction, batch: Example
    ) -> dict[str, Callable[[], Tensor]]:
        """Functions that compute `MESH_LOSSES`, all but the last as a mean over the blocks."""
        landmarks = scoring_frame(reconstruction, batch).invert(batch.true_landmarks)

        def mean(loss: Callable[[BlockOutput], Tensor]) -> Callable[[], Tensor]:
            return lambda: torch.stack([loss(block) for block in blocks]).mean()

        def edge(block: BlockOutput) -> Tensor:
            if self.template.corresponds:
                return block.area_scale * losses.edge_mismatch(block.mesh, block.truth.vertices, block.graph)
            return block.area_scale * losses.edge_length(block.mesh, block.graph, self.edge_weights(block.graph))

        return {
            "chamfer": mean(lambda b: losses.chamfer(b.mesh, b.truth.vertices, b.pairs)),
            "chamfer_squared": mean(lambda b: losses.chamfer_squared(b.mesh, b.truth.vertices, b.pairs)),
            "normal": mean(lambda b: losses.normal_alignment(b.graph.normals(b.mesh), b.truth.normals, b.pairs)),
            "laplacian": mean(lambda b: b.area_scale * losses.laplacian(b.before, b.after, b.graph)),
            "edge": mean(edge),
            "vertex": mean(lambda b: losses.vertex_distance(b.mesh, b.truth.vertices)),
            "landmark": mean(lambda b: losses.vertex_distance(b.mesh[:, :LANDMARK_COUNT], landmarks)),
            "photometric": lambda: losses.photometric(batch.image, reconstruction.vertices, batch.texture),
        }


def _landmark_head_losses(
    generator: Generator, last: BlockOutput, reconstruction: Reconstruction, batch: Example
) -> dict[str, Callable[[], Tensor]]:
    """Functions that compute `LANDMARK_HEAD_LOSSES`; none for a generator without that head."""
    predicted, fused = reconstruction.predicted, reconstruction.fused
    if predicted is None or fused is None:
        return {}
    true_points = generator.to_unit(batch.true_landmarks)
    errors = losses.landmark_errors(predicted.points * CROP_MM, true_points * CROP_MM)

    fit = reconstruction.dense.start if reconstruction.dense else reconstruction.fit

    def expression() -> Tensor:
        both = torch.stack([predicted.expected, fit.coefficients])
        return losses.expression(both[..., -EXPRESSION_COUNT:], batch.expression)

    def calibration() -> Tensor:
        misses = last.mesh - last.truth.vertices
        if reconstruction.dense:  # fusion comes before the dense stage, so it can judge only the first
            misses = posed_misses(fit.pose.apply(generator.face_model(fit.coefficients, misses.shape[1])), batch)
        mesh_error = soft_length(misses.detach()).mean(1)
        return losses.calibration(errors.detach(), predicted.log_error) + losses.calibration(
            mesh_error, fused.log_error
        )

    return {
        "located": lambda: errors[..., 0].mean() + _DEPTH_WEIGHT * errors[..., 1].mean(),
        "heat": lambda: losses.heat_map(predicted.heat, true_points),
        "shape": lambda: losses.aligned_vertex_distance(last.after, true_shape(batch, last.after.shape[1])),
        "expression": expression,
        "calibration": calibration,
    }
