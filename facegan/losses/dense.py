"""The losses of a generator that has a dense stage."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from facegan.data.examples import Example
from facegan.facemodel.face import EXPRESSION_COUNT
from facegan.facemodel.fitting import Fit
from facegan.facemodel.gauss_newton import MM_PER_METRE
from facegan.facemodel.unknowns import CAMERA_UNKNOWNS
from facegan.geometry.alignment import small_motions
from facegan.geometry.graph import soft_length
from facegan.losses.landmarks import calibration
from facegan.networks.generator import Generator, Reconstruction
from facegan.networks.superposition import superpose

DENSE_LOSSES = (
    "points",
    "point_calibration",
    "fit",
    "landmark_fit",
    "surface",
    "identity",
    "identity_calibration",
    "dense_expression",
    "conditional_expression",
    "camera",
    "mask",
)
_TRUTH_NOISE_MM = 0.5  # how far a true face is from the face model's nearest one
_PROBES = 7
_SPARSITY = 0.15


class DenseLosses:
    """One batch's `DENSE_LOSSES`, as methods that share their work."""

    def __init__(self, generator: Generator, reconstruction: Reconstruction, batch: Example) -> None:
        assert reconstruction.dense
        self._generator, self._reconstruction, self._batch = generator, reconstruction, batch
        self._dense, self._iterations = reconstruction.dense, reconstruction.dense.iterations
        self._is_known = batch.expression.isfinite().all(1)  # (B,): the expression, and so the identity

    def points(self) -> Tensor:
        """The error of the points that the network sees. Those that it is sure of count for more."""
        pairs = zip(self._point_errors, self._iterations, strict=True)
        return _mean([(errors * (-one.log_error.detach() / 2).exp()).mean() for errors, one in pairs])

    def point_calibration(self) -> Tensor:
        """The negative log likelihood of those errors, under exponential laws with the predicted means."""
        pairs = zip(self._point_errors, self._iterations, strict=True)
        return _mean([calibration(errors.detach(), one.log_error) for errors, one in pairs])

    def fit(self) -> Tensor:
        """For each iteration's fit: the distance to the true vertices after alignment, plus half of that as posed."""
        return _mean([self._fit_error(one.fit) for one in self._iterations])

    def landmark_fit(self) -> Tensor:
        """The same for the first stage's fit, which nothing else trains."""
        return self._fit_error(self._dense.start)

    def surface(self) -> Tensor:
        """The last block's distance from the true surface, along its normals, after alignment."""
        meshes = self._reconstruction.after
        truth = true_shape(self._batch, meshes[-1].shape[1])
        normals = self._generator.template.graph(len(meshes) - 1).normals(truth)
        return (_aligned_misses(meshes[-1], truth) * normals).sum(2).abs().mean()

    def identity(self) -> Tensor:
        """The distance between the fitted and the true face with no expression, which keeps the two apart."""
        offsets = torch.tensordot(self._identity_error, self._generator.face_model.coarse_basis[:-EXPRESSION_COUNT], 1)
        return (soft_length(offsets) * self._is_known[:, None]).mean()

    def identity_calibration(self) -> Tensor:
        """The true identity's negative log likelihood under the fit's posterior, per mode. Fusing relies on it."""
        wrong, count = self._identity_error, self._identity_error.shape[1]
        with torch.no_grad():
            corner = self._factor[:, -count:, -count:]  # the factor of the identity's marginal precision
            whitened = corner.mT @ wrong[..., None]
            value = whitened.square().sum((1, 2)) / 2 - corner.diagonal(dim1=1, dim2=2).log().sum(1)
            samples = torch.cat([whitened, torch.randn_like(whitened.expand(-1, -1, _PROBES))], dim=2)
            samples = pad(samples, (0, 0, CAMERA_UNKNOWNS + EXPRESSION_COUNT, 0))
            directions = torch.linalg.solve_triangular(self._factor.mT, samples, upper=True).roll(-EXPRESSION_COUNT, 1)
        # The log determinant's gradient is estimated from samples of the posterior, at a tenth of the exact one's cost.
        forms = (directions * self._dense.posterior.times(directions)).sum(1)
        surrogate = (forms[:, 0] - forms[:, 1:].mean(1)) / 2
        return ((value + surrogate - surrogate.detach()) * self._is_known).mean() / count

    def dense_expression(self) -> Tensor:
        """The error of the expressions that the network expects, and of the fitted ones."""
        parts = [part[:, -EXPRESSION_COUNT:] for one in self._iterations for part in (one.prior.mean, one.unbounded)]
        return self._expression_error(torch.stack(parts), _SPARSITY)

    def conditional_expression(self) -> Tensor:
        """The error of the expressions that the fit gives once the identity is known, as it is in a video."""
        others = CAMERA_UNKNOWNS + EXPRESSION_COUNT
        change = pad(-self._identity_error, (CAMERA_UNKNOWNS, EXPRESSION_COUNT))[..., None]
        for _ in range(2):  # the second round changes only the gradient
            pull = self._dense.posterior.times(change).roll(EXPRESSION_COUNT, 1)[:, :others]
            step = torch.cholesky_solve(pull, self._factor[:, :others, :others])
            change = change - pad(step, (0, 0, 0, change.shape[1] - others)).roll(-EXPRESSION_COUNT, 1)
        fitted = self._iterations[-1].unbounded[:, -EXPRESSION_COUNT:]
        return self._expression_error(fitted + change[:, -EXPRESSION_COUNT:, 0], _SPARSITY / 3)

    def camera(self) -> Tensor:
        """The error of the inverse distance, per metre, where the true camera is a pinhole."""
        truth, each = self._batch.pixels_per_mm / self._batch.focal_px * MM_PER_METRE, self._iterations
        fitted = [one.fit.pose.inverse_distance * MM_PER_METRE for one in each]  # type: ignore[union-attr]
        return ((torch.stack([*fitted, *(one.prior.mean[:, 0] for one in each)]) - truth).abs() * (truth > 0)).mean()

    def mask(self) -> Tensor:
        """The cross-entropy of the head's mask, where the data has one."""
        logits, truth = self._dense.pyramid.head_logits, self._batch.head_mask
        return binary_cross_entropy_with_logits(logits, truth.nan_to_num(), truth.isfinite().float())

    def _fit_error(self, fit: Fit) -> Tensor:
        shape = self._generator.face_model(fit.coefficients, self._iterations[0].seen.shape[1])
        aligned = _aligned_misses(shape, true_shape(self._batch, shape.shape[1]))
        return soft_length(aligned).mean() + soft_length(posed_misses(fit.pose.apply(shape), self._batch)).mean() / 2

    def _expression_error(self, found: Tensor, sparsity: float) -> Tensor:
        """`found` (..., B, 52). The absolute term keeps the units that aren't in use at 0."""
        wrong = (found - self._batch.expression.nan_to_num()) * self._batch.expression.isfinite()
        return (wrong.square() + sparsity * wrong.abs()).sum(-1).mean()

    @cached_property
    def _point_errors(self) -> list[Tensor]:
        """For each iteration, (B, N, 3) in millimetres, along its axes."""
        return [(one.axes * posed_misses(one.seen, self._batch)[:, :, None]).sum(3).abs() for one in self._iterations]

    @cached_property
    def _factor(self) -> Tensor:
        """(B, U, U): the posterior's Cholesky factor, with the expressions first and so the identity last."""
        return torch.linalg.cholesky_ex(self._dense.posterior.hessian.roll((EXPRESSION_COUNT,) * 2, (1, 2))).L

    @cached_property
    def _identity_error(self) -> Tensor:
        """(B, K): the fitted identity less the one that best gives the true face."""
        model, fitted = self._generator.face_model, self._reconstruction.fit.coefficients[:, :-EXPRESSION_COUNT]
        with torch.no_grad():
            modes, count = model.coarse_basis[:-EXPRESSION_COUNT].flatten(1), len(model.coarse_mean)
            gram = modes @ modes.T + _TRUTH_NOISE_MM**2 * torch.eye(len(modes), device=modes.device)
            unmixing = torch.cholesky_solve(modes, torch.linalg.cholesky_ex(gram).L).T
            expression = self._batch.expression.nan_to_num()
            expressive = model.coarse_mean + torch.tensordot(expression, model.coarse_basis[-EXPRESSION_COUNT:], 1)
            truth, best = true_shape(self._batch, count), fitted
            for _ in range(4):  # alignment and identity in turn
                aligned = superpose(truth, expressive + (best @ modes).view_as(truth))
                best = (aligned - expressive).flatten(1) @ unmixing
        return fitted - best


