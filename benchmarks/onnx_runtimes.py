"""Whether an exported model gives the same meshes in ONNX Runtime and OpenVINO, and as the `Reconstructor` does.

pip install openvino; facegan export -o model.onnx; python -m benchmarks.onnx_runtimes model.onnx PHOTO...
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openvino

import facegan
from facegan.data.crop import Crop
from facegan.io.images import read_image
from facegan.io.onnx_session import open_session


def main(model_file: Path, photos: list[Path]) -> None:
    model = facegan.Reconstructor.from_pretrained(device="cpu")
    engine, session = model.estimator.engine, open_session(model_file.read_bytes())
    # On recent processors OpenVINO would choose bfloat16, which is too coarse for the fit's linear systems.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(model_file, "CPU", settings)
    names = [source.name for source in session.get_inputs()]
    runtimes: dict[str, Callable[..., np.ndarray]] = {
        "ONNX Runtime": lambda *inputs: session.run(["shape"], dict(zip(names, inputs, strict=True)))[0],
        "OpenVINO": lambda *inputs: compiled(inputs)["shape"],
        "Reconstructor": lambda *inputs: engine(*inputs)[0],
    }
    shapes: dict[str, list[np.ndarray]] = {name: [] for name in runtimes}
    seconds: dict[str, list[float]] = {name: [] for name in runtimes}
    for photo in map(read_image, photos):
        for found in model.detections(photo)[:1]:
            crop = Crop.around(found.points, engine.image_size)
            inputs = crop.cut(photo)[None], crop.from_photo(found.points)[None], np.array([found.error_mm], np.float32)
            for name, run in runtimes.items():
                started = time.process_time()
                shapes[name].append(run(*inputs))
                seconds[name].append(time.process_time() - started)
    for name, own in shapes.items():
        apart = np.linalg.norm(np.subtract(own, shapes["ONNX Runtime"]), axis=-1).max()
        milliseconds = 1e3 * np.median(seconds[name])
        print(f"{name}: {len(own)} faces, at most {apart:.4f} mm from ONNX Runtime, {milliseconds:.1f} ms each")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [*map(Path, sys.argv[2:])])
