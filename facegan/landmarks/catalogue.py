"""The landmarkers that can be named. Each is imported only when it is used."""

from collections.abc import Callable

from facegan.landmarks.protocol import Landmarker


def _mediapipe(device: str) -> Landmarker:
    from facegan.landmarks.mediapipe import MediaPipeLandmarker

    return MediaPipeLandmarker()


def _fan(device: str) -> Landmarker:
    from facegan.landmarks.fan import FanLandmarker

    return FanLandmarker(device)


LANDMARKERS: dict[str, Callable[[str], Landmarker]] = {"mediapipe": _mediapipe, "fan": _fan}
