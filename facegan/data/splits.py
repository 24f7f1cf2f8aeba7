"""Which photos train, which validate and which test."""

import hashlib
from collections import Counter
from collections.abc import Iterable

SPLITS = ("train", "validation", "test")


def digest(content: str | bytes) -> int:
    """A 63-bit hash that is the same on every machine and in every release."""
    data = content.encode() if isinstance(content, str) else content
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "big") >> 1


def split_of(subject: str) -> str:
    """70% train, 10% validation, 20% test, by the name alone: adding or removing photos moves no other.

    Pass the person where the data set names one, and the photo's name otherwise.
    """
    bucket = digest(subject) % 10
    return "train" if bucket < 7 else "validation" if bucket == 7 else "test"


def trainable_splits(subjects: Iterable[str], fixed: dict[str, str]) -> dict[str, str]:
    """`split_of` each that isn't `fixed`. If that leaves none to train on, or to validate on, one is moved there."""
    splits = {subject: split_of(subject) for subject in set(subjects) - fixed.keys()}
    for needed in ("train", "validation"):
        counts = Counter([*splits.values(), *fixed.values()])
        spare = [subject for subject, split in splits.items() if counts[split] > (split == "train")]
        if spare and not counts[needed]:
            splits[max(spare, key=lambda subject: (counts[splits[subject]], digest(subject)))] = needed
    return splits | fixed
