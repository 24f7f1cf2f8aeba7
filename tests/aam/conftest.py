from typing import NamedTuple

import numpy as np
import pytest

from facegan.aam import AAM
from facegan.facemodel.head import load_head_model
from facegan.facemodel.render.sequence import render_sequence


class Photos(NamedTuple):
    images: list[np.ndarray]
    shapes: np.ndarray

    def starts(self, aam, seed=0):
        """The mean shape in each true box, a few pixels off."""
        boxed = np.stack([aam.shape_in_box(shape.min(0), shape.max(0)) for shape in self.shapes])
        return boxed + np.random.default_rng(seed).choice([-2, 2], (len(boxed), 1, 2))

    def errors(self, shapes):
        return np.linalg.norm(np.asarray(shapes) - self.shapes, axis=-1).mean(-1)


@pytest.fixture(scope="session")
def person():
    """One rendered person who turns and pulls faces, about 70 pixels wide."""
    portraits = list(render_sequence(load_head_model(), 1, 32, 128))
    return Photos([each.image for each in portraits], np.array([each.face[:68, :2] for each in portraits]))


@pytest.fixture(scope="session")
def known(person):
    chosen = [index for index in range(32) if index % 4 != 2]
    return Photos([person.images[index] for index in chosen], person.shapes[chosen])


@pytest.fixture(scope="session")
def unseen(person):
    return Photos(person.images[2::4], person.shapes[2::4])


@pytest.fixture(scope="session")
def grey(known):
    return AAM.build(*known, "grey", [20, 40], 10).learn_occlusions(known.images[::3], known.shapes[::3])
