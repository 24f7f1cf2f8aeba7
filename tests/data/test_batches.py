from dataclasses import replace

import numpy as np
import pytest
import torch

from facegan.data import augmentation
from facegan.data.batches import BatchSettings, TrainingBatches
from facegan.landmarks.protocol import GIVEN_ERROR_MM, Detection


class Photos:
    """Copies of one face. Each one's number is told by its first expression, and each detection by its error."""

    truth, endless = "exact", False

    def __init__(self, sample, numbers, off_mm=3.0):
        points = sample.landmarks[:, :2] + [0, off_mm * sample.pixels_per_mm]
        self.sample, self.numbers = replace(sample, detections=(Detection(points, 50), Detection(points, 60))), numbers

    def __len__(self):
        return len(self.numbers)

    def __getitem__(self, index):
        return replace(self.sample, expression=np.full(52, self.numbers[index]))


@pytest.fixture(scope="module")
def sample(make_settings):
    return make_settings().data.open("validation")[0]


def batch_of(*sets, number=0, **settings):
    return TrainingBatches(sets, BatchSettings(**settings), 65).batch(number)


def miss_mm(batch):
    return (batch.landmarks - batch.true_landmarks[..., :2]).norm(dim=2).mean(1) / batch.pixels_per_mm


def test_batches_depend_on_the_seed_and_step_alone(make_settings):
    def batch(seed, step):
        photos = make_settings().data.open("train")
        return batch_of(photos, number=step, batch_size=2, seed=seed, augmentation_probability=0.5).image

    assert torch.equal(batch(0, 5), batch(0, 5))
    assert not torch.equal(batch(0, 5), batch(0, 6)) and not torch.equal(batch(0, 5), batch(1, 5))


def test_an_epoch_shows_each_photo_once(sample):
    batches = TrainingBatches([Photos(sample, range(12))], BatchSettings(batch_size=12), 65)
    first, second = (batches.batch(step).expression[:, 0].tolist() for step in range(2))
    assert sorted(first) == sorted(second) == list(range(12)) and first != second


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_mix_draws_its_share_from_the_second_set(sample, share):
    batch = batch_of(Photos(sample, [0, 0]), Photos(sample, [1]), batch_size=200, mix_share=share)
    assert batch.expression.mean() == pytest.approx(share, rel=0.3)


def test_landmark_sources_come_in_their_shares_each_with_its_own_error(sample):
    batch = batch_of(Photos(sample, [0]), batch_size=300, detected_share=0.5, box_share=0.2)
    detected, box, trusted = (batch.error_mm == error for error in (50, 60, GIVEN_ERROR_MM))
    assert [float(kind.float().mean()) for kind in (detected, box)] == pytest.approx([0.5, 0.2], abs=0.07)
    torch.testing.assert_close(miss_mm(batch)[detected | box], torch.tensor(3.0).expand(int((detected | box).sum())))
    others = ~(detected | box | trusted)
    assert miss_mm(batch)[trusted].mean() < 1
    assert np.corrcoef(miss_mm(batch)[others], batch.error_mm[others])[0, 1] > 0.5


def test_most_gross_failures_are_brought_nearer(sample):
    batch = batch_of(Photos(sample, [0], 40), batch_size=60, detected_share=1)
    assert 0.5 < (miss_mm(batch) < 30).float().mean() < 0.9


def test_a_photo_in_which_no_face_is_found_gets_its_true_landmarks(sample):
    photos = Photos(sample, [0])
    photos.sample = replace(sample, image=np.zeros_like(sample.image))
    batch = batch_of(photos, batch_size=2, detected_share=1, landmark_noise_mm=0)
    assert miss_mm(batch).max() < 1e-3


def test_augmentation_changes_its_share_of_the_photos_and_nothing_else(sample):
    plain, rough = (batch_of(Photos(sample, [0]), batch_size=300, augmentation_probability=share) for share in (0, 0.7))
    assert (plain.image != rough.image).flatten(1).any(1).float().mean() == pytest.approx(0.7, abs=0.07)
    assert 0 < (rough.image == augmentation.BLANK).flatten(1).all(1).sum() < 12
    torch.testing.assert_close(plain[1:], rough[1:], rtol=0, atol=0, equal_nan=True)


def test_the_ranks_parts_make_up_the_same_batch(sample):
    sets, settings = [Photos(sample, range(9))], BatchSettings(batch_size=6)
    parts = [TrainingBatches(sets, settings, 65, rank, 3).batch(4).image for rank in range(3)]
    assert torch.equal(torch.cat(parts), TrainingBatches(sets, settings, 65).batch(4).image)
