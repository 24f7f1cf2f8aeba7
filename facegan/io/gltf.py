"""GLB files with morph targets and an animation of them, which trimesh doesn't write by itself."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import trimesh

_FLOAT = 5126


class Motion(NamedTuple):
    times: np.ndarray  # (T,) seconds
    weights: np.ndarray  # (T, M) of the morph targets
    rotations: np.ndarray  # (T, 4) unit quaternions, x y z w, with y up and z toward the viewer
    shown: np.ndarray  # (T,) bool


def as_glb(shown: Any, morphs: Mapping[str, tuple[float, np.ndarray]], motion: Motion | None = None) -> bytes:
    """`shown` is a `Trimesh`, which this changes. Each of `morphs` is its weight there, and its offsets (V, 3)."""
    # Viewers add the targets at their weights, so those are taken out of the base, but not of its normals.
    normals = shown.vertex_normals
    shown.vertices = shown.vertices - sum(weight * offsets for weight, offsets in morphs.values())
    shown.vertex_normals = normals

    def extend(buffers: dict[str, bytes], tree: dict[str, Any]) -> None:
        def accessor(values: np.ndarray) -> int:
            values, index = values.astype("<f4").reshape(len(values), -1), len(tree["accessors"])
            kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}[values.shape[1]]
            about = {"componentType": _FLOAT, "type": kind, "count": len(values), "bufferView": len(buffers)}
            tree["accessors"][f"added {index}"] = {
                **about,
                "min": values.min(0).tolist(),
                "max": values.max(0).tolist(),
            }
            buffers[f"added {index}"] = values.tobytes()
            return index

        (mesh,) = tree["meshes"]
        mesh["primitives"][0]["targets"] = [{"POSITION": accessor(offsets)} for _, offsets in morphs.values()]
        mesh["weights"], mesh["extras"] = [weight for weight, _ in morphs.values()], {"targetNames": list(morphs)}
        if motion:
            node, times = next(at for at, own in enumerate(tree["nodes"]) if "mesh" in own), accessor(motion.times)
            scales = motion.shown[:, None].repeat(3, axis=1)
            tracks = {"weights": motion.weights.ravel(), "rotation": motion.rotations, "scale": scales}
            # Steps, so that nothing is made up between a frame that was seen and one that wasn't.
            samplers = [{"input": times, "output": accessor(keys), "interpolation": "STEP"} for keys in tracks.values()]
            channels = [{"sampler": at, "target": {"node": node, "path": path}} for at, path in enumerate(tracks)]
            tree["animations"] = [{"samplers": samplers, "channels": channels}]

    return trimesh.exchange.gltf.export_glb(
        shown, include_normals=True, buffer_postprocessor=extend if morphs else None
    )
