"""Skin maps for the renderer, from a folder of frontal portraits with neutral expressions."""

from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.interpolate import RBFInterpolator

from facegan.errors import InputError
from facegan.facemodel.face import EXPRESSION_COUNT, FaceModel
from facegan.facemodel.fitting import Guidance, fit_landmarks
from facegan.facemodel.head import HeadModel, Part
from facegan.facemodel.landmarks import JAW, LANDMARK_COUNT, LEFT_BROW, NOSE, RIGHT_BROW
from facegan.facemodel.render.patterns import ramp
from facegan.facemodel.render.skin import surface_attributes
from facegan.facemodel.render.skin_maps import MAP_ORIGIN_MM, MAP_SIZE, TEXELS_PER_MM
from facegan.geometry.raster import rasterize
from facegan.io.folders import files_in, folder_holding
from facegan.io.images import PHOTO_SUFFIXES, as_rgb
from facegan.landmarks.mediapipe import MediaPipeLandmarker

_PINNED = np.arange(NOSE[0] + 3, LANDMARK_COUNT)  # nostrils, lids and lips, where colour must follow the shape
_SHADING_MM = 11  # brightness that varies more slowly than this is taken for lighting, and removed
_BRIGHTEST = 0.22  # log ratio; what is brighter is a highlight, which the renderer adds for itself
_EXPRESSION_SPREAD = 0.01  # the portraits are neutral
_MOST_YAW_SINE = 0.25


def skin_maps(folder: Path, head: HeadModel) -> np.ndarray:
    """(S, size, size, 3): for each portrait in `folder`, the log of its colour over its mean skin colour."""
    portraits = files_in(folder_holding(folder, PHOTO_SUFFIXES, "photos to take skins from"), PHOTO_SUFFIXES)
    landmarker, model = MediaPipeLandmarker(), FaceModel.of_head(head)
    model.spread[-EXPRESSION_COUNT:] = _EXPRESSION_SPREAD
    maps = []
    for path in portraits:
        image = as_rgb(path)
        found = [face for face in landmarker.find(image) if face.confirmed]
        if len(found) != 1:
            raise InputError(f"{path} shows {len(found)} faces, and a skin needs exactly one")
        maps.append(_remove_lighting(_unwrap(image, _places_in_photo(path, found[0].points, head, model), head)))
    return _aligned(np.stack(maps))


def _places_in_photo(path: Path, landmarks: np.ndarray, head: HeadModel, model: FaceModel) -> np.ndarray:
    """(N, 2): where each of the head's vertices lies in the portrait."""
    points = torch.tensor(landmarks[None], dtype=torch.float32)
    # The brows are left out, so that they keep their own height in the map whatever the landmarks' convention is.
    weights = torch.ones_like(points).index_fill(1, torch.tensor([*RIGHT_BROW, *LEFT_BROW]), 0)
    pose, coefficients = fit_landmarks(model, points, guidance=Guidance(weights, torch.zeros(1, len(model.basis))))
    if abs(pose.rotation[0, 2, 0]) > _MOST_YAW_SINE:
        raise InputError(f"{path} is not frontal, as a skin must be")
    fitted = head.vertices(*np.split(coefficients[0].numpy(), [-EXPRESSION_COUNT]))
    placed = pose.apply(torch.tensor(fitted[None]))[0].numpy()
    own = head.face_of(placed)[:LANDMARK_COUNT, :2]
    misses = np.concatenate([np.zeros((len(JAW), 2)), (landmarks - own)[_PINNED]])
    correction = RBFInterpolator(own[[*JAW, *_PINNED]], misses, smoothing=20 * float(pose.scale) ** 2)
    return placed[:, :2] + correction(placed[:, :2])


def _unwrap(image: np.ndarray, places: np.ndarray, head: HeadModel) -> np.ndarray:
    """(size, size, 3): the log of the portrait's linear colour, laid over the front of the mean head."""
    rest = surface_attributes()[:, :3]
    triangles = head.triangles[(head.part[head.triangles] <= Part.EYE).all(1)]
    chart = rasterize((rest - [*MAP_ORIGIN_MM, 0]) * TEXELS_PER_MM, triangles, MAP_SIZE, MAP_SIZE)
    texels = chart.interpolate(places[: len(rest)], triangles)
    return 2.2 * np.log((cv2.remap(image, texels, None, cv2.INTER_CUBIC) + np.float32(4)) / 259)


def _aligned(maps: np.ndarray) -> np.ndarray:
    """Each map warped onto their mean. 68 landmarks leave some of a person's shape, such as the nose's width, in it."""

    def grey(colours: np.ndarray) -> np.ndarray:
        values = colours[..., 1].clip(max=_BRIGHTEST)
        return (170 + 35 * values / values.std()).clip(0, 255).astype(np.uint8)

    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    texels, warped = np.indices((MAP_SIZE, MAP_SIZE), np.float32)[::-1].transpose(1, 2, 0), maps
    for _ in range(2):
        mean = grey(warped.mean(0))
        shifts = np.stack([cv2.GaussianBlur(flow.calc(mean, grey(own), None), (0, 0), 3) for own in maps])  # type: ignore[call-overload]
        places = texels + shifts - shifts.mean(0)
        warped = np.stack([cv2.remap(own, at, None, cv2.INTER_CUBIC) for own, at in zip(maps, places, strict=True)])
    return np.where(warped > 0, _BRIGHTEST * np.tanh(warped / _BRIGHTEST), warped)


def _remove_lighting(colours: np.ndarray) -> np.ndarray:
    """Less the smooth colour of the bare skin round each texel, and fading to 0 toward the hair and the jaw."""
    x, y = np.meshgrid(*(np.arange(MAP_SIZE, dtype=np.float32) / TEXELS_PER_MM + start for start in MAP_ORIGIN_MM))
    half_width = np.interp(y, [-62, -40, 10, 60, 95, 118], [30, 60, 64, 56, 40, 14]).astype(np.float32)
    on_face = ramp(abs(x) - half_width, 3, -7) * ramp(y, -60, -44) * ramp(y, 118, 106)
    eyes_and_brows = (abs(abs(x) - 33) < 25) & (y > -26) & (y < 9)
    lips = (abs(x) < 27) & (y > 58) & (y < 86)
    bare = (on_face * ~eyes_and_brows * ~lips)[..., None]
    total, weight = (cv2.GaussianBlur(part, (0, 0), _SHADING_MM * TEXELS_PER_MM) for part in (colours * bare, bare))
    return (colours - total / (weight[..., None] + 1e-6)) * on_face[..., None]
