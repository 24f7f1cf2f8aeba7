"""Samples as the tensors that training takes."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from facegan.data.crop import Crop
from facegan.data.sample import Sample


class Example(NamedTuple):
    """In the crop's image frame, with the true landmarks' mean depth at 0. Batches add a first axis."""

    image: Tensor  # (3, S, S) uint8
    landmarks: Tensor  # (68, 2) as the generator is given them
    true_landmarks: Tensor  # (68, 3)
    vertices: Tensor  # (V, 3)


def make_example(sample: Sample, given: np.ndarray, crop: Crop) -> Example:
    """`given` (68, 2) are the landmarks to feed the generator, in the photo."""
    depth = np.array([0, 0, sample.landmarks[:, 2].mean()])
    points = (crop.from_photo(part) for part in (given, sample.landmarks - depth, sample.vertices - depth))
    return Example(torch.from_numpy(crop.cut(sample.image)).permute(2, 0, 1), *map(torch.from_numpy, points))
