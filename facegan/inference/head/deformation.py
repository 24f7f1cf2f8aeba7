"""Deforming the average skin so that it passes through a reconstructed face, and moves as that face does."""

from functools import cached_property, lru_cache

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import splu

from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.patterns import ramp
from facegan.geometry.topology import unique_edges
from facegan.inference.head.skin import height_over_neck, load_skin
from facegan.inference.layout import Layout

_IDENTITY_PRIOR = 2500.0  # square millimetres, summed over the face's vertices, for one standard deviation
_BENDING_STIFFNESS = 0.01
_STRETCHING_STIFFNESS = 0.004
_ANCHORING = 1e-5  # makes a displacement fade out toward the back of the head
_STILL_MM = 0.04  # a morph target's smaller offsets become 0, so that it can be stored sparsely


class SkinModel:
    """Carries one checkpoint's face model, whose mean and expressions may not be the embedded ones, to the skin."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._model, self._skin = layout, load_head_model(), load_skin()
        anchors, weights, count = self._model.anchors, self._model.anchor_weights, len(self._skin.source)
        spans_eye = (self._model.lid_ring[anchors] == 0).all(1) & (weights.max(1) < 0.99)
        self._rows = np.flatnonzero(~spans_eye)  # the template's vertices that lie on skin
        places = np.arange(len(self._rows)).repeat(3), np.searchsorted(self._skin.source, anchors[self._rows].ravel())
        self._sampling = scipy.sparse.csr_array((weights[self._rows].ravel(), places), (len(self._rows), count))

        edges = unique_edges(self._skin.coarse_triangles)
        adjacency = scipy.sparse.csr_array((np.ones(len(edges)), edges.T), (count, count))
        adjacency = adjacency + adjacency.T
        laplacian = scipy.sparse.diags_array(adjacency.sum(1)) - adjacency
        smoothness = _BENDING_STIFFNESS * laplacian @ laplacian + _STRETCHING_STIFFNESS * laplacian
        system = self._sampling.T @ self._sampling + smoothness + _ANCHORING * scipy.sparse.eye_array(count)
        self._solver = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

        self._identity = self._model.identity.take(self._skin.source, axis=1)
        modes = np.stack([(self._sampling @ mode).ravel() for mode in self._identity])
        precision = modes @ modes.T + _IDENTITY_PRIOR * np.eye(len(modes), dtype=np.float32)
        self._identity_regression = np.linalg.inv(precision) @ modes

    def neutral(self, face: np.ndarray) -> np.ndarray:
        """The face template with no expression, (V, 3) -> the skin (N, 3) that continues it over the head."""
        # The embedded model's identity that best explains the face also shapes the skull, ears and neck.
        identity = self._identity_regression @ (face - self._layout.rest)[self._rows].ravel().astype(np.float32)
        guess = self._model.mean[self._skin.source] + np.tensordot(identity, self._identity, 1)
        return self._skin.surface(self._matched(guess, face))

    @cached_property
    def morphs(self) -> np.ndarray:
        """(52, N, 3)."""
        guesses, targets = (
            offsets.swapaxes(0, 1).reshape(offsets.shape[1], -1)
            for offsets in (self._model.expression[:, self._skin.source], self._layout.morphs)
        )
        morphs = self._skin.refined(self._matched(guesses, targets)).reshape(len(self._skin.mean), -1, 3)
        mean = self._skin.mean
        mobility = ramp(mean[:, 2], 100, 62) * ramp(height_over_neck(mean), 0, 35) * ramp(mean[:, 1], -105, -75)
        morphs = np.ascontiguousarray(morphs.swapaxes(0, 1) * mobility[:, None])
        morphs[np.linalg.norm(morphs, axis=2) < _STILL_MM] = 0
        return morphs

    def _matched(self, guess: np.ndarray, target: np.ndarray) -> np.ndarray:
        """`guess` on the coarse skin, (C, D), plus the smoothest change that makes it `target` on the face, (V, D)."""
        residual = target[self._rows] - self._sampling @ guess
        return guess + self._solver.solve((self._sampling.T @ residual).astype(float))


@lru_cache(maxsize=2)
def skin_model(layout: Layout) -> SkinModel:
    return SkinModel(layout)
