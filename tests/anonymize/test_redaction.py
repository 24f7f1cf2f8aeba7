"""Every face is covered, and nothing else is."""

import json
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.bystanders import Portrait, faces_left, paste_face
from facegan.anonymize.anonymizer import Anonymizer
from facegan.anonymize.evidence import Evidence, EvidenceWeigher
from facegan.anonymize.obscuring import obscure_heads
from facegan.anonymize.redaction import FrameEvidence, plan_redactions
from facegan.anonymize.second_opinion import SecondOpinion
from facegan.io.spool import Spool
from facegan.io.video import Video
from facegan.landmarks.hands import HandFinder
from facegan.landmarks.protocol import FaceBox
from facegan.video.records import TrackedBox, TrackedFace


def box(x, y, side=80, score=0.9):
    return FaceBox(np.array([x, y], float), side, 0, score)


SIGNER = Evidence(0, box(320, 100), 1, 0, replaceable=True)
NEIGHBOUR = Evidence(2, box(550, 100), 1, 1, replaceable=True)
SURE, FAINT, ON_BODY = (Evidence(1, box(90, 100), weight, None) for weight in (1, 0, 0.1))


def weigher(second_opinion=lambda image, box: False):
    return EvidenceWeigher(HandFinder(), second_opinion)


def plan(*spans, cut=None, count=150):
    """Each span is evidence, and the frames that it is in."""
    frames = [FrameEvidence(n / 30, n == cut, [one for one, when in spans if n in when], []) for n in range(count)]
    return list(plan_redactions(Spool(frames), 1 / 30))


def obscured_frames(*spans, **options):
    return [number for number, one in enumerate(plan(*spans, **options)) if one.obscured]


def test_a_glimpse_is_covered_briefly_and_the_signer_goes_on():
    assert obscured_frames((SIGNER, range(150)), (SURE, [70])) == list(range(67, 74))
    assert all(one.replaced == {0} for one in plan((SIGNER, range(150)), (SURE, [70])))


def test_a_face_is_covered_for_a_second_before_and_after_and_through_gaps():
    assert obscured_frames((SIGNER, {*range(40, 60), *range(75, 100)}), (NEIGHBOUR, range(150))) == [
        *range(10, 40),
        *range(60, 75),
        *range(100, 130),
    ]


def test_faint_boxes_prolong_a_face_but_do_not_make_one():
    assert obscured_frames((FAINT, range(150))) == []
    assert obscured_frames((FAINT, set(range(150)) - {70}), (SURE, [70])) == list(range(58, 83))
    assert obscured_frames((SURE, range(40)), (FAINT, range(40, 150))) == list(range(150))


def test_a_face_that_turns_away_stays_covered_however_long_it_is_faint():
    spans = (SURE, range(30)), (FAINT, range(30, 900)), (NEIGHBOUR, range(900))
    assert obscured_frames(*spans, count=900) == list(range(900))


def test_a_hidden_face_stays_covered_while_its_shot_shows_no_one_else():
    assert obscured_frames((SIGNER, range(30)), cut=800, count=900) == list(range(30, 800))


@pytest.mark.parametrize(("back", "covered"), [(300, range(30, 300)), (600, [*range(30, 60), *range(570, 600)])])
def test_beside_someone_else_it_stays_covered_if_it_is_soon_back(back, covered):
    spans = (SIGNER, range(30)), (SIGNER._replace(track=5), range(back, 900)), (NEIGHBOUR, range(900))
    assert obscured_frames(*spans, count=900) == list(covered)


def test_a_cover_does_not_leave_with_a_faint_box_on_a_hand():
    hand = Evidence(0, box(320, 200, 40, 0.4), 0, None)
    hidden = plan((SIGNER, {*range(30), *range(120, 150)}), (hand, range(30, 120)))[30:120]
    assert all(any(cover.overlaps(SIGNER.box) for cover in one.obscured) for one in hidden)


def test_a_doubtful_box_round_part_of_a_followed_face_stands_for_all_of_it(reconstructor, portrait):
    points = reconstructor(portrait)[0].landmarks[:, :2]
    boxes = (TrackedBox(0, box(*points[30], np.ptp(points[:, 0]) / 2, 0.4), 0),)
    (found,) = weigher()(portrait, 0, boxes, {0: TrackedFace("tracked", 1, points)})
    assert abs(points - found.box.centre).max() < found.box.side / 2


def test_a_doubtful_box_on_the_body_needs_ten_frames():
    assert obscured_frames((ON_BODY, range(70, 79))) == [] and 72 in obscured_frames((ON_BODY, range(70, 80)))


def test_a_cut_ends_a_cover_but_a_flash_does_not():
    assert obscured_frames((SURE, range(50)), cut=55) == list(range(55))
    assert obscured_frames((SURE, set(range(150)) - set(range(50, 56))), cut=52) == list(range(150))


