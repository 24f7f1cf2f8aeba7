"""Taking the jitter out of a stream of measurements, without lag and without blunting fast motion."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat

import numpy as np

RADIUS = 3  # frames each way
_SECONDS = 0.055
_MEMORY_SECONDS = 0.08  # the time constant of the filter, on changes that are within the noise
_VELOCITY_SECONDS = 0.3  # over which a velocity fades, so that the filter doesn't run on when a movement stops
_MAX_BETA = 0.3  # or a jump would be taken for a speed


def with_neighbours[Item](items: Iterable[Item]) -> Iterator[list[Item | None]]:
    """Each item in the middle of those before and after it; None stands for what lies beyond the ends."""
    window: deque[Item | None] = deque([None] * RADIUS, 2 * RADIUS + 1)
    for item in chain(items, repeat(None, RADIUS)):
        window.append(item)
        if len(window) == window.maxlen:
            yield list(window)


def unbroken[Item, Value](window: list[Item | None], pick: Callable[[Item], Value | None]) -> list[Value]:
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


class AlphaBetaFilter:
    """Smooths with no look ahead. It tracks velocity, so steady motion doesn't lag, and it follows a jump at once."""

    def __init__(self) -> None:
        self._state: tuple[np.ndarray, np.ndarray, float] | None = None  # value, velocity and time

    def __call__(self, measured: np.ndarray, time: float, noise: float) -> np.ndarray:
        """The next value (..., C), taken at `time` seconds. `noise` is about the largest change that is jitter."""
        if self._state is None:
            self._state = measured, np.zeros_like(measured), time
            return measured
        value, velocity, before = self._state
        step = time - before
        memory = math.exp(-step / _MEMORY_SECONDS)
        predicted = value + velocity * step * math.exp(-step / _VELOCITY_SECONDS)
        residual = measured - predicted
        alpha = 1 - memory / (1 + (np.square(residual).sum(-1, keepdims=True) / noise**2) ** 2)
        beta = np.minimum(alpha**2 / (2 - alpha), _MAX_BETA)  # Benedict and Bordner's choice
        self._state = predicted + alpha * residual, (predicted - value + beta * residual) / step, time
        return self._state[0]
