import re

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import loadmat, savemat

from facegan.data.aflw2000 import AFLW2000
from facegan.data.splits import SPLITS, split_of
from facegan.errors import InputError
from facegan.facemodel import fitting
from facegan.io.cache import cache_folder


def names(photos):
    return [photos[index].name for index in range(len(photos))]


def test_annotations_come_back_in_the_image_frame_with_a_fitted_surface(aflw_folder, samples):
    read, true = AFLW2000(aflw_folder, "all")[3], samples[3]
    np.testing.assert_allclose(read.landmarks, true.landmarks, atol=1e-4)
    assert read.yaw == pytest.approx(true.yaw)
    assert np.linalg.norm(read.vertices - true.vertices, axis=1).mean() < 2 * true.pixels_per_mm


def test_a_negative_scale_is_turned_right_side_out(aflw_folder, samples):
    path = aflw_folder / "image00003.mat"
    pose = [0, np.pi + np.radians(samples[3].yaw), 0, 0, 0, 0, -1]
    savemat(path, {"pt3d_68": loadmat(path)["pt3d_68"] * [[1], [1], [-1]], "Pose_Para": pose})
    read = AFLW2000(aflw_folder, "all")[3]
    np.testing.assert_allclose(read.landmarks, samples[3].landmarks, atol=1e-4)
    assert read.yaw == pytest.approx(samples[3].yaw)


def test_the_splits_share_no_photo_and_survive_removals(aflw_folder):
    splits = {split: names(AFLW2000(aflw_folder, split)) for split in SPLITS}
    assert sorted(name for split in splits.values() for name in split) == names(AFLW2000(aflw_folder, "all"))
    for path in aflw_folder.glob(splits["train"][0] + ".*"):
        path.unlink()
    assert names(AFLW2000(aflw_folder, "test")) == splits["test"]


def test_two_edits_of_one_photo_share_a_split(aflw_folder):
    assert split_of("image00182") != split_of("image00486")
    for old, new in (("image00000", "image00182"), ("image00001", "image00486")):
        for path in aflw_folder.glob(f"{old}.*"):
            path.rename(path.with_stem(new))
    assert {"image00182", "image00486"} <= set(names(AFLW2000(aflw_folder, split_of("image00182"))))


def test_the_split_rule_never_changes():
    # Stored checkpoints were trained under it.
    assert "".join(split_of(f"image{index:05d}")[1] for index in range(20)) == "rrrrerrrrrrarerrrrre"


def test_the_fit_is_cached_until_an_annotation_changes_or_the_cache_is_damaged(aflw_folder, monkeypatch):
    calls, fit = [], fitting.fit_landmarks
    monkeypatch.setattr(fitting, "fit_landmarks", lambda *arguments: calls.append(1) or fit(*arguments))
    first = AFLW2000(aflw_folder, "all")[0].vertices
    np.testing.assert_array_equal(AFLW2000(aflw_folder, "all")[0].vertices, first)
    assert len(calls) == 1

    for path in [*cache_folder().glob("fitted/*"), *cache_folder().glob("inventory/*")]:
        path.write_bytes(b"damaged")
    np.testing.assert_array_equal(AFLW2000(aflw_folder, "all")[0].vertices, first)

    fields = loadmat(aflw_folder / "image00000.mat")
    savemat(aflw_folder / "image00000.mat", {"pt3d_68": fields["pt3d_68"] + 5, "Pose_Para": fields["Pose_Para"]})
    np.testing.assert_allclose(AFLW2000(aflw_folder, "all")[0].vertices, first + np.array([5, 5, -5]), atol=0.01)
    assert len(calls) == 3


def test_a_folder_as_unzipped_reads_like_a_clean_one(aflw_folder, tmp_path):
    expected = names(AFLW2000(aflw_folder, "all"))
    (aflw_folder / "image00001.jpg").rename(aflw_folder / "image00001.JPG")
    for litter in (
        aflw_folder / "._image00002.jpg",
        aflw_folder / "Code" / "Model.mat",
        tmp_path / "__MACOSX" / "a.jpg",
    ):
        litter.parent.mkdir(exist_ok=True)
        litter.write_bytes(b"litter")
    assert names(AFLW2000(tmp_path, "all")) == expected


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("image00002.mat", lambda path: path.unlink(), r"image00002\.jpg lacks its \.mat"),
        ("image00002.jpg", lambda path: path.unlink(), r"image00002\.mat lacks its \.jpg"),
        ("image00002.mat", lambda path: path.write_bytes(path.read_bytes()[:300]), r"image00002\.mat can't be read"),
        ("image00002.mat", lambda path: path.write_text("text" * 99), r"image00002\.mat can't be read"),
        ("image00002.mat", lambda path: savemat(path, {"pt2d": 1}), r"image00002\.mat has no 'pt3d_68'"),
        (
            "image00002.mat",
            lambda path: savemat(path, {"pt3d_68": np.ones((3, 68)), "Pose_Para": [0] * 7}),
            "span a face",
        ),
        ("image00002.jpg", lambda path: path.write_bytes(b""), r"image00002\.jpg can't be read"),
        ("image00002.jpg", lambda path: Image.new("RGB", (30, 30)).save(path), r"image00002\.jpg don't lie over"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_are_read(aflw_folder, file, spoil, message):
    spoil(aflw_folder / file)
    photos = AFLW2000(aflw_folder, "all")
    (skipped,) = photos.skipped
    assert re.search(message, skipped) and len(photos) == 13 and photos[2].name == "image00003"


def test_a_set_with_nothing_usable_is_refused(aflw_folder):
    for path in aflw_folder.glob("*.mat"):
        path.unlink()
    with pytest.raises(InputError, match=r"14 skipped.*image00000\.jpg lacks"):
        AFLW2000(aflw_folder, "all")


@pytest.mark.real_data
def test_the_real_set_is_fitted_closely_and_its_yaw_has_our_sign(real_data, face_model):
    photos = AFLW2000(real_data / "aflw2000-3d", "test")
    read = [photos[index] for index in range(len(photos))]
    gaps = [np.linalg.norm(s.vertices[:68] - s.landmarks, axis=1).mean() / s.pixels_per_mm for s in read]
    assert np.mean(gaps) < 1.5 and max(gaps) < 3
    rotation = fitting.fit_landmarks(face_model, torch.tensor(np.stack([s.landmarks for s in read]))).pose.rotation
    assert np.median(abs(np.degrees(np.arcsin(rotation[:, 0, 2].numpy())) - [s.yaw for s in read])) < 3
