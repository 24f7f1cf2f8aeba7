"""Which photos to score, and whether a checkpoint has seen them."""

from typing import NamedTuple

from facegan.data.sample import PhotoSet
from facegan.errors import InputError
from facegan.evaluation.settings import EvaluateSettings

_SCORED_WHOLE = ("folder", "scans", "florence")  # unless a checkpoint trained on some of it


class Selection(NamedTuple):
    photos: PhotoSet
    split: str
    size: int  # the first so many
    trained_on: int  # of those


def select(settings: EvaluateSettings, fingerprints: frozenset[int]) -> Selection:
    """`fingerprints` are those of the photos that the checkpoints trained on."""
    if settings.split == "auto" and settings.data.name in _SCORED_WHOLE:
        whole = _open(settings, "all", fingerprints)
        if not whole.trained_on:
            return whole
    chosen = _open(settings, "test" if settings.split == "auto" else settings.split, fingerprints)
    if chosen.trained_on and not settings.allow_training_photos:
        raise InputError(
            f"{' or '.join([str(settings.checkpoint), *settings.compare])} trained on {chosen.trained_on} of these "
            f"{chosen.size} photos; use split=test, or allow_training_photos=true for a figure that says nothing of "
            "new photos"
        )
    return chosen


def _open(settings: EvaluateSettings, split: str, fingerprints: frozenset[int]) -> Selection:
    photos = settings.data.open(split, scoring=True)
    if photos.endless and settings.limit is None:
        raise InputError(f"split={split} of data={settings.data.name} is endless; set limit=")
    size = min(len(photos), settings.limit or len(photos))
    seen = [not marks.isdisjoint(fingerprints) for marks in photos.fingerprints()][:size]
    return Selection(photos, split, size, sum(seen) * size // len(seen))  # rendered splits have one fingerprint
