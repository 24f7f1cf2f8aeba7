"""menpofit in its own environment, for `benchmarks.aam`: JSON requests in, and JSON answers out, a line each."""

import json
import sys
import time
import warnings
from typing import Any

import numpy as np

warnings.simplefilter("ignore")
from menpo import feature, io  # noqa: E402
from menpo.shape import PointCloud  # noqa: E402
from menpofit import aam  # noqa: E402


def load(photo: str, shape: list) -> Any:
    """Grey, and cropped with room to spare, which is how menpofit's own examples keep it quick."""
    image = io.import_image(photo, landmark_resolver=None)
    image = image.as_greyscale() if image.n_channels == 3 else image
    image.landmarks["face"] = PointCloud(np.array(shape)[:, ::-1])
    return image.crop_to_landmarks_proportion(0.5)


def build(request: dict) -> Any:
    images = [load(*pair) for pair in zip(request["photos"], request["shapes"], strict=True)]
    model = aam.HolisticAAM(
        images,
        diagonal=request["diagonal"],
        scales=request["scales"],
        holistic_features=getattr(feature, request["features"]),
        max_appearance_components=int(np.max(request["texture_modes"])),
    )
    algorithm = getattr(aam, request["algorithm"])
    return aam.LucasKanadeAAMFitter(model, algorithm, request["shape_modes"], request["texture_modes"])


def fit(fitter: Any, request: dict) -> dict:
    image, start = load(request["photo"], request["start"]), np.array(request["start"])
    began = time.process_time()
    result = fitter.fit_from_shape(image, image.landmarks["face"], max_iters=request["iterations"])
    seconds = time.process_time() - began
    shape = start + (result.final_shape.points - image.landmarks["face"].points)[:, ::-1]
    return {"shape": shape.tolist(), "seconds": seconds, "iterations": result.n_iters}


if __name__ == "__main__":
    for line in sys.stdin:
        asked = json.loads(line)
        if "photos" in asked:
            began = time.process_time()
            built = build(asked)
            pixels = int(built.aam.appearance_models[-1].n_features)
            print(json.dumps({"pixels": pixels, "seconds": time.process_time() - began}), flush=True)
        else:
            print(json.dumps(fit(built, asked)), flush=True)
