import gc
import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest

from benchmarks.tracking import by_landmarker, held, save
from facegan.aam import AAM
from facegan.errors import InputError, InputWarning
from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.portrait import Acting, render_portrait
from facegan.io.video import Frame, Video
from facegan.tracking import Tracker
from facegan.video.likeness import own_pictures
from facegan.video.signer import Signer


def as_frames(images):
    return (Frame(number, number / 30, image) for number, image in enumerate(images))


def statuses(frames):
    return np.array([frame.faces[0].status for frame in frames])


def test_the_status_says_when_a_hand_is_up(track, covered):
    assert (covered.cover > 0.1).sum() > 10 and all(len(frame.faces) == 1 for frame in track)
    assert set(statuses(track)[covered.cover > 0.1]) == {"occluded"}
    assert set(statuses(track)[covered.cover == 0]) == {"tracked"}


def test_what_is_taken_as_hidden_is_the_hand(track, covered, clear):
    face = track[(at := covered.cover.argmax())].faces[0]
    hand = np.abs(covered.images[at].astype(int) - clear.images[at]).sum(2) > 0
    x, y = face.hidden.round().astype(int).T
    assert hand[y, x].mean() > 0.8
    x, y = face.points.round().astype(int).T
    assert face.point_confidence[hand[y, x]].mean() < 0.4 < 0.65 < face.point_confidence[~hand[y, x]].mean()


def test_a_hand_moves_it_less_than_the_landmarker_and_it_jitters_less(tracker, track, clear, covered, video):
    clean = save(Path("clean.mp4"), clear.images)
    ours = [np.array([frame.faces[0].points for frame in frames]) for frames in (track, tracker.track(clean))]
    theirs = [held(by_landmarker(path)) for path in (video, clean)]
    moved = [np.linalg.norm(np.subtract(*pair), axis=2)[covered.cover > 0.1].mean() for pair in (ours, theirs)]
    jitters = [np.abs(np.diff(points[40:], 2, axis=0)).mean() for points, _ in (ours, theirs)]
    assert moved[0] < 0.7 * moved[1] and jitters[0] < 0.6 * jitters[1]
    assert covered.errors(track).max() < 4.5


def test_a_face_that_leaves_is_lost_and_keeps_its_id_on_return(tracker, models, clear):
    wall = np.full_like(clear.images[0], 120)
    frames = list(tracker.follow(as_frames([wall] * 2 + clear.images[:5] + [wall] * 25 + clear.images[50:55]), models))
    assert "".join(status[0] for status in statuses(frames)) == "ll" + "t" * 5 + "l" * 25 + "t" * 5
    assert {face.id for frame in frames for face in frame.faces} == {0} and frames[9].faces[0].points is None


def test_two_people_who_cross_keep_their_ids(tracker, clear, stranger, tmp_path):
    places, images = np.linspace(0, 230, 48).astype(int), []
    for number, place in enumerate(places):
        image = np.full((128, 360, 3), 120, np.uint8)
        image[:, place + 10 : place + 118] = clear.images[number][:, 10:118]
        image[:, 240 - place : 348 - place] = stranger.images[abs(number % 30 - 15)][:, 10:118]
        images.append(image)
    frames = list(tracker.track(save(tmp_path / "two.mp4", images)))
    assert {face.id for frame in frames for face in frame.faces} == {0, 1}
    behind = min(frames[0].faces, key=lambda face: face.points[30, 0]).id
    for frame, place in zip(frames, places, strict=True):
        truths = clear.truth[frame.number] + [place, 0], stranger.truth[abs(frame.number % 30 - 15)] + [230 - place, 0]
        for face in (face for face in frame.faces if face.points is not None):
            assert np.linalg.norm(face.points - truths[face.id != behind], axis=1).mean() < 8
    assert frames[24].faces[behind].status == "lost" and [face.status for face in frames[-1].faces] == ["tracked"] * 2


