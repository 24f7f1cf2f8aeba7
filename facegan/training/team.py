"""The processes of one run, one per device, and how they agree. None of this waits for a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed

from facegan.errors import InputError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Team:
    """Every rank must make the same calls in the same order. By default it is one process, alone."""

    rank: int = 0
    size: int = 1
    per_node: int = 1
    sharing_cores: int = 1  # how many ranks run on this one's cores
    hosts: Any = None  # a process group on the CPU

    @property
    def leads(self) -> bool:
        """Whether this is the rank that writes the run's files."""
        return self.rank == 0

    @property
    def local_rank(self) -> int:
        return self.rank % self.per_node

    def share(self, count: int) -> range:
        """This rank's part of `count` things. If they are too few, the last ranks get none."""
        each, spare = divmod(count, self.size)
        return range(*(rank * each + min(rank, spare) for rank in (self.rank, self.rank + 1)))

    def gather(self, value: Value) -> list[Value]:
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value, self.hosts)
        return values

    def any(self, *flags: bool) -> list[bool]:
        """Each flag, if any rank has set it."""
        if self.size == 1:
            return list(flags)
        counts = torch.tensor(flags, dtype=torch.int32)
        distributed.all_reduce(counts, group=self.hosts)
        return [count > 0 for count in counts.tolist()]

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """A mistake that one rank meets inside is raised on all, so that none is left waiting."""
        try:
            yield
        except (InputError, OSError) as error:
            self.any(True)
            self.gather(str(error))
            raise
        if self.any(False)[0]:
            raise InputError(next(filter(None, self.gather(""))))

    def in_turn(self, work: Callable[[], Value]) -> Value:
        """The leader first, then the first rank of each other node, then the rest: a cache is built once per disk."""
        own_turn = 0 if self.leads else 1 if self.local_rank == 0 else 2
        for turn in range(3):
            with self.failing_together():
                if turn == own_turn:
                    result = work()
        return result


ALONE = Team()
