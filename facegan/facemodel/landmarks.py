"""The 68 iBUG landmarks: their groups and symmetry. Left and right are the person's own."""

LANDMARK_COUNT = 68
JAW = range(17)
RIGHT_BROW, LEFT_BROW = range(17, 22), range(22, 27)
NOSE, NOSE_TIP = range(27, 36), 30
RIGHT_EYE, LEFT_EYE = range(36, 42), range(42, 48)
OUTER_LIPS, INNER_LIPS = range(48, 60), range(60, 68)
FEATURES = (JAW, RIGHT_BROW, LEFT_BROW, NOSE, RIGHT_EYE, LEFT_EYE, range(48, 68))

# fmt: off
MIRRORED = (
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, 35, 34, 33, 32, 31,
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55, 64, 63, 62, 61, 60, 67, 66, 65,
)
# fmt: on
