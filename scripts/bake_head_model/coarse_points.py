"""Where the face template's coarsest vertices lie on the mean head: the person's right half, in millimetres.

The landmarks follow AFLW2000-3D's convention. The model was fitted to the pose-normalised mean `pt3d_68` of
that set's training split, and the nearest points of its skin were read back on the mean head.
"""

import numpy as np

from facegan.facemodel.landmarks import LANDMARK_COUNT, MIRRORED

# fmt: off
_LANDMARKS = {
    0: (-73.7, 10.7, 58.4), 1: (-72, 30.7, 56.6), 2: (-68.5, 49.2, 55.1), 3: (-63.8, 65, 52.3),
    4: (-58, 82.6, 44.7), 5: (-49, 97.3, 30.8), 6: (-37.3, 105.4, 11.8), 7: (-22.1, 111.8, -4.6),
    8: (0, 115.1, -11.7),
    17: (-57.1, -11, -2.8), 18: (-49.3, -17.2, -14.5), 19: (-38.9, -19.1, -22.1), 20: (-28.6, -17.9, -26.3),
    21: (-19.2, -15.4, -27.9),
    27: (0, 5.5, -27.2), 28: (0, 18.5, -34.3), 29: (0, 30.5, -42.3), 30: (0, 40.6, -47.5),
    31: (-12, 48.8, -28.3), 32: (-7, 50, -32.1), 33: (0, 51, -34.5),
    36: (-44.9, 1.8, -10.4), 37: (-38.8, -1.6, -16), 38: (-27.5, -2.4, -17.8), 39: (-17.7, 3.4, -14.2),
    40: (-28, 6.5, -16.4), 41: (-36, 6.6, -15.6),
    48: (-26.1, 73.7, -20.4), 49: (-17.2, 66.3, -30.3), 50: (-5.8, 62.4, -35.5), 51: (0, 63.2, -36.5),
    57: (0, 84.1, -31.1), 58: (-8.3, 83.4, -29.7), 59: (-16.5, 80.6, -27),
    60: (-23.2, 73.1, -19.9), 61: (-8.3, 71.2, -30), 62: (0, 71.2, -31), 66: (0, 74, -28), 67: (-6.5, 74, -28),
}
_FOREHEAD_EDGE = [(0, -62, -18), (-28, -60, -10), (-54, -48, 12), (-69, -22, 38)]
_THROAT_EDGE = [(-52, 97, 50), (-38, 113, 34), (-20, 120, 20), (0, 121, 13)]
_INSIDE = [
    (0, -38, -26), (-24, -39, -22), (-48, -31, -5), (0, -14, -28), (-64, 6, 18),  # forehead and temple
    (-9, 4, -22), (-11, 20, -26), (-9, 37, -41), (-18, 42, -27), (-20, 31, -20),  # nose
    (-30, 20, -16), (-50, 22, -5), (-32, 48, -17), (-54, 48, 2), (-65, 36, 28),  # upper cheek
    (-41, 70, -8), (-56, 70, 22), (-38, 90, 0), (0, 98, -25), (-18, 96, -20),  # lower cheek and chin
]
# fmt: on


def coarse_points() -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Both halves' points (P, 3), the index of each one's mirror image (P,), and the right half's outline."""
    extras = [*_FOREHEAD_EDGE, *_THROAT_EDGE, *_INSIDE]
    right = _LANDMARKS | dict(enumerate(extras, LANDMARK_COUNT))
    mirror = [*MIRRORED, *range(LANDMARK_COUNT, LANDMARK_COUNT + len(extras))]
    for index in range(LANDMARK_COUNT, len(mirror)):
        if right[index][0] != 0:
            mirror[index] = len(mirror)
            mirror.append(index)
    points = np.zeros((len(mirror), 3))
    for index, point in right.items():
        points[index], points[mirror[index]] = point, np.multiply(point, [-1, 1, 1])
    edge = list(range(LANDMARK_COUNT, LANDMARK_COUNT + len(_FOREHEAD_EDGE) + len(_THROAT_EDGE)))
    return points, np.array(mirror), [*edge[: len(_FOREHEAD_EDGE)], 0, 1, 2, 3, *edge[len(_FOREHEAD_EDGE) :]]
