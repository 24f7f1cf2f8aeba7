"""Every training loss, as a function of plain tensors. `facegan.losses.objective` weights and sums them."""

from facegan.losses.gan import adversarial, discrimination, gan_losses, r1_penalty
from facegan.losses.image import photometric
from facegan.losses.landmarks import calibration, expression, heat_map, landmark_errors
from facegan.losses.mesh import (
    Pairs,
    aligned_vertex_distance,
    chamfer,
    chamfer_squared,
    edge_length,
    edge_mismatch,
    laplacian,
    normal,
    normal_alignment,
    vertex_distance,
)

__all__ = [
    "Pairs",
    "adversarial",
    "aligned_vertex_distance",
    "calibration",
    "chamfer",
    "chamfer_squared",
    "discrimination",
    "edge_length",
    "edge_mismatch",
    "expression",
    "gan_losses",
    "heat_map",
    "landmark_errors",
    "laplacian",
    "normal",
    "normal_alignment",
    "photometric",
    "r1_penalty",
    "vertex_distance",
]
