"""python -m benchmarks.tracking_speed CLIP...

Calibration, and then frames a second from the video's file to landmarks.csv, with the threads that the machine has.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from facegan.io.video import Video
from facegan.tracking import Tracker
from facegan.tracking.files import write_track


def main(clips: list[str], folder: Path) -> None:
    tracker, seconds, count = Tracker(), np.zeros((3, 2)), 0
    for video in map(Video, clips):
        moments = [(time.perf_counter(), time.process_time())]
        models = tracker.calibrate(video)
        for rate in (None, video.rate):
            moments.append((time.perf_counter(), time.process_time()))
            counts = write_track(tracker.follow(video, models), folder, tracker.point_count, rate)
        moments.append((time.perf_counter(), time.process_time()))
        seconds, count = seconds + np.diff(moments, axis=0), count + counts.total()
    for clock, (calibrating, plain, overlaid) in zip(("By the clock", "In CPU time"), seconds.T, strict=True):
        print(f"{clock}: calibration {calibrating / len(clips):.1f} s a clip; {count} frames", end=" ")
        print(f"at {count / plain:.0f} a second, and at {count / overlaid:.0f} with the overlay")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
