"""Which photos train, which validate and which test."""

import hashlib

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
