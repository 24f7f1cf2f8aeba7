import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facegan.data import augmentation
from facegan.data.crop import Crop
from facegan.data.synthetic import SyntheticFaces


@given(st.floats(-3.1, 3.1), st.floats(40, 300))
def test_pixels_and_points_move_together(angle, side):
    spot = np.array([[205.0, 192.0, 7.0]])
    rows, columns = np.mgrid[:400, :400]
    photo = 255 * np.exp(-((columns - 205) ** 2 + (rows - 192) ** 2) / (side / 16) ** 2)
    crop = Crop(np.array([200.3, 198.8]), side, angle, 65)
    cut = crop.cut(photo.round().astype(np.uint8)[..., None].repeat(3, axis=2))[..., 0]
    centre = [(cut * axis).sum() / cut.sum() for axis in np.mgrid[:65, :65][::-1]]
    np.testing.assert_allclose(centre, crop.from_photo(spot)[0, :2], atol=0.05)
    np.testing.assert_allclose(crop.to_photo(crop.from_photo(spot)), spot, atol=1e-3)


def test_a_large_face_does_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 255
    assert Crop(np.array([450, 450]), 700, 0.0, 65).cut(stripes).std() < 15


def test_the_crop_stands_a_face_upright_and_holds_it(samples):
    for sample in samples:
        on_its_side = sample.vertices[:, [1, 0]] * [-1, 1]
        face = Crop.around(on_its_side[:68], 113).from_photo(on_its_side)
        assert face[8, 1] > face[27, 1] + 30
        assert ((face >= 0) & (face <= 112)).all(1).mean() > 0.97


def test_a_mirrored_sample_is_still_a_face_the_right_way_round(samples, face_model):
    sample, triangles = samples[0], face_model.triangle_levels[-1]
    mirrored = augmentation.mirror(sample)
    np.testing.assert_allclose(mirrored.vertices[:68], mirrored.landmarks)
    np.testing.assert_allclose(augmentation.mirror(mirrored).vertices, sample.vertices, atol=1e-4)
    assert mirrored.landmarks[30, 0] == pytest.approx(127 - sample.landmarks[30, 0])

    def volume(vertices):
        return np.linalg.det((vertices - vertices.mean(0))[triangles]).sum()

    assert volume(mirrored.vertices) == pytest.approx(volume(sample.vertices), rel=1e-3)


def test_landmark_noise_has_the_stated_size(samples):
    random, sample = np.random.default_rng(0), samples[0]
    errors = [augmentation.shake_landmarks(random, sample, 2) - sample.landmarks[:, :2] for _ in range(400)]
    assert np.std(errors) / sample.pixels_per_mm == pytest.approx(2, rel=0.05)


def test_rendered_splits_show_different_people():
    chins = {tuple(SyntheticFaces(split, 64)[0].landmarks[8]) for split in ("train", "validation", "test")}
    assert len(chins) == 3
