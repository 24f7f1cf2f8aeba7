from dataclasses import replace

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

from facegan.anonymize.atlas import load_atlas
from facegan.anonymize.baseline import Baseline, BaselineSamples
from facegan.anonymize.compositing import replace_face
from facegan.anonymize.donor_identity import random_portrait, stored_seed
from facegan.anonymize.feature_alignment import mesh_corrections
from facegan.anonymize.light import measure_light
from facegan.anonymize.mesh_capture import MeshCapture
from facegan.anonymize.performance import Capture, Performance, outline_of
from facegan.anonymize.portrait_donor import PortraitDonor
from facegan.anonymize.retargeting import Retargeting
from facegan.anonymize.shading import shading
from facegan.anonymize.skin_light import BROWS, EYES, SIZE, skin_light, to_log
from facegan.errors import InputError
from facegan.geometry.window import Window
from facegan.landmarks import mesh_regions as regions
from facegan.landmarks.hands import draw_hand


@pytest.fixture
def face(reconstructor, act):
    return reconstructor(act(3, (0, 0, 0)).image)[0]


@pytest.fixture
def capture(face):
    about = (measure_light(face), outline_of(face, face.landmarks[:, :2]), False, np.empty((0, 2)), None)
    performance = Performance(0, face.pose, face.shape_landmarks, face.weights, *about)
    return Capture(performance, *MeshCapture().measure(face.image, face.landmarks), [])


def anonymised(image, capture, face, at_rest):
    samples = BaselineSamples()
    samples.add(at_rest, replace(capture, hands=[]))
    person = Baseline.of([samples], face.weights, face.layout)
    replace_face(picture := image.copy(), image, capture, PortraitDonor(random_portrait(0), person), person)
    return picture


def eye_span(shape):
    return np.linalg.norm(np.subtract(*shape[regions.EYE_CORNERS[:, 0]]))


def test_the_mesh_is_measured_on_a_face_and_only_there(face, capture):
    assert capture.is_measured
    corners = capture.mesh[regions.EYE_CORNERS[:, 0], :2]
    assert np.linalg.norm(corners - face.landmarks[[36, 45], :2], axis=1).max() < 6 * face.pose.scale
    assert not MeshCapture().measure(np.zeros_like(face.image), face.landmarks)[1]


def test_donors_have_ordinary_proportions_and_differ():
    def proportions(shape):
        return np.linalg.norm(shape[[468, 61, 129, 0], :2] - shape[[473, 291, 358, 168], :2], axis=1)

    ratios = np.array([proportions(random_portrait(seed).shape) for seed in range(20)])
    ratios /= proportions(load_atlas().template)
    assert abs(np.log(ratios)).max() < 0.25 and ratios.std(0).min() > 0.015


def test_gaps_stay_the_persons_and_movements_keep_their_size():
    person, donor = (random_portrait(seed).shape for seed in (1, 2))
    retarget, moved = Retargeting(person, donor), person.copy()
    moved[regions.UPPER_LIDS[:, 0]] = moved[regions.LOWER_LIDS[:, 0]]
    moved[regions.LOWER_LIP[:, 1:-1], 1] += 8
    moved[regions.BROW_TOPS, 1] -= 5
    made = retarget(moved)
    np.testing.assert_allclose(made[regions.UPPER_LIDS[:, 0]], made[regions.LOWER_LIDS[:, 0]], atol=1e-3)
    size = eye_span(made) / eye_span(moved)
    np.testing.assert_allclose(made[14] - made[13], size * (moved[14] - moved[13]), atol=0.1)
    np.testing.assert_allclose((made - retarget(person))[regions.BROW_TOPS, 1], -5 * size, rtol=0.02)
    np.testing.assert_allclose(made[regions.OVAL], moved[regions.OVAL], atol=1e-3)


def test_a_donor_fills_a_large_head_no_less_than_a_small_one():
    donor, shares = random_portrait(0).shape, []
    for size in (0.98, 1.02):
        person = load_atlas().template.copy()
        person[regions.OVAL] *= size
        shares.append(eye_span(Retargeting(person, donor)(person)) / size)
    assert 1 <= shares[1] / shares[0] < 1.05


def test_the_depth_of_the_persons_eye_sockets_is_not_taken_for_light():
    atlas = load_atlas()
    sockets = np.exp(-np.square(atlas.distance_mm(EYES, SIZE) / 9))[..., None].repeat(3, 2)
    assert abs(shading(-0.3 * sockets, 0 * sockets, atlas.inside(SIZE))).max() < 0.05


