"""Making a stream's next items on another thread while this one works."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetched[Item](items: Iterable[Item], ahead: int = 4) -> Iterator[Item]:
    """`items` must not hold None."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, source, None) for _ in range(ahead))
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(thread.submit(next, source, None))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)
