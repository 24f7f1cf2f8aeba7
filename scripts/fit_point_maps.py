"""python -m scripts.fit_point_maps FACEXMODEL_FOLDER: fits the maps from MediaPipe's points to the 68 landmarks."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.progress import track

from facegan.data.ict_faces import IctRenders
from facegan.facemodel.landmarks import MIRRORED
from facegan.geometry.window import Window
from facegan.landmarks.detector import Detector
from facegan.landmarks.mesh import PRESENT, MeshModel
from facegan.landmarks.point_maps import MAPS_FILE, PointMaps, box_points, doubts

RENDERS, SIZE = 3000, 160


def fit_map(sources: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """(N, P, 2), (N, 68, 2) -> (68, P), one map for both axes, reweighted so that gross failures count little."""
    centres = sources.mean(1, keepdims=True)
    sizes = np.linalg.norm(sources - centres, axis=2).mean(1)[:, None, None]
    x, y = (((points - centres) / sizes).transpose(0, 2, 1) for points in (sources, targets))
    trust = np.ones((len(x), 1, 1))
    for _ in range(3):
        rows, wanted = (x * trust).reshape(2 * len(x), -1), (y * trust).reshape(2 * len(x), -1)
        weights = np.linalg.solve(rows.T @ rows + ridge * len(rows) * np.eye(x.shape[2]), rows.T @ wanted)
        errors = np.linalg.norm(x @ weights - y, axis=1).mean(1)
        trust = 1 / np.maximum(errors / np.median(errors), 0.7)[:, None, None]
    return weights.T


def main(folder: Path) -> None:
    renders, detector, model = IctRenders(folder, "point maps", SIZE), Detector.near(), MeshModel()
    boxes, meshes = [], []
    for index in track(range(RENDERS), "Rendering"):
        sample = renders[index]
        for box in detector.detect(sample.image, Window(np.full(2, (SIZE - 1) / 2), SIZE, 0, detector.size))[:1]:
            boxes.append((box, sample))
            views = model.look_twice(sample.image, model.window(box.centre, box.side, box.angle))
            if max(view.presence for view in views) > PRESENT:
                meshes.append((views, sample))

    truth = np.array([sample.landmarks[:, :2] for _, sample in meshes])
    sources = np.array([views[side].points[:, :2] for side in (0, 1) for views, _ in meshes])
    from_mesh = fit_map(sources, np.concatenate([truth, truth[:, list(MIRRORED)]]), ridge=1e-6)
    from_box = fit_map(
        np.array([box_points(box) for box, _ in boxes]), np.array([s.landmarks[:, :2] for _, s in boxes]), ridge=1e-4
    )
    maps = PointMaps(from_mesh, from_box, np.zeros(4), np.zeros(()))

    def error_mm(points: np.ndarray, landmarks: np.ndarray, pixels_per_mm: float) -> float:
        return float(np.sqrt(np.square(points - landmarks[:, :2]).mean()) / pixels_per_mm)

    features = np.array([doubts(maps.views(*views), *views) for views, _ in meshes])
    errors = np.log([error_mm(maps.of_meshes(*views).points, s.landmarks, s.pixels_per_mm) for views, s in meshes])
    box_errors = [error_mm(maps.of_box(box).points, s.landmarks, s.pixels_per_mm) for box, s in boxes]
    maps = replace(maps, mesh_error=np.linalg.lstsq(features, errors)[0], box_error_mm=np.array(np.median(box_errors)))
    maps.save()
    print(f"wrote {MAPS_FILE}: mesh {np.exp(np.median(errors)):.1f} mm, box {maps.box_error_mm:.1f} mm")
    print(f"the predicted error correlates at {np.corrcoef(features @ maps.mesh_error, errors)[0, 1]:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