@pytest.mark.parametrize("is_measured", [True, False])
@pytest.mark.parametrize("false_hand", [False, True])
def test_a_mark_on_the_face_never_shows(face, capture, false_hand, is_measured):
    """Not through the creases, and not where the hand model takes the face for a hand."""
    middle = Window.round(face.landmarks[17:], 0.7, 1)
    (left, top), side = (middle.centre - middle.side / 2).astype(int), int(middle.side)
    region, marked = np.s_[top : top + side, left : left + side], face.image.copy()
    pattern = np.indices((side, side)).sum(0) // round(6 * face.pose.scale) % 2
    marked[region] = marked[region] * (0.5 + 0.5 * pattern[..., None])
    joints = Window.round(face.landmarks[17:], 0.5, 4).to_photo(np.indices((5, 5)).reshape(2, -1).T[2:23] - 0.5)
    capture = replace(capture, hands=[joints] * false_hand, is_measured=is_measured)
    picture = anonymised(marked, capture, face, marked)
    assert abs(np.corrcoef(picture[region][..., 0].ravel(), pattern.ravel())[0, 1]) < 0.15


def test_fingers_stay_as_filmed_and_the_face_beside_them_does_not(face, capture):
    scale, wrist = face.pose.scale, face.landmarks[8, :2] + [0, 60 * face.pose.scale]
    directions = np.array([[np.sin(angle), -np.cos(angle)] for angle in np.radians([-50, -24, -8, 8, 24])])
    joints = np.vstack([wrist, (wrist + scale * directions[:, None] * np.c_[[85, 110, 130, 150]]).reshape(-1, 2)])
    draw_hand(hand := np.zeros(face.image.shape[:2], np.uint8), joints, 0.8 * scale)
    filmed = np.where(hand[..., None], np.uint8([230, 190, 160]), face.image)
    picture = anonymised(filmed, replace(capture, hands=[joints]), face, face.image)
    change = abs(picture.astype(int) - filmed).max(2)
    assert (change[cv2.erode(hand, np.ones((3, 3))) > 0] < 8).mean() > 0.97
    columns, rows = face.landmarks[36:48, :2].round().astype(int).T
    assert change[rows, columns].mean() > 8


def test_a_face_that_is_taken_for_a_hand_is_replaced_all_the_same(face, capture):
    fist = Window.round(face.landmarks[17:], 0.5, 4).to_photo(np.indices((5, 5)).reshape(2, -1).T[2:23] - 0.5)
    soft = cv2.GaussianBlur(face.image, (0, 0), 3 * face.pose.scale)  # too faint for a match of single features
    with_it, without = (anonymised(soft, replace(capture, hands=hands), face, soft) for hands in ([fist], []))
    np.testing.assert_array_equal(with_it, without)


def test_a_lash_beside_a_misplaced_finger_does_not_show(face, capture):
    """The hand model puts a finger 6 mm too near the eye, so that its usual width takes in the lashes."""
    scale, corner = face.pose.scale, capture.mesh[regions.EYE_CORNERS[0, 0], :2]
    lashes = np.zeros(face.image.shape[:2], np.uint8)
    cv2.circle(lashes, (corner + scale * np.array([2, 0])).round().astype(int).tolist(), round(2.5 * scale), (1,), -1)
    at_rest = np.where(lashes[..., None], np.uint8([0, 0, 90]), face.image)
    fingers = [[-10 - 20 * finger, height] for finger in (4, 0, 1, 2, 3) for height in (60, 30, 0, -20)]
    joints = corner + scale * np.array([[-40, 140], *fingers])
    draw_hand(hand := np.zeros_like(lashes), joints, 0.8 * scale)
    filmed = np.where(hand[..., None], np.uint8([230, 190, 160]), at_rest)
    picture = anonymised(filmed, replace(capture, hands=[joints + scale * np.array([6, 0])]), face, at_rest).astype(int)
    assert (picture[..., 2] - picture[..., 0])[lashes > hand].max() < 25


def test_a_finger_that_the_hand_model_misses_still_shows(face, capture):
    scale, cheek = face.pose.scale, capture.mesh[205, :2]
    finger = np.zeros(face.image.shape[:2], np.uint8)
    ends = (cheek + scale * np.array([[0, -5], [-5, 25]])).round().astype(int).tolist()
    cv2.line(finger, *ends, (1,), round(14 * scale))
    filmed = (face.image * (1 + 0.35 * finger[..., None])).clip(0, 255).astype(np.uint8)
    fist = cheek + scale * (np.indices((3, 7)).reshape(2, -1).T * [6, 2] + [-15, 60])
    with_it, without = (
        anonymised(one, replace(capture, hands=[fist]), face, face.image) for one in (filmed, face.image)
    )
    inside = cv2.erode(finger, np.ones((3, 3))) > 0
    assert with_it[inside].mean() - without[inside].mean() > 0.6 * (filmed[inside].mean() - face.image[inside].mean())


