"""Which photos to score, and whether a checkpoint has seen them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from facegan.errors import InputError
from facegan.evaluation.settings import EvaluateSettings

_SCORED_WHOLE = ("folder", "scans", "florence", "profiles")  # unless a checkpoint trained on some of it


class _DataSet(Protocol):
    endless: bool

    def __len__(self) -> int: ...

    def fingerprints(self) -> list[set[int]]: ...


class Selection[Items: _DataSet](NamedTuple):
    """The split of a data set that is scored."""

    items: Items
    split: str
    size: int  # only the first so many are scored
    trained_on: int  # how many of those a checkpoint trained on


def select[Items: _DataSet](
    settings: EvaluateSettings, fingerprints: frozenset[int], open_split: Callable[[str], Items]
) -> Selection[Items]:
    """Open the split that the settings ask for.

    Args:
        settings: the evaluation's.
        fingerprints: those of the photos that the checkpoints trained on.
        open_split: opens a split of the data set by name.

    Raises:
        InputError: if a checkpoint trained on some of it, and the settings don't allow that.
    """

    def opened(split: str) -> Selection[Items]:
        items = open_split(split)
        if items.endless and settings.limit is None:
            raise InputError(f"split={split} of data={settings.data.name} is endless; set limit=")
        size = min(len(items), settings.limit or len(items))
        seen = [not digests.isdisjoint(fingerprints) for digests in items.fingerprints()][:size]
        return Selection(items, split, size, sum(seen) * size // len(seen))  # rendered splits have one fingerprint

    if settings.split == "auto" and settings.data.name in _SCORED_WHOLE and not (whole := opened("all")).trained_on:
        return whole
    chosen = opened("test" if settings.split == "auto" else settings.split)
    if chosen.trained_on and not settings.allow_training_photos:
        raise InputError(
            f"{' or '.join([str(settings.checkpoint), *settings.compare])} trained on {chosen.trained_on} of these "
            f"{chosen.size} {'people' if settings.on_people else 'photos'}; use split=test, or "
            "allow_training_photos=true for a figure that says nothing of new photos"
        )
    return chosen
