"""One head model that spans both ICT-FaceKit's scanned adults and the embedded head's ages and ancestries."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from facegan.facemodel.head import HeadModel, load_head_model
from facegan.facemodel.ict.nostrils import nostril_hollows, nostril_smoother
from facegan.facemodel.ict.reader import read_facekit
from facegan.facemodel.ict.resting import resting_modes
from facegan.facemodel.ict.transfer import transfer
from facegan.geometry.alignment import small_motions

IDENTITY_MODES = 80
EMBEDDED_SHARE = 0.15  # of the identity's covariance
_LINING_SET_BACK_MM = 14


def blend_with_facekit(folder: Path) -> HeadModel:
    """The mean and the expressions are the kit's, which are nearer to real faces."""
    embedded = load_head_model()
    kit = transfer(read_facekit(folder, embedded.expression_names), embedded)
    embedded = embedded.with_template_vertices()
    face = kit.anchors[:, 0]
    modes = np.concatenate([kit.identity * (1 - EMBEDDED_SHARE) ** 0.5, embedded.identity * EMBEDDED_SHARE**0.5])
    modes = _without_pose(modes, kit.mean, face)
    on_face = modes[:, face].reshape(len(modes), -1).astype(np.float64)
    resting = resting_modes(kit)
    mixing = np.linalg.eigh(on_face @ on_face.T)[1][:, ::-1][:, : IDENTITY_MODES - len(resting)].T
    mixing *= np.sign(mixing[np.arange(len(mixing)), abs(mixing).argmax(1)])[:, None]  # the same on any LAPACK
    identity = np.concatenate([np.tensordot(mixing, modes, 1), resting])
    mean, expression = kit.mean.copy(), kit.expression.copy()
    smoother = nostril_smoother(mean[face], kit.coarse_triangles)
    for shape in (mean, *identity, *expression):
        shape[face] = smoother @ shape[face]
    mean[face] += nostril_hollows(mean[face])
    # The top of the mouth's lining lies so near the skin beside the nose that on some heads it would show through.
    mean[:, 2] += _LINING_SET_BACK_MM * (kit.lip_ring < -2) * np.interp(mean[:, 1], [54, 64], [1, 0])
    # Half precision keeps the model small enough to ship inside a checkpoint.
    identity, expression = (array.astype(np.float16).astype(np.float32) for array in (identity, expression))
    return replace(
        kit, mean=mean, identity=identity, expression=expression, traits=_traits(identity[:, face], embedded)
    )


def _without_pose(modes: np.ndarray, mean: np.ndarray, face: np.ndarray) -> np.ndarray:
    """`modes` (K, N, 3), less the shift, turn and growth that each gives the `face` vertices."""
    shifts = np.broadcast_to(np.eye(3)[:, None], (3, *mean.shape))
    motions = np.concatenate([small_motions(torch.tensor(mean)).numpy(), shifts])
    amounts = np.linalg.lstsq(motions[:, face].reshape(7, -1).T, modes[:, face].reshape(len(modes), -1).T)[0]
    return modes - np.tensordot(amounts.T, motions, 1)


def _traits(faces: np.ndarray, embedded: HeadModel) -> np.ndarray:
    """Age and femininity go by how much a face changes as the embedded head's do with them, at the same spread."""
    slopes, offsets = embedded.traits[:, :-1], embedded.traits[:, -1:]
    changes = np.tensordot(slopes, embedded.identity[:, embedded.anchors[:, 0]], 1)
    likeness = np.einsum("tvc,kvc->tk", changes, faces)
    gain = np.linalg.norm(slopes, axis=1, keepdims=True) / np.linalg.norm(likeness, axis=1, keepdims=True)
    return np.column_stack([likeness * gain, offsets]).astype(np.float32)
