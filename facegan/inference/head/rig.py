"""The whole head's geometry and morph targets, from a face with no expression."""

from dataclasses import dataclass

import numpy as np

from facegan.inference.head.deformation import skin_model
from facegan.inference.head.eyes import eyeball, eyeball_centre, fit_lids
from facegan.inference.head.mouth import mouth_parts, seal_lips
from facegan.inference.head.parts import EYE_REGIONS, NECK_BASE_REGION, SKIN_REGION, HeadPart
from facegan.inference.head.skin import load_skin, morph_index
from facegan.inference.head.unwrapping import unwrap_skin
from facegan.inference.layout import Layout

_JAW_OPEN_FOR_TONGUE = 0.3  # `tongueOut` opens the jaw this far, or the tongue would pass through teeth and lips


@dataclass(frozen=True)
class HeadRig:
    parts: dict[str, HeadPart]  # the skin comes first

    def joined(self) -> HeadPart:
        """All the parts as one."""
        parts = list(self.parts.values())
        starts = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]])
        return HeadPart(
            np.concatenate([part.vertices for part in parts], dtype=np.float32),
            np.concatenate([part.triangles + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.uv for part in parts]),
            np.concatenate([part.morphs for part in parts], axis=1, dtype=np.float32),
        )


def build_rig(neutral_face: np.ndarray, layout: Layout, weights: np.ndarray | None = None) -> HeadRig:
    """`neutral_face` (V, 3) is the face template with no expression, in the head frame.

    A rig that will be posed by `weights` (52,) alone is quicker to build, as the other targets aren't adjusted.
    """
    used = True if weights is None else (weights != 0) | (np.arange(len(weights)) == morph_index("jawOpen"))
    model, unwrapping = skin_model(layout), unwrap_skin()
    skin, morphs = model.neutral(neutral_face), model.morphs.copy()
    seal_lips(skin)
    eyes = {}
    for side in EYE_REGIONS:
        centre = eyeball_centre(skin, side)
        fit_lids(skin, morphs, centre, side)
        eyes[f"{side.lower()} eye"] = eyeball(centre, side)
    source = unwrapping.source
    parts = {
        "skin": HeadPart(skin[source], unwrapping.triangles, SKIN_REGION.place(unwrapping.uv), morphs.take(source, 1)),
        "neck base": _neck_base(skin[load_skin().neck], len(morphs)),
        **eyes,
        **dict(zip(("upper teeth", "lower teeth", "tongue"), mouth_parts(skin, morphs, used), strict=True)),
    }
    for part in parts.values():
        part.morphs[morph_index("tongueOut")] += _JAW_OPEN_FOR_TONGUE * part.morphs[morph_index("jawOpen")]
    return HeadRig(parts)


def _neck_base(outline: np.ndarray, morph_count: int) -> HeadPart:
    """A flat fan that closes the neck's `outline` (N, 3)."""
    vertices, around = np.vstack([outline, outline.mean(0)]), np.arange(len(outline))
    triangles = np.column_stack([np.roll(around, -1), around, np.full_like(around, len(outline))])
    uv = 0.5 + (vertices - vertices[-1])[:, [0, 2]] / 400
    return HeadPart(
        vertices, triangles, NECK_BASE_REGION.place(uv), np.zeros((morph_count, *vertices.shape), np.float32)
    )
