import subprocess
import sys

import numpy as np
import pytest

import facegan
from facegan.geometry.smoothing import AlphaBetaFilter
from facegan.landmarks.mediapipe import MediaPipeLandmarker


def noisy(images):
    random = np.random.default_rng(0)
    return [(image + random.normal(0, 10, image.shape)).clip(0, 255).astype(np.uint8) for image in images]


def landmarks(each_frame):
    return np.array([faces[0].landmarks[:, :2] for faces in each_frame])


def test_a_stream_halves_the_jitter_and_lags_by_under_a_frame(reconstructor, portrait):
    places = np.r_[np.zeros(20), np.arange(1, 15) * 2].astype(int)
    images, stream = noisy(np.roll(portrait, place, 1) for place in places), reconstructor.stream()
    streamed, single = landmarks(stream(image, n / 30) for n, image in enumerate(images)), reconstructor.batch(images)
    single = landmarks(single)
    assert abs(np.diff(streamed[4:20], axis=0)).mean() < 0.5 * abs(np.diff(single[4:20], axis=0)).mean()
    assert abs((single - streamed)[20:, :, 0].mean()) < 2  # pixels, which is one frame's movement


def test_a_stream_keeps_ids_and_needs_a_clock_that_runs_forward(reconstructor, portrait):
    stream, wall = reconstructor.stream(), np.full_like(portrait, 120)
    scenes = [(wall, wall), (wall, portrait), (portrait[:, ::-1] // 2, portrait), (wall, portrait)]
    ids = [[face.id for face in stream(np.hstack(scene))] for scene in scenes for _ in range(12)]
    assert ids[::12] == [[], [0], [0, 1], [0]]
    with pytest.raises(facegan.InputError, match="later than"):
        stream(portrait, -1)


def test_a_streamed_face_keeps_its_frame_when_the_camera_reuses_the_buffer(reconstructor, portrait):
    (face,) = reconstructor.stream()(buffer := portrait.copy())
    buffer[:] = 0
    np.testing.assert_array_equal(face.image, portrait)


def test_a_stream_needs_no_torch(reconstructor):
    code = "import sys, facegan, skimage.data as d; s = facegan.Reconstructor.from_pretrained(device='cpu').stream();"
    run = subprocess.run(
        [sys.executable, "-c", code + "print(len(s(d.astronaut())), 'torch' in sys.modules)"], capture_output=True
    )
    assert run.stdout.strip() == b"1 False"


def test_the_filter_follows_a_jump_at_once_and_does_not_ring():
    smooth = AlphaBetaFilter()
    values = [smooth(np.array([float(n >= 5)]), n / 30, noise=0.12)[0] for n in range(20)]
    np.testing.assert_allclose(values, np.arange(20) >= 5, atol=0.1)


def test_video_takes_images_and_timed_images(reconstructor, portrait):
    frames = list(reconstructor.video((portrait for _ in range(6)), start=0.1, end=0.5, fps=10))
    assert [(frame.number, frame.time, len(frame.faces)) for frame in frames] == [(n, n / 10, 1) for n in range(1, 5)]
    assert [frame.time for frame in reconstructor.video([(portrait, 2.0), (portrait, 2.5)])] == [2, 2.5]
    with pytest.raises(facegan.InputError, match="not later"):
        list(reconstructor.video([(portrait, 2.0), (portrait, 2.0)]))


def test_a_face_that_is_mostly_hidden_is_held_briefly_and_one_that_is_gone_is_not(reconstructor, portrait):
    points = reconstructor(portrait)[0].landmarks[:, :2]
    hidden, gone = np.roll(portrait, 4, 1), portrait.copy()
    (left, top), (right, bottom) = (points.min(0) - 30).astype(int), (points.max(0) + 20).astype(int)
    hidden[int(points[30, 1]) :] = hidden[:, int(points[42, 0]) :] = gone[top:bottom, left:right] = 90

    def tracks(*images):
        return [frame.tracks[0] for frame in reconstructor.video([portrait, *images], smooth=False, fps=5)]

    clear, held, *_, last = tracks(*[hidden] * 4)
    assert (held.status, last.status, tracks(gone)[1].status) == ("occluded", "lost", "lost")
    np.testing.assert_allclose(held.points, clear.points + np.array([4, 0]), atol=1.5)


def test_any_landmarker_drives_tracking_and_reconstruction_alike(video, covered):
    class FindOnly:
        find = MediaPipeLandmarker().find

    model = facegan.Reconstructor.from_pretrained(device="cpu", landmarker=FindOnly())
    tracked = list(facegan.Tracker(reconstructor=model).track(video, end=0.9))
    assert covered.errors(tracked).max() < 4.5 and tracked[-1].faces[0].status == "occluded"
    for ours, theirs in zip(model.video(video, end=0.9), tracked, strict=True):
        np.testing.assert_array_equal(ours.tracks[0].points, theirs.faces[0].points)
