"""Runs the file from `facegan export` with nothing but NumPy and ONNX Runtime.

ORT_DISABLE_TELEMETRY=1 python examples/onnx_alone.py model.onnx photo.npy landmarks.npy
"""

import json
import sys

import numpy as np
import onnxruntime

GIVEN_ERROR_MM = 0.8  # for annotated points. About 3 suits a detector's, which the model then corrects more freely


def reconstruct(session: onnxruntime.InferenceSession, photo: np.ndarray, landmarks: np.ndarray) -> dict:
    """`photo` (H, W, 3) uint8 RGB and `landmarks` (68, 2) -> the model's outputs, with vertices over the photo."""
    size = session.get_inputs()[0].shape[1]
    # The crop is upright from the mouth to the eyes, takes in the forehead, and has a margin.
    down = landmarks[48:60].mean(0) - landmarks[36:48].mean(0)
    axes = np.array([[down[1], down[0]], [-down[0], down[1]]]) / np.linalg.norm(down)
    low, high = (landmarks @ axes).min(0), (landmarks @ axes).max(0)
    low[1] -= 0.3 * (high[1] - low[1])
    centre, step, middle = axes @ (low + high) / 2, 1.08 * (high - low).max() / size, (size - 1) / 2

    fine = int(np.clip(np.ceil(step - 0.4), 1, 16))  # samples along a pixel's side, against aliasing
    grid = (np.indices((size * fine,) * 2)[::-1].transpose(1, 2, 0) + 0.5) / fine - 0.5
    crop = sample(photo, (grid - middle) * step @ axes.T + centre).reshape(size, fine, size, fine, 3).mean((1, 3))
    inputs = {
        "crops": crop.round().astype(np.uint8)[None],
        "landmarks": ((landmarks - centre) @ axes / step + middle).astype(np.float32)[None],
        "landmark_error_mm": np.array([GIVEN_ERROR_MM], np.float32),
    }
    if "focal_px" in [
        source.name for source in session.get_inputs()
    ]:  # a dense stage has a camera; with 0 it estimates it
        inputs["focal_px"] = np.zeros(1, np.float32)
    face = {
        output.name: values[0] for output, values in zip(session.get_outputs(), session.run(None, inputs), strict=True)
    }
    places, depths = np.split(face["vertices"], [2], axis=1)
    return {**face, "vertices": np.hstack([(places - middle) * step @ axes.T + centre, depths * step])}


def sample(photo: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinearly, at `places` (..., 2); black beyond the photo."""
    padded = np.pad(photo, ((1, 2), (1, 2), (0, 0)))
    whole, part = np.divmod((places + 1).clip(0, np.add(photo.shape[1::-1], 1)), 1)
    x, y, right, below = whole[..., 0].astype(int), whole[..., 1].astype(int), part[..., :1], part[..., 1:]
    top, bottom = (padded[row, x] * (1 - right) + padded[row, x + 1] * right for row in (y, y + 1))
    return top * (1 - below) + bottom * below


if __name__ == "__main__":
    model = onnxruntime.InferenceSession(sys.argv[1])
    result = reconstruct(model, np.load(sys.argv[2]), np.load(sys.argv[3]))
    names = json.loads(model.get_modelmeta().custom_metadata_map["expression_names"])
    print(len(result["vertices"]), "vertices;", "strongest expression:", names[result["expression"].argmax()])