def test_someone_with_no_model_is_followed_by_the_landmarker(tracker, models, clear, stranger):
    frames = list(tracker.follow(as_frames(clear.images[:4] + stranger.images[4:]), models))[8:]
    faces = [face for frame in frames for face in frame.faces if face.points is not None]
    assert [(face.status, face.point_confidence) for face in faces] == [("tracked", None)] * 8
    assert np.linalg.norm([face.points for face in faces] - stranger.truth[8:], axis=2).mean() < 2.5


def test_the_landmarker_takes_over_while_the_head_is_turned_far(tracker):
    yaws = [*np.linspace(-10, 10, 14), *np.linspace(14, 58, 12), *np.linspace(50, 0, 10)]
    acts = (Acting(np.zeros(52, np.float32), (yaw, 0, 0), np.zeros(3, np.float32)) for yaw in yaws)
    portraits = [render_portrait(load_head_model(), np.random.default_rng(1), 128, acting=act) for act in acts]
    faces = [frame.faces[0] for frame in tracker.track(save(Path("turn.mp4"), (one.image for one in portraits)))]
    gaps = np.array([face.points for face in faces]) - [one.face[:68, :2] for one in portraits]
    assert np.linalg.norm(gaps, axis=2).mean(1).max() < 3
    assert all(face.status == "tracked" and face.hidden is None for face in faces[22:28])
    assert faces[-1].hidden is not None


def test_frames_are_let_go(tracker, models, clear):
    alive = []

    def images():
        for number in range(60):
            alive.append(weakref.ref(image := clear.images[number].copy()))
            yield image

    for frame in tracker.follow(as_frames(images()), models):
        if frame.number == 50:
            gc.collect()
            assert sum(image() is not None for image in alive) < 25


@pytest.mark.parametrize("count", [1, 5])
def test_a_clip_too_short_to_calibrate_on_is_still_tracked(tracker, video, covered, count):
    frames = list(tracker.track(video, end=(count - 0.5) / 30))
    assert list(statuses(frames)) == ["tracked"] * count and covered.errors(frames).max() < 4


@pytest.mark.usefixtures("models")
def test_a_profile_carries_a_clip_that_never_shows_the_face_and_learns_no_hand(folder, video, covered):
    profile = Path(shutil.copy(folder / "signer", "signer"))
    frames = list(Tracker(signer=profile).track(video, 21.5 / 30, 32.5 / 30))
    assert set(statuses(frames)) == {"occluded"} and covered.errors(frames).mean() < 3.5
    assert all(frame.faces[0].hidden is not None for frame in frames[1:])  # the first fit has only a rough start
    assert len(Signer.load(profile)) == len(Signer.load(folder / "signer"))


@pytest.mark.usefixtures("models")
def test_a_profile_grows_by_its_own_person_not_by_a_larger_one(folder, clear, stranger, tmp_path):
    before, profile = Signer.load(folder / "signer"), Path(shutil.copy(folder / "signer", "signer"))
    small = (np.pad(image, ((64, 64), (0, 0), (0, 0)), "edge") for image in clear.images[12:40:4])
    pairs = (np.hstack([a, b.repeat(2, 0).repeat(2, 1)]) for a, b in zip(small, stranger.images, strict=False))
    Tracker(signer=profile).calibrate(Video(save(tmp_path / "two.mp4", pairs)))
    after = Signer.load(profile)
    colours = after.pictures[:, 50:90, 45:85].mean((1, 2))
    assert len(after) > len(before) and np.abs(colours - colours[0]).max() < 15


@pytest.mark.usefixtures("models")
def test_a_stranger_neither_adds_to_a_profile_nor_drops_from_it(folder, clear, stranger, tmp_path):
    profile = Path(shutil.copy(folder / "signer", "signer"))
    with pytest.warns(InputWarning, match="no one in .* looks like"):
        frames = list(Tracker(signer=profile).track(save(tmp_path / "other.mp4", stranger.images)))
    assert profile.read_bytes() == (folder / "signer").read_bytes() and stranger.errors(frames).max() < 4.5
    known = Signer.load(profile)
    mixed = Signer.joined(
        [Signer.seen_in(clip.images[n], clip.truth[n]) for clip in (clear, stranger) for n in range(3)]
    )
    np.testing.assert_array_equal(own_pictures(known, mixed).pictures, mixed.pictures[:3])