@pytest.mark.parametrize("is_raised", [True, False])
def test_a_finger_that_was_just_raised_is_kept_only_if_it_is_still_there(face, capture, is_raised):
    scale, knuckle = face.pose.scale, capture.mesh[61, :2] + face.pose.scale * np.array([0, 25])
    fist = knuckle + scale * np.array([[30, 80], *[[18 * (n - 1), 20 + 5 * j] for n in range(5) for j in range(4)]])
    fist[5], before = knuckle, fist.copy()
    before[5:9] = knuckle + scale * np.outer([0, 25, 45, 60], [0.4, -0.9])
    finger = np.zeros(face.image.shape[:2], np.uint8)
    cv2.line(finger, *(knuckle + scale * np.array([[0, 0], [-10, -60]])).astype(int).tolist(), (1,), round(16 * scale))
    filmed = np.where(finger[..., None] & is_raised, np.uint8([230, 190, 160]), face.image)
    with_it, without = (
        anonymised(filmed, replace(capture, hands=[fist], recent_hands=recent), face, face.image)
        for recent in ([before], [])
    )
    upper = cv2.erode(finger, np.ones((3, 3)))[: int(knuckle[1] - 25 * scale)].nonzero()
    kept, otherwise = ((one[upper] == filmed[upper]).all(1).mean() for one in (with_it, without))
    assert otherwise < 0.2 and (kept > 0.8 if is_raised else kept < 0.2)


def test_a_tongue_over_the_lip_keeps_its_colour(face, capture):
    tongue, scale = np.zeros(face.image.shape[:2], np.uint8), face.pose.scale
    centre = (capture.mesh[14, :2] + [0, 11 * scale]).round().astype(int).tolist()
    cv2.circle(tongue, centre, round(11 * scale), (1,), -1)
    filmed = np.where(tongue[..., None], red := np.uint8([215, 80, 100]), face.image)
    picture = anonymised(filmed, capture, face, face.image)
    assert abs(picture[centre[1], centre[0]].astype(int) - red).max() < 20


def test_a_face_mask_gives_the_donor_none_of_its_colour():
    texture = np.tile(skin := to_log(np.array([190, 150, 130])), (SIZE, SIZE, 1))
    texture[int(load_atlas().texels(SIZE)[regions.NOSE[1], 1]) :] = to_log(np.array([150, 200, 225]))
    np.testing.assert_allclose(skin_light(texture)[2 * SIZE // 3, SIZE // 2], skin, atol=0.03)


@pytest.mark.parametrize("raised_mm", [-2, 2])
def test_a_brow_that_the_mesh_missed_is_found(raised_mm):
    atlas, features = load_atlas(), random_portrait(0).features
    rows, columns = np.indices(features.shape[:2], np.float32)
    rows += raised_mm * len(rows) / atlas.side_mm * np.exp(-np.square(atlas.distance_mm(BROWS, len(rows)) / 6))
    raised = cv2.remap(features, columns, rows, cv2.INTER_LINEAR)
    now, at_rest = (cv2.resize(one, (SIZE, SIZE), interpolation=cv2.INTER_AREA) for one in (raised, features))
    found = mesh_corrections(now, at_rest, atlas.inside(SIZE).astype(np.float32))
    np.testing.assert_allclose(found[regions.BROW_BOTTOMS[:, 3:], 1], -raised_mm, rtol=0.2)
    assert abs(found[regions.IRISES]).max() < 1  # the skin above the lid moves too


def test_a_donor_file_of_format_1_opens_and_is_left_alone(tmp_path):
    stored = {"identity": np.linspace(-1, 1, 80), "seed": np.arange(4) + 4_000_000_000}
    save_file(stored, path := tmp_path / "ann.signer.donor", {"facegan": '{"kind": "donor", "format_version": 1}'})
    before = path.read_bytes()
    assert stored_seed(tmp_path / "ann.signer", 5) == 4_000_000_000 and path.read_bytes() == before
    assert stored_seed(tmp_path / "bob.signer", 5) == stored_seed(tmp_path / "bob.signer", 6) == 5
    save_file({"other": np.zeros(1)}, path, {"facegan": '{"kind": "donor", "format_version": 2}'})
    with pytest.raises(InputError, match="doesn't hold a donor"):
        stored_seed(tmp_path / "ann.signer", 5)
