"""Which of one person's pictures have nothing in front of the face."""

import numpy as np
import torch
from torch import Tensor

from facegan.aam.components import principal_components
from facegan.aam.features import blur
from facegan.aam.inputs import as_image
from facegan.aam.reference import ReferenceFrame, triangulate
from facegan.aam.shapes import ShapeModel
from facegan.aam.windows import cut_windows, sample
from facegan.facemodel.landmarks import INNER_LIPS, LEFT_EYE, RIGHT_EYE
from facegan.video.signer import MIN_PICTURES, Signer

_SIZE = 28  # pixels across a texture
_MODES = 10
_SUREST = 0.35  # the share of the pictures that are taken as clear to begin with
_FAIRLY_SURE = 1.2  # times the expected error of those
_ALIKE = 9  # similar pictures over which a measure is averaged
_OWN_NOISE = 1.1  # the ratio by which one picture's measure is noisy
_LEAST_STEP = 0.04  # of the brightness: a patch may always differ by this much
_EVEN = 2.8  # the worst patch's difference over the median one's


def unoccluded(signer: Signer, trusted: int = 0) -> Signer:
    """Starts from the pictures that the landmarker is surest of, and keeps adding any that is like a kept one.

    A head turns and a face moves by small steps, which this follows. A hand arrives at once, and is left out.
    A new pose or light is told from a hand in that it changes the whole face and leaves the landmarker sure.
    The first `trusted` pictures are known to be clear.
    """
    if len(signer) < MIN_PICTURES:
        return signer[(signer.errors_mm < _FAIRLY_SURE * signer.errors_mm.min()) | (np.arange(len(signer)) < trusted)]
    frame, textures = aligned_textures(signer)
    # Blinks and open mouths are what the model is for, so they count for little.
    weights = (1 - frame.barycentric[:, [*INNER_LIPS, *RIGHT_EYE, *LEFT_EYE]].sum(1)).clamp(min=0.1)
    distances = torch.cdist(textures, textures)
    alike = distances.topk(min(_ALIKE, len(signer) // MIN_PICTURES), largest=False).indices
    distances.fill_diagonal_(torch.inf)

    def averaged(values: Tensor) -> Tensor:
        """The mean among like pictures, unless a picture's own value is far above it."""
        return values[alike].mean(1).maximum(values / _OWN_NOISE)

    def patches(differences: Tensor) -> Tensor:
        """(2, B): the median patch, and nearly the worst."""
        each = frame.local_mean(differences.unflatten(1, (3, -1)).abs().mean(1) * weights)
        return each.quantile(torch.tensor([0.5, 0.95]), dim=1)

    def steps(kept: Tensor) -> Tensor:
        return patches(textures - textures[distances.masked_fill(~kept, torch.inf).argmin(1)])[1]

    def grown(kept: Tensor) -> Tensor:
        while (joining := ~kept & (steps(kept) < allowed)).any():
            kept = kept | joining
        return kept

    errors = averaged(torch.from_numpy(signer.errors_mm))
    surest = errors <= (sure := errors.quantile(_SUREST))
    allowed = max(_LEAST_STEP, 2 * float(steps(surest)[surest].quantile(0.85)))
    kept = grown(clear := surest | (torch.arange(len(signer)) < trusted))

    centred = textures - textures[kept].mean(0)
    modes, _ = principal_components(centred[kept], _MODES, "modes", _MODES)
    median, worst = patches(centred - centred @ modes.T @ modes)
    changed_evenly = averaged(worst / median.clamp(min=1e-6)) < _EVEN
    kept = grown(kept | (changed_evenly & (errors < _FAIRLY_SURE * sure)))
    # The pictures just before and after a hand's often have its edge in them.
    beside = torch.nn.functional.pad(kept, (1, 1), value=True)
    inner = kept & (clear | (beside[:-2] & beside[2:]))
    return signer[(inner if inner.sum() >= MIN_PICTURES else kept).numpy()]


def added(known: Signer, seen: Signer) -> Signer:
    """`known`, and those of `seen` that are clear beside them, so that a hand held up all clip long isn't learnt."""
    return unoccluded(Signer.joined([known, seen]), len(known)) if len(seen) else known


def aligned_textures(signer: Signer) -> tuple[ReferenceFrame, Tensor]:
    """(B, 3P): each face in one frame, blurred past the landmarker's jitter, and relative to its own brightness."""
    points = torch.view_as_complex(torch.from_numpy(signer.shapes))
    model = ShapeModel.build(torch.from_numpy(signer.shapes), 0)
    frame, (turn, shift, _) = ReferenceFrame(model.points, triangulate(model.points), _SIZE), model.project(points)
    windows = blur(cut_windows([as_image(picture) for picture in signer.pictures], turn, shift, _SIZE), 0.6)
    textures = sample(windows, torch.view_as_complex(frame.barycentric @ torch.view_as_real((points - shift) / turn)))
    return frame, (textures / textures.median(2, keepdim=True).values.clamp(min=0.02)).flatten(1)