@pytest.mark.real_data
@pytest.mark.filterwarnings("ignore::facegan.errors.InputWarning")
def test_a_profile_takes_its_own_signers_clips_and_no_others(real_data):
    tracker, sizes = Tracker(signer="signer"), []
    for name in ("milk", "book", "no", "please"):
        tracker.calibrate(Video(real_data / "video" / "asl" / f"{name}.mkv", end=0.5))
        sizes.append(len(tracker.profile()))
    assert sizes[0] == sizes[1] == sizes[2] < sizes[3]


@pytest.mark.parametrize("knows_occlusions", [False, True])
def test_a_users_model_gives_its_own_points(clear, covered, video, knows_occlusions):
    points = [*range(0, 17, 2), 17, 21, 22, 26, 30, 31, 35, 36, 39, 42, 45, 48, 51, 54, 57]
    aam = AAM.build(clear.images[::3], clear.truth[::3, points], "colour", [20, 40])
    if knows_occlusions:
        aam.learn_occlusions(clear.images[1::8], clear.truth[1::8, points])
    tracker, frames = Tracker(aam), Video(video, end=1)
    models = tracker.calibrate(frames)
    frames, cover = list(tracker.follow(frames, models)), covered.cover[:30]
    errors = covered._replace(truth=covered.truth[:, points]).errors(frames)
    assert errors[cover == 0].mean() < 0.8 and errors.max() < 6
    # A model that has learnt no occlusions can miss one frame as the hand arrives, depending on the encoder's threads.
    missed = (statuses(frames)[cover > 0.2] != "occluded").sum()
    assert missed <= (0 if knows_occlusions else 1) and set(statuses(frames)[:15]) == {"tracked"}
    assert (models[0].aam.mean_shape.shape == aam.mean_shape.shape) == knows_occlusions


def test_a_model_that_fits_nobody_is_refused(clear, video):
    aam = AAM.build([255 - image[::-1] for image in clear.images[:4]], clear.truth[:4, :60], "grey", [24])
    with pytest.raises(InputError, match="fits no face"):
        Tracker(aam).track(video, end=0.1)


def test_a_track_gives_a_steady_3d_face_behind_the_hand(track, covered, reconstructor):
    frames = list(reconstructor.from_tracks(track[12:40]))
    points = np.array([frame.faces[0].landmarks[:, :2] for frame in frames])
    assert np.linalg.norm(points - covered.truth[12:40], axis=2).mean(1).max() < 3.5
    assert np.abs(np.diff([frame.faces[0].pose.yaw for frame in frames], 2)).max() < 3


def test_format_1_of_a_profile_still_opens_and_tracks(portrait):
    """The file holds one picture, of the portrait. If this fails, stored profiles need a migration."""
    signer = Signer.load(Path(__file__).with_name("format_1.signer"))
    face = next(Tracker().follow(as_frames([portrait]), [signer.build(signer.shapes)])).faces[0]
    assert face.status == "tracked" and face.point_confidence.mean() > 0.9
    np.testing.assert_allclose(face.points[[36, 45, 30]], [[99, 102], [158, 105], [127, 131]], atol=2)


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "hand"), [("bird", range(14, 40)), ("yes", range(0))])
def test_real_hands_are_seen_and_neither_a_skull_print_nor_half_a_face_is_tracked(tracker, real_data, name, hand):
    frames = list(tracker.track(real_data / "video" / "asl" / f"{name}.mkv"))
    assert {face.id for frame in frames for face in frame.faces} == {0}
    assert set(statuses(frames)[hand]) <= {"occluded"} and set(statuses(frames[:10] + frames[46:])) == {"tracked"}