def test_planning_ten_times_the_frames_takes_hardly_more_memory():
    def peak(count):
        tracemalloc.start()
        evidence = ([SIGNER, FAINT._replace(track=9 + n)] for n in range(count))
        frames = Spool(FrameEvidence(n / 30, False, own, []) for n, own in enumerate(evidence))
        assert all(one.replaced == {0} for one in plan_redactions(frames, 1 / 30))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(1500) - peak(150) < 200 * 1350  # bytes


def test_a_doubtful_box_is_covered_but_does_not_show_that_the_videos_face_was_found():
    doubtful = plan((SURE._replace(box=box(90, 100, score=0.7)), range(150)))
    assert all(one.obscured and not one.has_clear_face for one in doubtful) and plan((SURE, [0]))[0].has_clear_face


def test_a_print_that_passes_for_a_face_gets_no_donor():
    assert not any(one.replaced or one.obscured for one in plan((SIGNER._replace(weight=0), range(150))))


@pytest.mark.parametrize(
    ("other", "weight"),
    [
        (box(330, 300, score=0.6), 0),
        (box(320, 120, 50), 0),
        (box(330, 300, score=0.8), 0.1),
        (box(330, 300), 1),
        (box(600, 100, score=0.6), 1),
        (box(600, 100, score=0.4), 0),
    ],
)
def test_doubt_counts_as_a_face_except_on_the_signers_body(other, weight):
    boxes, wall = (TrackedBox(0, SIGNER.box, 0), TrackedBox(1, other, None)), np.zeros((480, 640, 3), np.uint8)
    evidence = weigher()(wall, 0, boxes, {0: TrackedFace("tracked")})
    assert [one.weight for one in evidence] == [1, weight]


@pytest.mark.parametrize(
    ("other", "is_skin", "weight"),
    [
        (box(296, 52, 21, 0.65), False, 0),  # a tuft of hair
        (box(296, 52, 21, 0.65), True, 0),
        (box(420, 300, 21, 0.8), False, 0),  # lettering on a sleeve
        (box(420, 300, 21, 0.9), False, 1),
        (box(420, 300, 21, 0.6), True, 0.1),  # someone far behind the signer
        (box(420, 300, 21, 0.83), True, 1),
    ],
)
def test_a_small_box_on_the_signer_counts_by_its_colour(other, is_skin, weight):
    image, (x, y) = np.full((480, 640, 3), 120, np.uint8), other.centre.astype(int)
    image[70:130, 290:350] = skin = (190, 140, 120)
    image[y - 10 : y + 10, x - 10 : x + 10] = skin if is_skin else 200
    boxes = (TrackedBox(0, SIGNER.box, 0), TrackedBox(1, other, None))
    evidence = weigher()(image, 0, boxes, {0: TrackedFace("tracked")})
    assert [one.weight for one in evidence] == [1, weight]


def weight_beside(signer, other, weigh, image, time=0):
    boxes = (TrackedBox(0, signer, 0), TrackedBox(1, other, None))
    return list(weigh(image, time, boxes, {0: TrackedFace("tracked")}))[1].weight


