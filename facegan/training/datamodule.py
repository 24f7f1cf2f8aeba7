"""Batches as a pure function of the seed and the step, which is what makes resuming exact."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader, Dataset, default_collate

from facegan.data import augmentation
from facegan.data.crop import Crop
from facegan.data.examples import Example, make_example
from facegan.data.sample import PhotoSet
from facegan.errors import InputError
from facegan.training.settings import TrainSettings


class TrainingBatches(Dataset):
    def __init__(self, photos: PhotoSet, settings: TrainSettings) -> None:
        self.photos, self.settings = photos, settings

    def __getitem__(self, step: int) -> Example | InputError:
        try:
            return self.batch(step)
        except InputError as error:
            return error  # raised in a worker, it would reach the user wrapped in a traceback

    def batch(self, step: int) -> Example:
        size = self.settings.batch_size
        return default_collate([self._example(step * size + slot) for slot in range(size)])

    def _example(self, position: int) -> Example:
        random = np.random.default_rng([self.settings.seed, position])
        if self.photos.endless:
            sample = self.photos[int(random.integers(len(self.photos)))]
        else:
            epoch, place = divmod(position, len(self.photos))
            sample = self.photos[int(_shuffled(len(self.photos), self.settings.seed, epoch)[place])]
        if random.random() < 0.5:
            sample = augmentation.mirror(sample)
        # From none to twice the set noise, so that the network learns when to trust its landmarks.
        noise_mm = self.settings.landmark_noise_mm * random.uniform(0, 2)
        given = augmentation.shake_landmarks(random, sample, noise_mm)
        crop = augmentation.shake_crop(random, Crop.around(given, self.settings.model.image_size))
        example = make_example(sample, given, crop)
        example.image.numpy()[:] = augmentation.recolour(random, example.image.numpy())
        return example


class FaceData(pl.LightningDataModule):
    def __init__(self, settings: TrainSettings, workers: int) -> None:
        super().__init__()
        self.settings, self.workers = settings, workers
        self.training_photos = settings.data.open("train")
        photos = settings.data.open("validation")
        self.validation_examples = []
        for index in range(min(len(photos), settings.validation_photos)):
            sample = photos[index]
            given = sample.landmarks[:, :2]
            self.validation_examples.append(make_example(sample, given, Crop.around(given, settings.model.image_size)))

    def train_dataloader(self) -> DataLoader:
        assert self.trainer is not None
        return DataLoader(
            TrainingBatches(self.training_photos, self.settings),
            batch_size=None,
            sampler=_RemainingSteps(self.trainer),
            num_workers=self.workers,
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
        )

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.validation_examples, batch_size=16)  # type: ignore[arg-type]

    def on_before_batch_transfer(self, batch: Example | InputError, dataloader_idx: int) -> Example:
        if isinstance(batch, InputError):
            raise batch
        return batch


class _RemainingSteps:
    """The whole run is one epoch. On resuming, Lightning counts the batches done as fetched, and skips none."""

    def __init__(self, trainer: pl.Trainer) -> None:
        self.trainer = trainer

    def __len__(self) -> int:
        return self.trainer.max_steps

    def __iter__(self) -> Iterator[int]:
        yield from range(self.trainer.global_step, self.trainer.max_steps)


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, count]).permutation(count)
