"""Finding each person in a video, and the frames in which nothing is in front of their face."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from facegan.aam.features import blur
from facegan.aam.inputs import as_image
from facegan.aam.reference import ReferenceFrame, triangulate
from facegan.aam.shapes import ShapeModel
from facegan.aam.windows import cut_windows, sample
from facegan.facemodel.landmarks import INNER_LIPS, LEFT_EYE, NOSE_TIP, RIGHT_EYE
from facegan.io.video import Frame, Video
from facegan.landmarks.following import Identities
from facegan.landmarks.mediapipe import MediaPipeLandmarker
from facegan.tracking.signer import FEWEST, Signer

Counted = Callable[[Iterable[Frame], int, str], Iterable[Frame]]
MOST_PEOPLE = 6
_SAMPLED_FRAMES = 240
_SIZE = 28
_SUREST = 0.35  # of the pictures
_LEAST_STEP = 0.04  # of the brightness: a patch may always differ by this much


def calibrate(video: Video, landmarker: MediaPipeLandmarker, counted: Counted) -> list[Signer]:
    """Each person's unoccluded pictures, from frames spread over the video; the most prominent person first."""
    stride = max(1, math.ceil(video.expected_frames / _SAMPLED_FRAMES))
    identities, prominence = Identities(), defaultdict[int, float](float)
    seen: dict[int, list[tuple[Signer, float]]] = defaultdict(list)

    def wanted(number: int) -> bool:
        nonlocal stride
        if max(map(len, seen.values()), default=0) > 2 * _SAMPLED_FRAMES:  # the file understated its length
            stride *= 2
            for pictures in seen.values():
                del pictures[::2]
        return number % stride == 0

    for frame in counted(video.frames(wanted), video.expected_frames // stride, "Calibrating on"):
        sightings = [found for found in landmarker.find(frame.image, thorough=False) if found.confirmed]
        for person, found in zip(identities.assign(frame.image, frame.time, sightings), sightings, strict=True):
            prominence[person] += found.side
            if faces_camera(found.points):
                seen[person].append((Signer.seen_in(frame.image, found.points), found.error_mm))
    people = sorted(seen, key=lambda person: -prominence[person])[:MOST_PEOPLE]
    each = (zip(*seen[person], strict=True) for person in people)
    return [unoccluded(Signer.joined(pictures), np.array(errors)) for pictures, errors in each]


def faces_camera(points: np.ndarray) -> bool:
    """`points` (68, 2). Past about 40° of yaw the far cheek's triangles fold, and a flat model no longer holds."""
    across = points[15] - points[1]
    return bool(abs((points[NOSE_TIP] - points[1]) @ across / (across @ across) - 0.5) < 0.6)


def unoccluded(signer: Signer, errors_mm: np.ndarray) -> Signer:
    """Starts from the pictures that the landmarker is surest of, and keeps adding any that is like a kept one.

    A head turns and a face moves by small steps, which this follows. A hand arrives at once, and is left out.
    """
    if len(signer) < FEWEST:
        return signer[errors_mm < 1.2 * errors_mm.min()]
    frame, textures = _textures(signer)
    # Blinks and open mouths are what the model is for, so they count for little.
    weights = (1 - frame.hanging[:, [*INNER_LIPS, *RIGHT_EYE, *LEFT_EYE]].sum(1)).clamp(min=0.1)
    distances = torch.cdist(textures.flatten(1), textures.flatten(1)).fill_diagonal_(torch.inf)

    def worst_patches(kept: Tensor) -> Tensor:
        nearest = textures[distances.masked_fill(~kept, torch.inf).argmin(1)]
        return frame.local_mean((textures - nearest).abs().mean(1) * weights).quantile(0.95, dim=1)

    kept = torch.from_numpy(errors_mm <= np.quantile(errors_mm, _SUREST))
    allowed = max(_LEAST_STEP, 2 * float(worst_patches(kept)[kept].quantile(0.85)))
    while (joining := ~kept & (worst_patches(kept) < allowed)).any():
        kept = kept | joining
    return signer[kept.numpy()]


def _textures(signer: Signer) -> tuple[ReferenceFrame, Tensor]:
    """(B, 3, P): each face in one frame, blurred past the landmarker's jitter, and relative to its own brightness."""
    points = torch.view_as_complex(torch.from_numpy(signer.shapes))
    model = ShapeModel.build(torch.from_numpy(signer.shapes), 0)
    frame, (turn, shift, _) = ReferenceFrame(model.points, triangulate(model.points), _SIZE), model.place(points)
    windows = blur(cut_windows([as_image(picture) for picture in signer.pictures], turn, shift, _SIZE), 0.6)
    textures = sample(windows, torch.view_as_complex(frame.hanging @ torch.view_as_real((points - shift) / turn)))
    return frame, textures / textures.median(2, keepdim=True).values.clamp(min=0.02)
