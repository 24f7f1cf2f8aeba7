"""Following faces through a video, and through the hands that cross them."""

from facegan.tracking.records import TrackedFace, TrackedFrame
from facegan.tracking.tracker import Tracker

__all__ = ["TrackedFace", "TrackedFrame", "Tracker"]
