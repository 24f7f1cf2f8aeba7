"""Head rotations in the image frame, and their angles.

Positive yaw faces image left, positive pitch looks up, and positive roll turns clockwise in the image.
The head pitches about its own axis, then yaws, and the picture then rolls.
"""

import numpy as np
from scipy.spatial.transform import Rotation


def rotation_from_angles(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """Degrees -> the (3, 3) rotation that takes a frontal head to this pose."""
    return Rotation.from_euler("xyz", [-pitch, yaw, roll], degrees=True).as_matrix()
