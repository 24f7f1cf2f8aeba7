"""Light from large sources, as windows and soft boxes give, with the scattering and sheen of real skin."""

import cv2
import numpy as np

from facegan.facemodel.render.lighting import direction_toward, sees_light

_SCATTERING_MM = (1.6, 0.8, 0.6)  # red light travels furthest under the skin
_OCCLUSION_MM = (2.5, 9)  # the sizes of creases, and of sockets


def illuminate_softly(
    random: np.random.Generator,
    scene: tuple[np.ndarray, np.ndarray],
    points: np.ndarray,
    normals: np.ndarray,
    openness: np.ndarray,
    covered: np.ndarray,
    pixels_per_mm: float,
) -> tuple[np.ndarray, np.ndarray]:
    """As `lighting.illuminate`. The P points are the true pixels of `covered` (H, W), row by row."""
    where = np.flatnonzero(covered)

    def blurred(values: np.ndarray, sigma_mm: float) -> np.ndarray:
        image = np.zeros(covered.shape, np.float32)
        image.ravel()[where] = values
        width = int(sigma_mm * pixels_per_mm * 1.2) * 2 + 1
        return cv2.blur(cv2.blur(image, (width, width)), (width, width)).take(where)

    def smoothed(values: np.ndarray, sigma_mm: float) -> np.ndarray:
        return blurred(values, sigma_mm) / blurred(np.ones_like(values), sigma_mm)

    # What lies deeper than its surroundings gets less light. Unlike `openness`, this follows the person's own shape.
    facing_camera = (-normals[2]).clip(0)
    sunk = sum(((points[2] - smoothed(points[2], size)) / size).clip(0, 1.5) for size in _OCCLUSION_MM)
    openness = openness ** random.uniform(0.6, 1.3) * np.exp(-random.uniform(0.2, 0.9) * sunk * facing_camera)

    diffuse = np.outer(
        _tint(random), (0.8 - random.uniform(0, 0.35) * normals[1]) * openness * random.uniform(0.08, 0.7)
    )
    highlights, sharpness = np.zeros_like(openness), float(np.exp(random.uniform(2.3, 4.8)))
    grazing = 1 + 3 * (1 - facing_camera) ** 3
    for index, spread in enumerate((float(random.choice([0.2, 0.45, 0.9])), 0.9, 2.0)[: random.integers(1, 4)]):
        light, softness = direction_toward(random, spread), random.uniform(0, 0.4)
        power = random.uniform(0.5, 1) if index == 0 else random.uniform(0.1, 0.6)
        lit = openness
        if index == 0:
            shadow = sees_light(scene, points, normals, light, 0.6)
            lit = smoothed(shadow, 1 + 14 * softness) * openness**0.5
        incidence = (np.einsum("i,ip->p", light, normals) + softness).clip(0) / (1 + softness)
        diffuse += np.outer(_tint(random), power * incidence * lit)
        halfway = light - np.array([0, 0, 1], np.float32)
        aligned = np.einsum("i,ip->p", halfway / np.linalg.norm(halfway), normals)
        highlights += power * np.exp((sharpness * (aligned - 1)).clip(-20)) * lit * incidence * grazing
    scattered = np.stack([smoothed(channel, size) for channel, size in zip(diffuse, _SCATTERING_MM, strict=True)])
    diffuse = diffuse + random.uniform(0.3, 0.9) * (scattered - diffuse)
    # Bounced light and tone mapping change the shading's contrast, which therefore doesn't say how deep a face is.
    return diffuse.clip(1e-4) ** random.uniform(0.65, 1.35), highlights * float(np.exp(random.uniform(-1.2, 0.6)))


def _tint(random: np.random.Generator) -> np.ndarray:
    """(3,): a colour temperature near white."""
    return np.exp(random.normal(0, 0.06) * np.array([1, 0, -1.3], np.float32))