@pytest.mark.parametrize(("lines", "weight"), [(240, 0), (1080, 1)])
def test_a_small_face_is_a_signers_if_the_picture_is_small_too(lines, weight):
    wall = np.zeros((lines, lines * 4 // 3, 3), np.uint8)
    assert weight_beside(box(160, 50, 34), box(165, 130, 30, 0.6), weigher(), wall) == weight


@pytest.mark.parametrize(("was_at", "weight"), [(None, 1), (300, 0)], ids=["from nowhere", "from close by"])
def test_a_doubtful_box_on_the_signer_is_a_face_if_it_comes_from_nowhere(was_at, weight):
    pattern = cv2.resize(np.random.default_rng(0).integers(2, size=(5, 5, 1), dtype=np.uint8) * 255, (30, 30))[
        ..., None
    ]
    before, now, weigh = *np.full((2, 480, 640, 3), 60, np.uint8), weigher()
    now[285:315, 315:345] = pattern
    if was_at:
        before[285:315, was_at - 15 : was_at + 15] = pattern
    list(weigh(before, 0, (), {}))
    assert weight_beside(SIGNER.box, box(330, 300, 30, 0.6), weigh, now, 1 / 30) == weight


@pytest.mark.parametrize(("is_face", "weight"), [(True, 1), (False, 0.1)])
def test_a_doubtful_box_on_the_signer_is_a_face_if_another_model_agrees(reconstructor, portrait, is_face, weight):
    image = np.full((480, 640, 3), 120, np.uint8)
    if is_face:
        paste_face(
            image, Portrait(portrait, reconstructor(portrait)[0].landmarks[:, :2], 0), np.array([330, 300]), 30, 0
        )
    weigh = weigher(SecondOpinion(reconstructor.estimator))
    assert weight_beside(SIGNER.box, box(330, 298, 38, 0.8), weigh, image) == weight


def test_small_turned_cut_off_and_fleeting_faces_are_all_covered(reconstructor, portrait, film):
    person = Portrait(portrait, reconstructor(portrait)[0].landmarks[:, :2], 0)
    places = {
        "small": (40, 40, 20, 0),
        "turned": (300, 50, 24, 2.3),
        "half": (358, 170, 60, 0),
        "once": (50, 180, 30, -1.6),
    }
    scenes, known = [], []
    for number in range(8):
        paste_face(scene := np.full((240, 360, 3), 150, np.uint8), person, np.array([180, 110]), 60, 0)
        shown = {name: place for name, place in places.items() if name != "once" or number == 5}
        for x, y, side, angle in shown.values():
            paste_face(scene, person, np.array([x, y]), side, angle)
        scenes.append(scene)
        known.append({name: place[:3] for name, place in shown.items()})
    clip = film(Path("in.mp4"), scenes)
    assert faces_left(clip, film(Path("copy.mp4"), (frame.image for frame in Video(clip))), known) == places.keys()
    assert Anonymizer(reconstructor).anonymize(clip, "out.mp4").replaced == 8
    assert faces_left(clip, Path("out.mp4"), known) == set()


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "end"), [("half_face", None), ("profiles", 0.1), ("sideways", 0.03), ("crowd_1080p", 0.03)]
)
def test_no_bystander_is_left(reconstructor, real_data, name, end):
    clip = real_data / "cases" / f"{name}.mp4"
    Anonymizer(reconstructor).anonymize(clip, "out.mp4", end=end)
    assert faces_left(clip, Path("out.mp4"), json.loads(clip.with_suffix(".json").read_text())) == set()


@pytest.mark.real_data
def test_a_turned_bystander_is_obscured_since_a_donor_would_keep_their_outline(reconstructor, real_data, film):
    front, turned = (real_data / "london" / name for name in ("001_front.jpg", "003_left_quarter.jpg"))
    scene = np.full((200, 400, 3), 150, np.uint8)
    for path, x, side in ((front, 100, 90), (turned, 310, 45)):
        (face,) = reconstructor(path)
        paste_face(scene, Portrait(face.image, face.landmarks[:, :2], 0), np.array([x, 100]), side, 0)
    tally = Anonymizer(reconstructor).anonymize(film(Path("in.mp4"), [scene] * 2), "out.mp4")
    assert tally.with_others_obscured == 2


@pytest.mark.real_data
def test_a_skull_print_and_the_hands_before_it_are_left(reconstructor, real_data):
    tally = Anonymizer(reconstructor).anonymize(real_data / "cases" / "skull_print.mp4", "out.mp4", end=1)
    assert (tally.replaced, tally.with_others_obscured) == (30, 0)


@pytest.mark.real_data
def test_hands_and_chest_are_left_in_a_video_of_240_lines(reconstructor, real_data, film):
    frames = Video(real_data / "video" / "asl" / "book.mkv", end=0.7)
    clip = film(Path("in.mp4"), (cv2.resize(frame.image, (320, 240), interpolation=cv2.INTER_AREA) for frame in frames))
    tally = Anonymizer(reconstructor).anonymize(clip, "out.mp4")
    assert tally.replaced > 15 and tally.with_others_obscured == 0


@pytest.mark.real_data
def test_a_signers_hand_stays_in_front_of_a_cover(real_data):
    image = next(Video(real_data / "video" / "asl" / "milk.mkv").frames(lambda number: number == 22)).image
    head, signer, fist = box(235, 180, 90, 0), box(310, 92), np.s_[162:185, 203:220]
    kept, lost = (obscure_heads(image, [head], signers, HandFinder()) for signers in ([signer], []))
    assert cv2.absdiff(kept, image)[fist].mean() < 0.3 * cv2.absdiff(lost, image)[fist].mean()
    np.testing.assert_array_equal(kept[200:240, 265:295], lost[200:240, 265:295])


@pytest.mark.parametrize("after_cut", [False, True])
def test_a_signers_body_excuses_no_box_after_a_cut(after_cut):
    weigh, wall = weigher(), np.zeros((480, 640, 3), np.uint8)
    list(weigh(wall, 0, (TrackedBox(0, SIGNER.box, 0),), {0: TrackedFace("tracked")}))
    if after_cut:
        weigh.forget_signers()
    (evidence,) = weigh(wall, 1 / 30, (TrackedBox(1, box(320, 300, 60, 0.65), None),), {})
    assert (evidence.weight == 1) == after_cut
