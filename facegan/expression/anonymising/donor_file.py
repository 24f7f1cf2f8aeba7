"""The seed of a signer's donor, kept beside their profile."""

import secrets
from pathlib import Path

import numpy as np

from facegan.errors import InputError
from facegan.io.stored import StoredFormat

_FORMAT = StoredFormat("donor", 1)


def new_seed() -> int:
    return secrets.randbits(63)


def kept_seed(profile: Path) -> int:
    """Drawn the first time."""
    path = profile.with_name(f"{profile.name}.donor")
    if not path.exists():
        _FORMAT.write(path, {"seed": np.array([new_seed()])}, {})
    seed = _FORMAT.read(path)[0].get("seed", np.empty(0))
    if seed.shape != (1,):
        raise InputError(f"{path} doesn't hold a donor's seed")
    return int(seed[0])
