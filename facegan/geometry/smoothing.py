"""Taking the jitter out of a stream of measurements, without lag and without blunting fast motion."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Value = TypeVar("Value")
RADIUS = 3  # frames each way
_SECONDS = 0.055


def with_neighbours(items: Iterable[Item]) -> Iterator[list[Item | None]]:
    """Each item in the middle of those before and after it; None stands for what lies beyond the ends."""
    window: deque[Item | None] = deque([None] * RADIUS, 2 * RADIUS + 1)
    for item in chain(items, repeat(None, RADIUS)):
        window.append(item)
        if len(window) == window.maxlen:
            yield list(window)


def unbroken(window: list[Item | None], pick: Callable[[Item], Value | None]) -> list[Value]:
    """What `pick` finds in the middle item, and in as many on both sides as have it too."""
    values = [None if item is None else pick(item) for item in window]
    reach = min([abs(at - RADIUS) for at, value in enumerate(values) if value is None], default=RADIUS + 1) - 1
    return [value for value in values[RADIUS - reach : RADIUS + reach + 1] if value is not None]


def steady(values: np.ndarray, times: np.ndarray, noise: float) -> np.ndarray:
    """The middle one of `values` (T, ..., C), taken at `times` (T,).

    It goes to the local mean where it is within `noise` of that, and stays where it is much further: a blink is kept.
    """
    middle = len(values) // 2
    weights = np.exp(-(((times - times[middle]) / _SECONDS) ** 2) / 2).astype(values.dtype)
    change = np.tensordot(weights / weights.sum(), values, 1) - values[middle]
    return values[middle] + change / (1 + (np.square(change).sum(-1, keepdims=True) / noise**2) ** 2)
