"""python -m benchmarks.streaming CLIP...

The jitter and lag of `Reconstructor.stream`'s landmarks, beside those of each frame taken as a photo. Jitter is the
mean second difference, and lag the delay that best lays the stream's landmarks on the photos'.
"""

import sys
import time

import numpy as np

from facegan.inference.reconstructor import Reconstructor
from facegan.io.video import Video


def main(clips: list[str]) -> None:
    model = Reconstructor.from_pretrained()
    for clip in clips:
        frames, stream = list(Video(clip, end=4)), model.stream()
        surest = (max(model(frame.image), key=lambda face: face.confidence) for frame in frames)
        single = np.array([face.landmarks[:, :2] for face in surest])
        began = time.process_time()
        streamed = np.array([stream(frame.image, frame.time)[0].landmarks[:, :2] for frame in frames])
        rate = len(frames) / (time.process_time() - began)
        ours, theirs = (np.linalg.norm(np.diff(one, 2, axis=0), axis=2).mean(1)[2:-2] for one in (streamed, single))
        # A velocity taken over six frames has little of the noise that would make the lag seem shorter.
        velocity, behind = (single[6:] - single[:-6]) / 6, (single - streamed)[3:-3]
        lag = ((behind - behind.mean(0)) * velocity).sum() / np.square(velocity).sum()
        speed = np.linalg.norm(velocity, axis=2).mean(1)
        calm = speed <= np.median(speed)  # in the other frames, much of the second difference is real acceleration
        print(f"{clip}: jitter {ours.mean() / theirs.mean():.2f} of single frames',", end=" ")
        print(f"{ours[calm].mean() / theirs[calm].mean():.2f} in the calmer half; lag {lag:.2f} frames;", end=" ")
        print(f"{rate:.0f} frames a second of CPU time", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