def true_shape(batch: Example, count: int) -> Tensor:
    """(B, count, 3): the first true vertices in millimetres, with the camera's perspective taken out."""
    vertices, middle = batch.vertices[:, :count], (batch.image.shape[3] - 1) / 2
    across = (vertices[..., :2] - middle) * (1 + vertices[..., 2:] / batch.focal_px[:, None, None])
    return torch.cat([across, vertices[..., 2:]], dim=2) / batch.pixels_per_mm[:, None, None]


def _aligned_misses(mesh: Tensor, truth: Tensor) -> Tensor:
    """(B, V, 3) from `truth` to `mesh` after the best similarity.

    What a similarity could undo is taken out again, which changes only the gradient: left in, it lets the mesh drift.
    """
    misses = superpose(mesh, truth) - truth
    misses = (misses - misses.mean(1, keepdim=True)).flatten(1)[..., None]
    motions = small_motions(truth - truth.mean(1, keepdim=True)).flatten(2)  # (B, 4, 3V)
    amounts = torch.cholesky_solve(motions @ misses, torch.linalg.cholesky_ex(motions @ motions.mT).L)
    return (misses - motions.mT @ amounts).view_as(truth)


def posed_misses(points: Tensor, batch: Example) -> Tensor:
    """(B, N, 3) in millimetres, from the true vertices to `points`. A photo doesn't say where depth 0 is."""
    misses = (points - batch.vertices[:, : points.shape[1]]) / batch.pixels_per_mm[:, None, None]
    return torch.cat([misses[..., :2], misses[..., 2:] - misses[..., 2:].mean(1, keepdim=True)], dim=2)


def _mean(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).mean()
