"""Running a small ONNX graph on the CPU."""

from collections.abc import Mapping

import numpy as np
import onnxruntime


def open_session(graph: bytes, weights: Mapping[str, np.ndarray] | None = None) -> onnxruntime.InferenceSession:
    """A quiet session on one thread, since these graphs are too small to gain from more.

    `weights` are the values of the graph's external float32 initializers, by name. The session copies them.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if weights:
        arrays = [np.ascontiguousarray(array, np.float32) for array in weights.values()]
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays]
        options.add_external_initializers(list(weights), values)
    # The fused operator is five times as slow as the sum and the normalisation that it replaces.
    slower = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)
